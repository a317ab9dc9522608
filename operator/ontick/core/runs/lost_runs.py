"""`status.lostRuns`: work that has not succeeded, and that no dead letter stands for."""

from collections.abc import Iterator
from datetime import datetime

from ontick.api.limits import MAX_LOST_RANGES
from ontick.api.reasons import LossReason, RunOrigin
from ontick.api.status import LostRuns, Run
from ontick.core.draft import TICK, Draft
from ontick.core.schedule import Schedule, Span


def note_missed(draft: Draft, slots: Span) -> None:
    _note(draft, LossReason.MISSED, slots, draft.now)


def note_dropped(draft: Draft, run: Run) -> None:
    of_a_slot = not (run.request or run.partial)
    reason = LossReason.DROPPED if of_a_slot else LossReason.REQUEST_DROPPED
    slot = Span(1, run.scheduled_time, run.scheduled_time)
    _note(draft, reason, slot, run.end_time or draft.now)


def _note(draft: Draft, reason: LossReason, slots: Span, time: datetime) -> None:
    new = LostRuns(reason=reason, first=slots.first, last=slots.last, count=slots.size, time=time)
    joined: list[LostRuns] = []
    for each in sorted([*(draft.status.lost_runs or ()), new], key=lambda each: each.first):
        before = next((other for other in reversed(joined) if other.reason == each.reason), None)
        if before and _continues(each, before, draft.whole_schedule):
            before.last, before.time = each.last, max(before.time, each.time)
            before.count += each.count
        else:
            joined.append(each.model_copy())
    _keep_newest(draft, joined)


def _continues(later: LostRuns, earlier: LostRuns, schedule: Schedule | None) -> bool:
    if later.reason == LossReason.REQUEST_DROPPED or not schedule:
        return False
    return schedule.next_after(earlier.last) == later.first


def forget_backfilled(draft: Draft) -> None:
    """A slot that has a run again is no longer lost."""
    if not (draft.status.lost_runs and (schedule := draft.whole_schedule)):
        return
    for run in draft.status.active:
        if run.origin == RunOrigin.BACKFILL and not run.partial:
            lost, slot = draft.status.lost_runs or (), run.scheduled_time
            _keep_newest(draft, [part for each in lost for part in _without(each, slot, schedule)])


def _without(lost: LostRuns, slot: datetime, schedule: Schedule) -> Iterator[LostRuns]:
    if lost.reason == LossReason.REQUEST_DROPPED or not lost.first <= slot <= lost.last:
        yield lost
        return
    for part in (schedule.span(lost.first - TICK, slot - TICK), schedule.span(slot, lost.last)):
        if part:
            yield lost.model_copy(
                update={"first": part.first, "last": part.last, "count": part.size}
            )


def _keep_newest(draft: Draft, lost: list[LostRuns]) -> None:
    by_time = sorted(lost, key=lambda each: (each.time, each.first))
    draft.status.lost_runs = by_time[-MAX_LOST_RANGES:] or None
