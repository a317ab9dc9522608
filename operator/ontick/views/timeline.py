"""The coming starts of many tasks, by the minute."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from ontick.api.spec import TaskSpec
from ontick.core.schedule import Schedule, TriggerError, jitter_offset, schedule_of

_MINUTE = timedelta(minutes=1)
_SECOND = timedelta(seconds=1)


Starts = dict[datetime, list[str]]
"""For each minute in which any task starts, the names of those that do."""


@dataclass(frozen=True)
class Entry:
    namespace: str
    name: str
    spec: TaskSpec
    created: datetime
    last_run_end: datetime | None = None
    stopped: bool = False


def coming_starts(entries: list[Entry], after: datetime, until: datetime) -> Starts:
    qualified = len({entry.namespace for entry in entries}) > 1
    alike = defaultdict(list)  # A fleet has few distinct schedules, so each is walked once.
    for entry in entries:
        if timing := _timing(entry):
            alike[timing].append(f"{entry.namespace}/{entry.name}" if qualified else entry.name)
    starts: Starts = defaultdict(list)
    for (schedule, offset), names in alike.items():
        for minute in _minutes(schedule, offset, after, until):
            starts[minute] += names
    return {minute: sorted(starts[minute]) for minute in sorted(starts)}


def _timing(entry: Entry) -> tuple[Schedule, timedelta] | None:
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


def _minutes(
    schedule: Schedule, offset: timedelta, after: datetime, until: datetime
) -> Iterator[datetime]:
    while (slot := schedule.next_after(after - offset)) and slot + offset <= until:
        minute = (slot + offset).replace(second=0)
        yield minute
        after = minute + _MINUTE - _SECOND
