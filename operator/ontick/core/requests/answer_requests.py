"""Answer each request annotation, once.

An answer and its effect are one status write, so neither can exist without the other.
"""

from typing import assert_never

from ontick.api import limits
from ontick.api.reasons import (
    EventReason,
    RefusalReason,
    RequestState,
    RunState,
)
from ontick.api.status import Answer
from ontick.core.draft import TICK, Draft
from ontick.core.policy.rules import freeze_in_words
from ontick.core.reports import Notice
from ontick.core.requests import pause_requests, run_requests
from ontick.core.requests.request_syntax import (
    Cancel,
    CancelBackfill,
    CancelSkip,
    Dismiss,
    RefusedError,
    Replay,
    Request,
    Resume,
    RunAt,
    RunNow,
    Skip,
    StartBackfill,
    Suspend,
    parse_request,
    verb_of,
)
from ontick.core.runs.requesters import copy_requester, requester_of, who_and_why
from ontick.core.text import head, sentence

# Matching values takes time. After this many bytes of requests, the next decision carries on.
_BYTES_PER_DECISION = 1024
ONLY_WATCHES = (
    "in mode Watch the CronJob runs the slots, and the task cannot hold them back; "
    "suspend the CronJob, or use mode Share"
)
_WHILE_AN_OPERATOR_RUNS = "in mode Share this holds only while an operator reserves the slots"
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
    read, waiting_verbs = 0, _verbs_that_wait(draft)
    for token in sorted(asked.keys() - {answer.token for answer in status.requests}):
        if len(status.requests) == limits.MAX_REQUESTS or read > _BYTES_PER_DECISION:
            break
        verb = verb_of(asked[token])
        if inherited or verb not in waiting_verbs:
            status.requests.append(_answer(draft, token, asked[token], inherited=inherited))
            _report(draft, status.requests[-1])
            if verb == "backfill" and not inherited:  # It may have counted ten years of slots.
                break
            read += len(asked[token].encode())
            waiting_verbs = _verbs_that_wait(draft)
    status.inherited_requests = True if inherited and len(status.requests) < len(asked) else None


def wake_for_waiting_requests(draft: Draft) -> None:
    """Decide again at once if there is room for a request that this decision left waiting."""
    status, asked = draft.status, draft.metadata.requests
    if len(status.requests) < limits.MAX_REQUESTS:
        waiting = asked.keys() - {answer.token for answer in status.requests}
        if {verb_of(asked[token]) for token in waiting} - _verbs_that_wait(draft):
            draft.wake_in(TICK)


def _verbs_that_wait(draft: Draft) -> set[str]:
    """Thousands of requests may wait, so they are told by their first word and not parsed."""
    full = len(draft.runs_in(RunState.DUE)) >= limits.MAX_WAITING_RUNS
    verbs = {"run", "replay"} if full else set()
    return verbs | {"backfill"} if len(draft.status.backfills) >= limits.MAX_BACKFILLS else verbs


def _ignore_new_value(draft: Draft, answer: Answer, value: str) -> None:
    if value != answer.value and answer.ignored_value is None:
        message = f"The new value of request {answer.token} is ignored: use a new token"
        draft.reports.append(Notice(EventReason.REQUEST_REFUSED, message))
    answer.ignored_value = None if value == answer.value else value


def _answer(draft: Draft, token: str, value: str, *, inherited: bool) -> Answer:
    """Carry out the request or refuse it."""
    answer = Answer(token=token, value=_shown(value), state=RequestState.ACCEPTED, message="")
    copy_requester(requester_of(draft.metadata, token), answer)
    try:
        if inherited:
            raise RefusedError(RefusalReason.INHERITED, _INHERITED)
        request = parse_request(value)
        holds_slots = isinstance(request, Suspend | Skip)
        if holds_slots and draft.spec.only_watches:
            raise RefusedError(RefusalReason.ONLY_WATCHES, ONLY_WATCHES)
        message = _carry_out(draft, request, answer) + _despite(draft, request)
        shared = holds_slots and draft.spec.shares_slots
        answer.message = sentence(f"{message}; {_WHILE_AN_OPERATOR_RUNS}" if shared else message)
    except RefusedError as refusal:
        answer.state, answer.reason = RequestState.REFUSED, refusal.reason
        answer.message = sentence(str(refusal))
    return answer


def _despite(draft: Draft, request: Request) -> str:
    """A freeze holds only the schedule. Whoever starts work by hand should know of it."""
    freezes = (
        draft.snapshot.rules.freezes if isinstance(request, RunNow | Replay | StartBackfill) else ()
    )
    holding = (each for each in freezes if each.covers(draft.now))
    return next((f", in spite of {freeze_in_words(each)}" for each in holding), "")


def _report(draft: Draft, answer: Answer) -> None:
    accepted = answer.state == RequestState.ACCEPTED
    reason = EventReason.REQUEST_ACCEPTED if accepted else EventReason.REQUEST_REFUSED
    message = f"Request {answer.token} was {answer.state.lower()}"
    detail = answer.message
    if asked := who_and_why(answer):
        detail = f"{head(detail, 200)}; {asked}"
    draft.reports.append(Notice(reason, message, answer.run, detail=detail))


def _shown(value: str) -> str:
    return head(value, limits.MAX_REQUEST_VALUE)


def _carry_out(draft: Draft, request: Request, answer: Answer) -> str:
    match request:
        case RunNow():
            return run_requests.run_now(draft, request, answer)
        case RunAt():
            return run_requests.run_at(draft, request, answer)
        case Cancel():
            return run_requests.cancel(draft, request, answer)
        case Replay():
            return run_requests.replay(draft, request, answer)
        case Dismiss():
            return run_requests.dismiss(draft, request, answer)
        case StartBackfill():
            return run_requests.start_backfill(draft, request, answer)
        case CancelBackfill():
            return run_requests.cancel_backfill(draft)
        case Suspend():
            return pause_requests.suspend(draft, request, answer)
        case Resume():
            return pause_requests.resume(draft, request)
        case Skip():
            return pause_requests.skip(draft, answer)
        case CancelSkip():
            return pause_requests.cancel_skip(draft)
    assert_never(request)
