"""How long things took to take effect in one namespace, by the observer's clock."""

import math
from collections.abc import Iterator, Sequence
from enum import StrEnum

from devtools.chaos.history import History, Task

TARGET_SECONDS = 2

Outage = tuple[float, float]
"""From when and until when a fault had taken the leader or the API server away."""


class Effect(StrEnum):
    LAUNCH = "launches"
    """From a slot until its Job exists, or that of a later slot which has replaced it."""
    REQUEST = "requests"
    """From a `run` request until its Job exists."""
    CANCELLATION = "cancellations"
    """From `spec.cancel` until the status stops the attempt."""
    OUTCOME = "outcomes"
    """From a Job's end until the status records it."""


def measure_delays(
    history: History, namespace: str, outages: Sequence[Outage], until: float
) -> dict[Effect, list[float]]:
    """Sorted seconds, infinite for what never took effect.

    Whether something is left out depends only on when it began, so a slow one is as likely to be
    judged as a quick one.
    """
    delays: dict[Effect, list[float]] = {effect: [] for effect in Effect}
    for name, task in history.tasks.items():
        if task.namespace != namespace:
            continue
        for effect, began, done in _effects(history, name, task, until):
            if not any(start - TARGET_SECONDS <= began <= end for start, end in outages):
                delays[effect].append(max(done - began, 0))
    return {effect: sorted(seconds) for effect, seconds in delays.items()}


def p99(seconds: Sequence[float]) -> float:
    """Of sorted values, by nearest rank."""
    return seconds[math.ceil(len(seconds) * 99 / 100) - 1]


def _effects(
    history: History, name: str, task: Task, until: float
) -> Iterator[tuple[Effect, float, float]]:
    jobs = [job for job in history.jobs.values() if job.attempt.task == name]
    launches = [(run, job.seen) for job in jobs if (run := task.runs.get(job.attempt.run))]
    for slot in task.slots(until):
        times = (time for run, time in launches if not run.request and run.slot >= slot)
        yield Effect.LAUNCH, slot, min(times, default=math.inf)
    for token, asked in task.asked.items():
        times = (time for run, time in launches if run.request == token)
        yield Effect.REQUEST, asked, min(times, default=math.inf)
    for key, attempt in history.attempts.items():
        if key.task == name and attempt.cancelled is not None:
            yield Effect.CANCELLATION, attempt.cancelled, min(attempt.stopped, attempt.ended)
    for job in jobs:
        if job.finished is not None and job.attempt in history.attempts:
            yield Effect.OUTCOME, job.finished, history.attempts[job.attempt].ended
