"""Carrying out the requests that hold back the schedule: suspend, resume and skip.

Each function returns what follows from its request, or raises RefusedError and changes nothing.
"""

from ontick.api.reasons import RefusalReason
from ontick.api.scalars import format_instant
from ontick.api.status import Answer, PendingSkip, Requested
from ontick.core.draft import Draft
from ontick.core.requests.request_syntax import RefusedError, Suspend, suspension_end
from ontick.core.runs.requesters import copy_requester
from ontick.core.schedule.zones import load_zone
from ontick.core.slots.suspension import follow_resumption, note_suspension


def suspend(draft: Draft, request: Suspend, answer: Answer) -> str:
    status = draft.status
    requested = Requested(requested_by=answer.requested_by, note=answer.note)
    if request.end is None:  # The spec cannot say who set it, so the CLI sends this along.
        if not draft.spec.suspend:
            raise RefusedError(
                RefusalReason.INVALID_REQUEST,
                "say when it ends, as in `suspend 2h`; for a suspension with no end, "
                "set spec.suspend",
            )
        status.spec_suspension = requested
        return "no scheduled run starts while spec.suspend is set"
    zone = draft.schedule.zone if draft.schedule else load_zone("UTC")
    until = suspension_end(request.end, None if draft.trigger_error else zone, draft.now)
    status.suspended_until, status.suspension = until, requested
    note_suspension(draft)
    longer = ", nor while spec.suspend is set" if draft.spec.suspend else ""
    return f"no scheduled run starts until {format_instant(until)}{longer}"


def resume(draft: Draft) -> str:
    status, spec = draft.status, draft.spec
    field = "spec.cancel" if spec.cancel else "spec.suspend" if spec.suspend else None
    # The CLI unsets spec.suspend in the write that asks, so that the Event can say who did.
    just_resumed = draft.snapshot.task.status.observed_suspend and not field
    if not (status.suspended_until or just_resumed):
        cause = f"{field} is set, and a request cannot change the spec; unset it"
        raise RefusedError(
            RefusalReason.NOT_SUSPENDED, cause if field else "the task is not suspended"
        )
    status.suspended_until = status.suspension = None
    note_suspension(draft)
    follow_resumption(draft)
    if field:
        return f"the timed suspension has ended, but {field} is still set"
    return "scheduled runs start again"


def skip(draft: Draft, answer: Answer) -> str:
    if draft.trigger_error:
        raise RefusedError(RefusalReason.INVALID_TRIGGER, "the trigger is invalid; fix it first")
    if draft.standing_back:
        cause = f"the slots are not this task's to skip: {draft.standing_back.message}"
        raise RefusedError(RefusalReason.NO_SLOTS, cause)
    schedule = draft.schedule
    to_be_known = draft.awaits_run_end or draft.after_task
    if not (schedule and (to_be_known or schedule.next_after(draft.cursor))):
        raise RefusedError(RefusalReason.NO_SLOTS, "the task has no future slot to skip")
    if draft.status.skip:
        return "the next slot is already marked to be skipped; no other slot is skipped"
    draft.status.skip = PendingSkip(since=draft.now)
    copy_requester(answer, draft.status.skip)
    if (slot := draft.next_slot) and not draft.due_slot:
        return f"the slot of {format_instant(slot)} gets no run"
    return "the next slot gets no run"


def cancel_skip(draft: Draft) -> str:
    if not draft.status.skip:
        raise RefusedError(RefusalReason.NO_SLOTS, "there is no skip to cancel")
    draft.status.skip = draft.status.staged_for = None
    return "the next slot runs as usual"
