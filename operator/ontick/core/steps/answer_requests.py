"""Answer each request annotation, once.

An answer and its effect are one status write, so neither can exist without the other.
"""

from typing import assert_never

from ontick.api import limits
from ontick.api.reasons import EventReason, RequestState, RunOrigin, RunReason, RunState
from ontick.api.scalars import format_instant
from ontick.api.status import Answer, Backfill, Run
from ontick.core.draft import TICK, Draft
from ontick.core.reports import Notice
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
_REWRITTEN = "; its new value is ignored, because a token asks only once"


def answer_requests(draft: Draft) -> None:
    status, asked = draft.status, draft.metadata.requests
    status.requests = [answer for answer in status.requests if answer.token in asked]
    for answer in status.requests:
        if answer.value != _shown(asked[answer.token]) and not answer.message.endswith(_REWRITTEN):
            answer.message = head(answer.message, 900) + _REWRITTEN

    inherited = draft.first_sight or status.inherited_requests
    for token in sorted(asked.keys() - {answer.token for answer in status.requests}):
        if len(status.requests) == limits.MAX_REQUESTS:
            break
        try:
            if inherited:
                raise RefusedError(_INHERITED)
            request = parse_request(asked[token])
            if _must_wait(draft, request):
                continue
            state, (message, run) = RequestState.ACCEPTED, _carry_out(draft, token, request)
        except RefusedError as refusal:
            state, message, run = RequestState.REFUSED, sentence(str(refusal)), None
        value = _shown(asked[token])
        status.requests.append(
            Answer(token=token, value=value, state=state, message=message, run=run)
        )
        accepted = state == RequestState.ACCEPTED
        reason = EventReason.REQUEST_ACCEPTED if accepted else EventReason.REQUEST_REFUSED
        draft.reports.append(
            Notice(reason, f"Request {token} was {state.lower()}", run, None, message)
        )
    status.inherited_requests = True if inherited and len(status.requests) < len(asked) else None


def recall_waiting_requests(draft: Draft) -> None:
    """Look again at once if this decision has made room for a request that it left waiting."""
    status, asked = draft.status, draft.metadata.requests
    if len(status.requests) < limits.MAX_REQUESTS:  # So every request left over had to wait.
        waiting = asked.keys() - {answer.token for answer in status.requests}
        if any(not _must_wait(draft, parse_request(asked[token])) for token in waiting):
            draft.check_again_in(TICK)


def _shown(value: str) -> str:
    return head(value, limits.MAX_REQUEST_VALUE)


def _must_wait(draft: Draft, request: Request) -> bool:
    """Whether the status has no room yet for what the request would add."""
    if isinstance(request, RunNow | Replay):
        return len(draft.runs_in(RunState.DUE)) >= limits.MAX_WAITING_RUNS
    backfills = len(draft.status.backfills)
    return isinstance(request, StartBackfill) and backfills >= limits.MAX_BACKFILLS


def _carry_out(draft: Draft, token: str, request: Request) -> tuple[str, int | None]:
    """The answer and the run that it concerns. Raises RefusedError before changing anything."""
    status = draft.status
    if draft.spec.cancel and isinstance(request, RunNow | Replay | StartBackfill):
        raise RefusedError("spec.cancel is set, so nothing may start; unset it and ask again")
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
            slots = backfill_slots(request, draft.spec.trigger, draft.schedule, draft.now)
            status.backfills.append(Backfill(token=token, next=slots.first, to=slots.last))
            span = f"from {format_instant(slots.first)} to {format_instant(slots.last)}"
            return f"{plural(slots.size, 'slot')} {span} will run, oldest first", None
        case CancelBackfill():
            if not status.backfills:
                raise RefusedError("no backfill has slots left")
            status.backfills = []
            return "no further slot is backfilled; runs that have started carry on", None
    assert_never(request)


def _find(draft: Draft, run_id: int, runs: list[Run], wanted: str) -> Run:
    for run in draft.status.runs():
        if run.id == run_id:
            if run not in runs:
                raise RefusedError(f"run {run_id} is {run.state}, not {wanted}")
            return run
    raise RefusedError(f"the status lists no run {run_id}")
