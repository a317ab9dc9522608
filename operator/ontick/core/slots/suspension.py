"""Following a suspension, whether the spec or a request asked for it."""

from datetime import datetime

from ontick.api.reasons import SkipReason
from ontick.api.spec import CatchUp
from ontick.api.status import Pause, Requested
from ontick.core.cursor import leave_out_slots_until
from ontick.core.draft import TICK, Draft
from ontick.core.slots.skipped_slots import skip_slots_until


def note_suspension(draft: Draft) -> None:
    set_pauses(draft, [] if draft.spec.only_watches else draft.status.all_pauses())


def set_pauses(draft: Draft, pauses: list[Pause]) -> None:
    """Keep those that have not ended, and record whether the task is suspended in any way."""
    status = draft.status
    status.pauses = [each for each in pauses if not draft.reached_or_wake_at(each.until)] or None
    status.suspended_until = status.suspension = None
    if last := max(status.pauses or (), key=lambda pause: pause.until, default=None):
        status.suspended_until = last.until
        status.suspension = Requested(requested_by=last.requested_by, note=last.note)
        draft.wake_to_launch_at(last.until)
    in_spec = draft.spec.suspend or draft.spec.cancel
    status.spec_suspension = (status.spec_suspension or Requested()) if in_spec else None
    if draft.paused:
        status.observed_suspend, status.suspension_ended_at = True, None
    elif status.observed_suspend and not status.suspension_ended_at:
        status.suspension_ended_at = _last_instant(draft)


def was_suspended_by_spec(draft: Draft) -> bool:
    """Before this decision. A status from version 0.1 has only observedSuspend."""
    before = draft.snapshot.task.status
    return bool(before.spec_suspension or (before.observed_suspend and not before.suspended_until))


def _last_instant(draft: Draft) -> datetime:
    """A pause ends on time even if no operator runs then, and a slot at its end runs."""
    before = draft.snapshot.task.status
    if before.suspended_until and not before.spec_suspension:
        return min(draft.now, before.suspended_until - TICK)
    return draft.now


def follow_resumption(draft: Draft) -> None:
    """Once no suspension is left, count its slots as skipped. `note_suspension` goes first."""
    status, last = draft.status, draft.status.suspension_ended_at
    if not last or draft.trigger_error or draft.awaits_cron_job:
        return
    status.observed_suspend = status.suspension_ended_at = status.staged_for = None
    if draft.schedule and draft.spec.catch_up != CatchUp.ALL and not draft.awaits_run_end:
        until = draft.slots_due_by(last + draft.jitter)  # Also those that wait out their jitter.
        skip_slots_until(draft, draft.schedule, until, SkipReason.SUSPENDED)
        leave_out_slots_until(draft, draft.own_until(last))
