"""Following the freezes that policies plan.

The gate holds all slots while one is in force. They are dealt with when it has ended, so a freeze
costs two writes however long it is.
"""

from datetime import datetime

from ontick.api.limits import MAX_FREEZES
from ontick.api.reasons import SkipReason
from ontick.api.status import Freeze
from ontick.core.draft import SECOND, TICK, Draft
from ontick.core.policy.applying import freeze_drops_slots
from ontick.core.schedule import Schedule
from ontick.core.slots.skipped_slots import skip_slots_until


def follow_freezes(draft: Draft) -> None:
    """Deal with the slots of each freeze that has ended."""
    status = draft.status
    if not (draft.freezes or status.freezes):
        return
    ended, status.freezes = _ended(draft), None  # With no list, each slot has its own due time.
    unsettled = draft.stall or draft.awaits_cron_job or draft.paused or draft.awaits_run_end
    if (schedule := draft.schedule) and freeze_drops_slots(draft.spec) and not unsettled:
        for freeze in ended:
            _skip_slots_of(draft, schedule, freeze)
    status.freezes = ended[-1:] or None


def list_freezes(draft: Draft) -> None:
    """Once it is known which slots are left, list the freezes that concern them."""
    status = draft.status
    if not (draft.freezes or status.freezes):
        return
    ended, status.freezes = status.freezes or (), None
    listed = [each for each in ended if _may_have_held_a_slot(draft, each)]
    if draft.has_slots_left:
        listed += _to_come(draft)
        for freeze in draft.freezes:
            draft.wake_at(freeze.from_)
            draft.wake_at(freeze.until)
    status.freezes = [
        each.model_copy(update={"started": each.from_ <= draft.now or None})
        for each in listed[:MAX_FREEZES]
    ] or None
    if draft.freeze:
        status.staged_for = None
        _wake_for_first_launch(draft, draft.freeze.until)


def _ended(draft: Draft) -> list[Freeze]:
    """In the order of their ends. One that was removed or changed while it held ends now."""
    planned = {_identity(each) for each in draft.freezes}
    lifted = [
        each.model_copy(update={"until": min(each.until, draft.now)})
        for each in draft.status.freezes or ()
        if each.started and _identity(each) not in planned
    ]
    ended = (each for each in draft.freezes + lifted if each.until <= draft.now)
    return sorted(ended, key=lambda each: each.until)


def _identity(freeze: Freeze) -> tuple[str, datetime, datetime]:
    return freeze.policy, freeze.from_, freeze.until


def _skip_slots_of(draft: Draft, schedule: Schedule, freeze: Freeze) -> None:
    """A slot from before the freeze still runs, unless a frozen one has taken its place."""
    before, end = (draft.slots_due_by(time - TICK) for time in (freeze.from_, freeze.until))
    if not schedule.span(max(before, draft.cursor), end):
        return
    if (older := schedule.span(draft.cursor, before)) and not draft.source.follows_own_runs:
        skip_slots_until(draft, schedule, older.last - SECOND, SkipReason.SUPERSEDED)
    skip_slots_until(draft, schedule, end, SkipReason.FROZEN)


def _may_have_held_a_slot(draft: Draft, freeze: Freeze) -> bool:
    if draft.trigger_error:
        return any(each.started for each in draft.snapshot.task.status.freezes or ())
    slot = draft.open_slot
    return slot is not None and draft.due_time(slot) < freeze.until


def _to_come(draft: Draft) -> list[Freeze]:
    """Those that have not ended. Of a task that runs once, only those that delay its slot."""
    if not (slot := draft.only_slot):
        return [each for each in draft.freezes if each.until > draft.now]
    start, found = max(draft.due_time(slot), draft.now), []
    for each in draft.freezes:
        if each.covers(start):
            start = each.until
            found.append(each)
    return found


def _wake_for_first_launch(draft: Draft, end: datetime) -> None:
    """A whole fleet has slots to count when a freeze ends. A launch must not wait behind that."""
    schedule, after = draft.schedule, draft.cursor
    if freeze_drops_slots(draft.spec):
        after = max(after, draft.slots_due_by(end - TICK))
    if schedule and (slot := schedule.next_after(after)):
        draft.wake_to_launch_at(max(draft.due_time(slot), end))
