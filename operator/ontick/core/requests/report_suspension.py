"""Raise an Event when a suspension or a pause begins, and when the last one is over."""

from ontick.api.reasons import EventReason, RequestState
from ontick.api.scalars import format_instant
from ontick.api.status import Answer, Requested
from ontick.core.draft import Draft
from ontick.core.reports import Notice
from ontick.core.requests.request_syntax import verb_of
from ontick.core.runs.requesters import who_and_why
from ontick.core.slots.suspension import was_suspended_by_spec


def report_suspension(draft: Draft) -> None:
    if draft.first_sight:
        return
    before, status = draft.snapshot.task.status, draft.status
    for pause in status.all_pauses():
        if pause not in before.all_pauses():
            message = f"Suspended until {format_instant(pause.until)}"
            _report(draft, EventReason.SUSPENDED, message, pause)
    if status.spec_suspension and not was_suspended_by_spec(draft):
        message = f"Suspended by spec.{'cancel' if draft.spec.cancel else 'suspend'}"
        _report(draft, EventReason.SUSPENDED, message, status.spec_suspension)
    if (before.spec_suspension or before.suspended_until) and not draft.paused:
        _report(draft, EventReason.RESUMED, "The suspension has ended", _resume_request(draft))


def _resume_request(draft: Draft) -> Answer | None:
    earlier = {answer.token for answer in draft.snapshot.task.status.requests}
    for answer in draft.status.requests:
        accepted_now = answer.token not in earlier and answer.state == RequestState.ACCEPTED
        if accepted_now and verb_of(answer.value) == "resume":
            return answer
    return None


def _report(draft: Draft, reason: EventReason, message: str, requested: Requested | None) -> None:
    draft.reports.append(Notice(reason, message, detail=who_and_why(requested) or None))
