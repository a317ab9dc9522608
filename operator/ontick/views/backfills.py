"""What a backfill would run, and which lost runs it could make up for."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from ontick.api.limits import MAX_LOST_RANGES
from ontick.api.reasons import LossReason
from ontick.api.task import ScheduledTask
from ontick.core.requests.request_syntax import RefusedError, StartBackfill, backfill_slots
from ontick.core.schedule import Span, TriggerError, schedule_of
from ontick.views.following import counts_from, trigger_in_force
from ontick.views.run_words import stamp


def slots_to_backfill(task: ScheduledTask, start: str, end: str, now: datetime) -> Span:
    """Raises RefusedError or TriggerError."""
    trigger = trigger_in_force(task)
    schedule = schedule_of(trigger, created=counts_from(task)) if trigger else None
    return backfill_slots(StartBackfill(start, end), trigger, schedule, now)


def slots_between(
    task: ScheduledTask, first: datetime, last: datetime, now: datetime
) -> Span | None:
    """What a backfill of that range would run. None if it would be refused."""
    try:
        return None if task.spec.cancel else slots_to_backfill(task, stamp(first), stamp(last), now)
    except (RefusedError, TriggerError):
        return None


@dataclass(frozen=True)
class Loss:
    reason: LossReason
    slots: Span
    can_backfill: bool
    """Whether a backfill of the range would run exactly these."""


def losses(task: ScheduledTask, since: datetime | None, now: datetime) -> Iterator[Loss]:
    """The runs that were lost since then, without those that a backfill is about to run."""
    coming = [each for each in task.status.backfills if not each.parameters]
    for lost in sorted(task.status.lost_runs or (), key=lambda each: each.first):
        if since and lost.time < since:
            continue
        slots = Span(lost.count, lost.first, lost.last)
        of_slots = lost.reason != LossReason.REQUEST_DROPPED
        if not (of_slots and slots_between(task, lost.first, lost.last, now) == slots):
            yield Loss(lost.reason, slots, can_backfill=False)
        elif not any(each.next <= lost.first and lost.last <= each.to for each in coming):
            start = min(max(lost.first, since or lost.first), lost.last)
            slots = slots_between(task, start, lost.last, now) or slots
            yield Loss(lost.reason, slots, can_backfill=True)


def may_have_lost_more(task: ScheduledTask, since: datetime | None) -> bool:
    """Whether the status may have had no room for the oldest losses of the period."""
    lost = task.status.lost_runs or ()
    return len(lost) == MAX_LOST_RANGES and not any(since and each.time < since for each in lost)
