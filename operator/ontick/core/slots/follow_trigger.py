"""Follow edits and suspensions, so that neither makes a past slot run."""

from datetime import timedelta

from ontick.api.reasons import SkipReason, StallReason
from ontick.api.scalars import format_instant
from ontick.core.cursor import leave_out_slots_until, reopen_slots_after
from ontick.core.draft import Draft
from ontick.core.schedule import Span, source_of
from ontick.core.schedule.trigger import save_trigger, saved_trigger
from ontick.core.slots.advances import take_in_advances
from ontick.core.slots.owed_slots import carry_over_owed_slots
from ontick.core.slots.skipped_slots import record_skipped_slots
from ontick.core.slots.suspension import follow_resumption, note_suspension
from ontick.core.task_state import Stall

# Further ahead than this, a recorded time is no longer put down to clocks that disagree.
_FAR_AHEAD = timedelta(minutes=5)


def follow_trigger(draft: Draft) -> None:
    note_suspension(draft)
    if draft.status_lost and not draft.follows_schedule:  # A CronJob knows which slots have run.
        _give_up_past_slots(draft)
    if not draft.stall and (error := draft.trigger_error):
        draft.stall = Stall(StallReason.INVALID_TRIGGER, str(error))
    if draft.stall or (draft.awaits_cron_job and not draft.first_sight):
        return
    _follow_edit(draft)
    take_in_advances(draft)
    follow_resumption(draft)
    if draft.schedule and not draft.reached_or_wake_at(draft.cursor - _FAR_AHEAD):
        draft.stall = Stall(
            StallReason.SCHEDULE_IN_FUTURE,
            f"status.lastScheduleTime: slots up to {format_instant(draft.cursor)} are marked as "
            "dealt with, which is in the future; check the clocks, then edit spec.trigger to "
            "reset it",
        )


def _give_up_past_slots(draft: Draft) -> None:
    """Any of them may have run. The newest is reported, unless a Job shows that it did."""
    schedule, upstream = draft.schedule, draft.snapshot.upstream
    past = schedule and schedule.span(draft.cursor, draft.slots_due_by(draft.now))
    slots = [each.slot for each in upstream.advances.recent] if upstream else []
    slots += [past.last] if past else []
    if slots and slots[-1] > draft.cursor and not draft.awaits_run_end:
        record_skipped_slots(draft, Span(1, slots[-1], slots[-1]), SkipReason.STATUS_LOST)
    leave_out_slots_until(draft, draft.now - draft.jitter)


def _follow_edit(draft: Draft) -> None:
    status, trigger = draft.status, draft.spec.trigger
    before = status.observed_trigger
    status.observed_trigger = save_trigger(trigger)
    if not draft.first_sight:
        if _same_slots(draft, before, status.observed_trigger):
            return
        _start_over(draft, before)

    slot = draft.only_slot
    if slot and slot <= draft.cursor and slot != status.last_schedule_time:
        record_skipped_slots(draft, Span(1, slot, slot), SkipReason.ALREADY_PAST)


def _same_slots(draft: Draft, before: str | None, after: str | None) -> bool:
    return before == after or draft.saved_schedule(before) == draft.saved_schedule(after)


def _start_over(draft: Draft, before: str | None) -> None:
    status, trigger = draft.status, saved_trigger(before)
    old, some_owed = draft.only_owed(draft.saved_schedule(before)), False
    if status.last_schedule_time and status.last_schedule_time > draft.now + _FAR_AHEAD:
        reopen_slots_after(draft, None)
    elif trigger and old:
        some_owed = carry_over_owed_slots(draft, source_of(trigger), old)
    if not some_owed:
        status.scheduled_since, status.not_owed = draft.now, None
    for backfill in status.backfills:  # Each keeps the slots that it was asked for.
        backfill.trigger = backfill.trigger or before
