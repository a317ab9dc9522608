"""The series of each task. They come from its status, so they survive a change of leader.

They are written as text here, because prometheus_client takes seconds for 10,000 tasks. Only an
owner or a runbook needs escaping: Kubernetes allows no quote or backslash in a name or a label.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime

from ontick.api.reasons import ProblemType, RunState
from ontick.controller.cache.tasks import CachedTask
from ontick.controller.keys import TaskKey

_Sample = tuple[str, float | None]
"""The labels, and the value if there is one."""

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\""})  # These texts have no line break.


def task_series(
    tasks: Mapping[TaskKey, CachedTask], info_labels: Mapping[str, str], now: float
) -> Iterator[str]:
    """`info_labels` has, for each label of `ontick_task_info`, the task's label to copy."""
    named = [(f'namespace="{key.namespace}",task="{key.name}"', t) for key, t in tasks.items()]

    def gauge(name: str, text: str, read: Callable[[CachedTask], float | None]) -> Iterator[str]:
        return _family(name, "gauge", text, ((labels, read(task)) for labels, task in named))

    problems = (
        (f'{labels},type="{kind}"', 1) for labels, task in named for kind in task.figures.problems
    )
    yield from _family("problem", "gauge", "1 for each entry of status.problems.", problems)
    yield from gauge(
        "last_success_timestamp_seconds",
        "When a run last succeeded.",
        lambda task: task.figures.last_success,
    )
    yield from gauge(
        "next_run_timestamp_seconds",
        "When the next slot is due; in the past while it waits.",
        lambda task: _timestamp(task.next_run_time),
    )
    yield from gauge(
        "last_run_duration_seconds",
        "How long the last run to end took.",
        lambda task: task.figures.last_run_seconds,
    )
    yield from gauge(
        "running_seconds",
        "How long the oldest run that has not ended has taken so far; 0 if there is none.",
        lambda task: max(now - (task.figures.running_since or now), 0),
    )
    yield from gauge(
        "expectation_missed",
        "1 while the task has the problem NoRecentSuccess or RunTooLong.",
        lambda task: task.figures.expectation_missed,
    )
    yield from gauge(
        "failing", "1 while the task has the problem Failing.", lambda t: t.figures.failing
    )
    yield from gauge("dead_letters", "Dead letters listed.", lambda task: task.figures.dead_letters)
    yield from gauge(
        "awaits_replay",
        "1 while the task has a dead letter that no problem draws attention to.",
        lambda task: task.figures.awaits_replay or None,
    )
    yield from gauge(
        "stalled",
        "1 while the task has the problem Stalled.",
        lambda task: ProblemType.STALLED in task.figures.problems,
    )
    runs = (sample for labels, task in named for sample in _runs(labels, task))
    yield from _family("runs_total", "counter", "Runs that ended.", runs)
    missed = ((labels, task.figures.missed) for labels, task in named)
    yield from _family("slots_missed_total", "counter", "Slots missed.", missed)
    info = ((labels + _info(task, info_labels), 1) for labels, task in named)
    yield from _family(
        "info", "gauge", "Always 1, with its owner, runbook and chosen labels.", info
    )


def _family(name: str, kind: str, text: str, samples: Iterable[_Sample]) -> Iterator[str]:
    name = f"ontick_task_{name}"
    yield f"# HELP {name} {text}\n# TYPE {name} {kind}\n"
    yield from (f"{name}{{{labels}}} {float(n)}\n" for labels, n in samples if n is not None)


def _runs(labels: str, task: CachedTask) -> Iterator[_Sample]:
    yield f'{labels},result="{RunState.SUCCEEDED}"', task.figures.succeeded
    yield f'{labels},result="{RunState.FAILED}"', task.figures.failed
    yield f'{labels},result="{RunState.CANCELLED}"', task.figures.cancelled


def _info(task: CachedTask, info_labels: Mapping[str, str]) -> str:
    labels = json.loads(task.labels) if info_labels else {}
    copied = [(name, labels.get(key, "")) for name, key in info_labels.items()]
    contacts = [(name, text.translate(_ESCAPES)) for name, text in task.figures.contacts]
    return "".join(f',{name}="{text}"' for name, text in copied + contacts)


def _timestamp(text: str | None) -> float | None:
    return datetime.fromisoformat(text).timestamp() if text else None
