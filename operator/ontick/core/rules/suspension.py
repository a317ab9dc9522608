"""Following a suspension, whether the spec or a request asked for it."""

from ontick.api.reasons import SkipReason
from ontick.api.spec import CatchUp
from ontick.api.status import Requested
from ontick.core.draft import TICK, Draft
from ontick.core.rules.skipped_slots import skip_slots_until


def note_suspension(draft: Draft) -> None:
    """Record that the task is suspended, and wake up when a timed suspension ends."""
    status = draft.status
    if draft.paused:
        status.observed_suspend = True
    in_spec = draft.spec.suspend or draft.spec.cancel
    status.spec_suspension = (status.spec_suspension or Requested()) if in_spec else None
    if status.suspended_until and status.suspended_until > draft.now:
        draft.wake_to_launch_at(status.suspended_until)
    else:
        status.suspended_until = status.suspension = None


def follow_resumption(draft: Draft) -> None:
    """Once no suspension is left, count its slots as skipped."""
    status, before = draft.status, draft.snapshot.task.status
    if draft.paused or not status.observed_suspend or draft.trigger_error or draft.awaits_cron_job:
        return
    status.observed_suspend = status.staged_for = None
    if draft.schedule and draft.spec.catch_up != CatchUp.ALL and not draft.awaits_run_end:
        last = draft.now
        if before.suspended_until and not before.spec_suspension:
            # It ended on time even if no operator ran then. A slot at that very time runs.
            last = min(last, before.suspended_until - TICK)
        until = draft.slots_due_by(last + draft.jitter)  # Also those that wait out their jitter.
        skip_slots_until(draft, draft.schedule, until, SkipReason.SUSPENDED)
        status.scheduled_since = max(last, status.scheduled_since or last)
