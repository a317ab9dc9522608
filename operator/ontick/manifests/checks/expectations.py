"""An expectation that a healthy task would not meet."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import islice

from ontick.api.scalars import format_duration, format_instant
from ontick.api.spec import TaskSpec, Trigger
from ontick.core.schedule import Schedule, TriggerError, schedule_of
from ontick.core.schedule.clock import Clock
from ontick.manifests.faults import Fault

_YEAR = 366 * 24 * 3600
_MOST_STRETCHES = 5000  # An uneven schedule that fires every few minutes is read for some weeks.


def check_expectations(spec: TaskSpec, trigger: Trigger, now: datetime) -> Iterator[Fault]:
    if not (limit := spec.expect and spec.expect.success_within):
        return
    try:
        schedule = schedule_of(trigger, created=now)
    except TriggerError:
        return  # That is reported by itself.
    if trigger.after_each_run:
        gap, where = trigger.after_each_run, "between two runs"
    elif found := _longest_gap(schedule, limit, now):
        gap, where = found[0], f"after the slot of {format_instant(found[1])}"
    else:
        return
    if gap >= limit:
        yield Fault(
            ("spec", "expect", "successWithin"),
            f"the schedule has a gap of {format_duration(gap)} {where}, so a healthy task would "
            "have the problem NoRecentSuccess; allow that gap, and the time that a run takes",
            warning=True,
        )


@lru_cache(maxsize=256)
def _longest_gap(
    schedule: Schedule, at_least: timedelta, now: datetime
) -> tuple[timedelta, datetime] | None:
    """With the slot before it. As in the operator, time inside `except` does not count."""
    clock, longest = Clock(schedule), None
    for start, end in _gaps(schedule, now):
        if end - start >= at_least.total_seconds():
            slot = datetime.fromtimestamp(start, UTC)
            gap = clock.between(slot, datetime.fromtimestamp(end, UTC))
            if not longest or gap > longest[0]:
                longest = gap, slot
    return longest


def _gaps(schedule: Schedule, now: datetime) -> Iterator[tuple[int, int]]:
    """Neighbouring slots of the next year, in Unix seconds. Of evenly spaced ones, one pair."""
    if not (first := schedule.next_after(now)):
        return
    last = int(first.timestamp())
    for slots in islice(schedule.ranges(last + 1, last + _YEAR), _MOST_STRETCHES):
        if slots:
            yield last, slots[0]
            if len(slots) > 1:
                yield slots[0], slots[1]
            last = slots[-1]
    if later := schedule.next_after(datetime.fromtimestamp(last, UTC)):
        yield last, int(later.timestamp())
