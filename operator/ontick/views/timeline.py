"""The coming starts of many tasks, by the minute."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from ontick.api.reasons import Phase
from ontick.api.spec import TaskSpec
from ontick.api.task import ScheduledTask
from ontick.core.schedule import Schedule, TriggerError, jitter_offset, schedule_of

_MINUTE = timedelta(minutes=1)
_SECOND = timedelta(seconds=1)


Starts = dict[datetime, list[str]]
"""For each minute in which any task starts, the names of those that do."""

Timing = tuple[Schedule, timedelta]
"""A task's slots, and how long after each it starts. The console caches by it."""


@dataclass(frozen=True)
class Entry:
    namespace: str
    name: str
    spec: TaskSpec
    created: datetime
    last_run_end: datetime | None = None
    stopped: bool = False

    @classmethod
    def of(cls, task: ScheduledTask) -> "Entry":
        return cls(
            task.metadata.namespace,
            task.metadata.name,
            task.spec,
            task.metadata.creation_timestamp,
            task.status.last_scheduled_run_end_time,
            stopped=task.status.phase in (Phase.HELD, Phase.STALLED),
        )


def coming_starts(entries: list[Entry], after: datetime, until: datetime) -> Starts:
    qualified = len({entry.namespace for entry in entries}) > 1
    alike = defaultdict(list)  # A fleet has few distinct schedules, so each is walked once.
    for entry in entries:
        if timing := timing_of(entry):
            alike[timing].append(f"{entry.namespace}/{entry.name}" if qualified else entry.name)
    starts: Starts = defaultdict(list)
    for timing, names in alike.items():
        for minute in start_minutes(timing, after, until):
            starts[minute] += names
    return {minute: sorted(starts[minute]) for minute in sorted(starts)}


def timing_of(entry: Entry) -> Timing | None:
    trigger = entry.spec.trigger
    if trigger is None or entry.stopped or entry.spec.suspend or entry.spec.cancel:
        return None
    try:
        schedule = schedule_of(trigger, created=entry.created, last_run_end=entry.last_run_end)
    except TriggerError:
        return None
    if trigger.after_each_run:  # Only its next slot is known.
        schedule = replace(schedule, end=min(schedule.start, schedule.end))
    return schedule, jitter_offset(trigger, entry.namespace, entry.name)


def start_minutes(timing: Timing, after: datetime, until: datetime) -> Iterator[datetime]:
    schedule, offset = timing
    while (slot := schedule.next_after(after - offset)) and slot + offset <= until:
        minute = (slot + offset).replace(second=0)
        yield minute
        after = minute + _MINUTE - _SECOND
