"""Answer each request annotation, once.

An answer and its effect are one status write, so neither can exist without the other.
"""

from typing import assert_never

from ontick.api import limits
from ontick.api.reasons import (
    EventReason,
    RefusalReason,
    RequestState,
    RunOrigin,
    RunReason,
    RunState,
)
from ontick.api.scalars import format_instant
from ontick.api.status import Answer, Backfill, Run
from ontick.core.draft import Draft
from ontick.core.reports import Notice
from ontick.core.rules.request_room import must_wait
from ontick.core.rules.request_syntax import (
    Cancel,
    CancelBackfill,
    Dismiss,
    RefusedError,
    Replay,
    Request,
    RunNow,
    StartBackfill,
    backfill_slots,
    parse_request,
)
from ontick.core.rules.runs import add_run, cancel_run
from ontick.core.text import head, plural, sentence

_INHERITED = (
    "the task already carried this request when the operator first saw it, as after a restore; "
    "remove it, and ask again under a new token if it is still wanted"
)


def answer_requests(draft: Draft) -> None:
    status, asked = draft.status, draft.metadata.requests
    status.requests = [answer for answer in status.requests if answer.token in asked]
    for answer in status.requests:
        _ignore_new_value(draft, answer, _shown(asked[answer.token]))

    inherited = bool(draft.first_sight or status.inherited_requests)
    for token in sorted(asked.keys() - {answer.token for answer in status.requests}):
        if len(status.requests) == limits.MAX_REQUESTS:
            break
        if new := _answer(draft, token, asked[token], inherited=inherited):
            status.requests.append(new)
            _report(draft, new)
    status.inherited_requests = True if inherited and len(status.requests) < len(asked) else None


def _ignore_new_value(draft: Draft, answer: Answer, value: str) -> None:
    if value != answer.value and answer.ignored_value is None:
        message = f"The new value of request {answer.token} is ignored: a token asks only once"
        draft.reports.append(Notice(EventReason.REQUEST_REFUSED, message))
    answer.ignored_value = None if value == answer.value else value


def _answer(draft: Draft, token: str, value: str, *, inherited: bool) -> Answer | None:
    """Carry out the request or refuse it. None if it must wait for room."""
    answer = Answer(token=token, value=_shown(value), state=RequestState.ACCEPTED, message="")
    try:
        if inherited:
            raise RefusedError(RefusalReason.INHERITED, _INHERITED)
        request = parse_request(value)
        if must_wait(draft, request):
            return None
        answer.message, answer.run = _carry_out(draft, token, request)
    except RefusedError as refusal:
        answer.state, answer.reason = RequestState.REFUSED, refusal.reason
        answer.message = sentence(str(refusal))
    return answer


def _report(draft: Draft, answer: Answer) -> None:
    accepted = answer.state == RequestState.ACCEPTED
    reason = EventReason.REQUEST_ACCEPTED if accepted else EventReason.REQUEST_REFUSED
    message = f"Request {answer.token} was {answer.state.lower()}"
    draft.reports.append(Notice(reason, message, answer.run, detail=answer.message))


def _shown(value: str) -> str:
    return head(value, limits.MAX_REQUEST_VALUE)


def _carry_out(draft: Draft, token: str, request: Request) -> tuple[str, int | None]:
    """The answer and the run that it concerns. Raises RefusedError before changing anything."""
    status = draft.status
    if draft.spec.cancel and isinstance(request, RunNow | Replay | StartBackfill):
        raise RefusedError(
            RefusalReason.TASK_CANCELLED,
            "spec.cancel is set, so nothing may start; unset it and ask again",
        )
    match request:
        case RunNow():
            run = add_run(draft, draft.now.replace(microsecond=0), RunOrigin.REQUEST)
            run.request = token
            return f"run {run.id} starts as soon as it may", run.id
        case Cancel():
            run = _find(draft, request.run, status.active, "active")
            cancel_run(draft, run, RunReason.CANCELLED)
            return f"run {run.id} is being cancelled", run.id
        case Replay():
            run = _find(draft, request.run, status.dead_letters, "a dead letter")
            status.dead_letters.remove(run)
            status.active.append(run)
            run.state, run.origin = RunState.DUE, RunOrigin.REPLAY
            run.reason = run.failures = run.requeues = run.start_time = run.end_time = None
            return f"run {run.id} starts again as soon as it may", run.id
        case Dismiss():
            run = _find(draft, request.run, status.dead_letters, "a dead letter")
            status.dead_letters.remove(run)
            return f"run {run.id} is dismissed", run.id
        case StartBackfill():
            slots = backfill_slots(request, draft.spec.trigger, draft.whole_schedule, draft.now)
            status.backfills.append(Backfill(token=token, next=slots.first, to=slots.last))
            span = f"from {format_instant(slots.first)} to {format_instant(slots.last)}"
            return f"{plural(slots.size, 'slot')} {span} will run, oldest first", None
        case CancelBackfill():
            if not status.backfills:
                raise RefusedError(RefusalReason.NO_SLOTS, "no backfill has slots left")
            status.backfills = []
            return "no further slot is backfilled; runs that have started carry on", None
    assert_never(request)


def _find(draft: Draft, run_id: int, runs: list[Run], wanted: str) -> Run:
    for run in draft.status.runs():
        if run.id == run_id:
            if run not in runs:
                raise RefusedError(
                    RefusalReason.WRONG_RUN_STATE, f"run {run_id} is {run.state}, not {wanted}"
                )
            return run
    raise RefusedError(RefusalReason.UNKNOWN_RUN, f"the status lists no run {run_id}")
