"""The series of each task. They come from its status, so they survive a change of leader."""

import json
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from ontick.api.reasons import Phase, RunState
from ontick.controller.cache.tasks import CachedTask
from ontick.controller.keys import TaskKey

_TASK = ("namespace", "task")


def task_series(
    tasks: Mapping[TaskKey, CachedTask], info_labels: Mapping[str, str], now: float
) -> Iterator[Metric]:
    """`info_labels` has, for each label of `ontick_task_info`, the task's label to copy."""

    def gauge(name: str, text: str, read: Callable[[CachedTask], float | None]) -> Metric:
        family = GaugeMetricFamily(f"ontick_task_{name}", text, labels=_TASK)
        for key, task in tasks.items():
            if (value := read(task)) is not None:
                family.add_metric(key, value)
        return family

    yield gauge(
        "last_success_timestamp_seconds",
        "When a run last succeeded.",
        lambda task: task.figures.last_success,
    )
    yield gauge(
        "next_run_timestamp_seconds",
        "When the next slot is due; in the past while it waits.",
        lambda task: _timestamp(task.next_run_time),
    )
    yield gauge(
        "last_run_duration_seconds",
        "How long the last run to end took.",
        lambda task: task.figures.last_run_seconds,
    )
    yield gauge(
        "running_seconds",
        "How long the oldest run that has not ended has taken so far; 0 if there is none.",
        lambda task: max(now - (task.figures.running_since or now), 0),
    )
    yield gauge(
        "expectation_missed",
        "1 while spec.expect is not met.",
        lambda task: task.figures.expectation_missed,
    )
    yield gauge("failing", "1 from a failed run until one succeeds.", lambda t: t.figures.failing)
    yield gauge("dead_letters", "Dead letters listed.", lambda task: task.figures.dead_letters)
    yield gauge("stalled", "1 while the spec cannot work.", lambda t: t.phase == Phase.STALLED)
    yield from _counters(tasks)
    yield _info(tasks, info_labels)


def _counters(tasks: Mapping[TaskKey, CachedTask]) -> tuple[Metric, Metric]:
    runs = CounterMetricFamily("ontick_task_runs", "Runs that ended.", labels=(*_TASK, "result"))
    missed = CounterMetricFamily("ontick_task_slots_missed", "Slots missed.", labels=_TASK)
    for key, task in tasks.items():
        runs.add_metric((*key, RunState.SUCCEEDED), task.figures.succeeded)
        runs.add_metric((*key, RunState.FAILED), task.figures.failed)
        runs.add_metric((*key, RunState.CANCELLED), task.figures.cancelled)
        missed.add_metric(key, task.figures.missed)
    return runs, missed


def _info(tasks: Mapping[TaskKey, CachedTask], info_labels: Mapping[str, str]) -> Metric:
    text = "Always 1, with the task's labels that --metric-label names."
    info = GaugeMetricFamily("ontick_task_info", text, labels=(*_TASK, *info_labels))
    for key, task in tasks.items():
        labels = json.loads(task.labels) if info_labels else {}
        info.add_metric((*key, *(labels.get(name, "") for name in info_labels.values())), 1)
    return info


def _timestamp(text: str | None) -> float | None:
    return datetime.fromisoformat(text).timestamp() if text else None
