"""Carrying out the requests that start or end runs.

Each function returns what follows from its request, or raises RefusedError and changes nothing.
"""

from collections.abc import Mapping
from datetime import datetime

from ontick.api.limits import MAX_DELAYED_RUNS
from ontick.api.reasons import ProblemType, RefusalReason, RunOrigin, RunReason, RunState
from ontick.api.scalars import format_instant
from ontick.api.status import Answer, Backfill, Run
from ontick.core.draft import Draft
from ontick.core.requests.request_syntax import (
    Cancel,
    Dismiss,
    RefusedError,
    Replay,
    RunAt,
    RunNow,
    StartBackfill,
    accepted_values,
    backfill_slots,
    delayed_start,
)
from ontick.core.runs.requesters import copy_requester
from ontick.core.runs.runs import add_run, cancel_run
from ontick.core.schedule.trigger import save_trigger
from ontick.core.text import plural


def run_now(draft: Draft, request: RunNow, answer: Answer) -> str:
    run = _add_requested(draft, draft.now.replace(microsecond=0), request.values, answer)
    return f"run {run.id} starts as soon as it may"


def run_at(draft: Draft, request: RunAt, answer: Answer) -> str:
    time = delayed_start(request.time, draft.zone, draft.now)
    if len(draft.runs_in(RunState.DELAYED, RunState.DUE)) >= MAX_DELAYED_RUNS:
        cause = f"{MAX_DELAYED_RUNS} runs wait already; cancel some, or make a task for each run"
        raise RefusedError(RefusalReason.TOO_MANY_RUNS, cause)
    run = _add_requested(draft, time, request.values, answer)
    run.state = RunState.DELAYED
    return f"run {run.id} is due at {format_instant(time)}"


def _add_requested(draft: Draft, time: datetime, given: Mapping[str, str], answer: Answer) -> Run:
    _refuse_if_cancelled(draft)
    values = accepted_values(draft.spec, given)
    run = add_run(draft, time, RunOrigin.REQUEST)
    run.request, run.parameters, answer.run = answer.token, values, run.id
    copy_requester(answer, run)
    return run


def cancel(draft: Draft, request: Cancel, answer: Answer) -> str:
    run = _find(draft, request.run, draft.status.active, "active")
    cancel_run(draft, run, RunReason.CANCELLED, answer.requested_by)
    answer.run = run.id
    return f"run {run.id} is being cancelled"


def replay(draft: Draft, request: Replay, answer: Answer) -> str:
    _refuse_if_cancelled(draft)
    run = _take_dead_letter(draft, request.run)
    draft.status.active.append(run)
    run.state, run.origin, answer.run = RunState.DUE, RunOrigin.REPLAY, run.id
    run.reason = run.failures = run.requeues = run.start_time = run.end_time = None
    run.next_attempt_time = draft.now
    copy_requester(answer, run)
    return f"run {run.id} starts again as soon as it may"


def dismiss(draft: Draft, request: Dismiss, answer: Answer) -> str:
    if request.run is None:
        return _dismiss_problems(draft)
    answer.run = _take_dead_letter(draft, request.run).id
    if not _lists_a_failure(draft):
        draft.status.consecutive_failures = None
    return f"run {answer.run} is dismissed"


def _lists_a_failure(draft: Draft) -> bool:
    replays = [run for run in draft.status.active if run.origin == RunOrigin.REPLAY]
    return any(not run.partial for run in draft.status.dead_letters + replays)


def _dismiss_problems(draft: Draft) -> str:
    """End the problems that have no dead letter to dismiss."""
    status, ended = draft.status, []
    if status.problem(ProblemType.FAILING) and not _lists_a_failure(draft):
        status.consecutive_failures = None
        ended.append(ProblemType.FAILING)
    if status.problem(ProblemType.MISSING_SLOTS) and status.last_skipped:
        status.last_skipped.dismissed = True
        ended.append(ProblemType.MISSING_SLOTS)
    if status.problem(ProblemType.BYPASSED):
        ended.append(ProblemType.BYPASSED)
    if not ended:
        cure = "no slot is missing; for a dead letter, write dismiss <run id>"
        raise RefusedError(RefusalReason.NOTHING_TO_DISMISS, cure)
    status.problems = [each for each in status.problems or () if each.type not in ended]
    return f"dismissed {' and '.join(ended)}"


def start_backfill(draft: Draft, request: StartBackfill, answer: Answer) -> str:
    _refuse_if_cancelled(draft)
    values = accepted_values(draft.spec, request.values)
    slots = backfill_slots(request, draft.spec.trigger, draft.whole_schedule, draft.now)
    backfill = Backfill(token=answer.token, next=slots.first, to=slots.last, parameters=values)
    backfill.trigger = _pinned_trigger(draft, slots.first)
    copy_requester(answer, backfill)
    draft.status.backfills.append(backfill)
    span = f"from {format_instant(slots.first)} to {format_instant(slots.last)}"
    return f"{plural(slots.size, 'slot')} {span} will run, oldest first"


def _pinned_trigger(draft: Draft, first: datetime) -> str | None:
    """The trigger to keep with a backfill, unless observedTrigger is sure to give its slots.

    A CronJob's `@every` counts from the last hand-over, and its edits may be noted only later.
    """
    trigger = draft.spec.trigger
    if not (trigger and draft.spec.cron_job_ref):
        return None
    if trigger.every and draft.follows_schedule:
        anchor = trigger.not_before or format_instant(first)
        trigger = trigger.model_copy(update={"initial_delay": None, "not_before": anchor})
    saved = save_trigger(trigger)
    return None if saved == draft.status.observed_trigger else saved


def cancel_backfill(draft: Draft) -> str:
    if not draft.status.backfills:
        raise RefusedError(RefusalReason.NO_SLOTS, "no backfill has slots left")
    draft.status.backfills = []
    return "no further slot is backfilled; runs that have started continue"


def _refuse_if_cancelled(draft: Draft) -> None:
    if draft.spec.cancel:
        raise RefusedError(
            RefusalReason.TASK_CANCELLED,
            "spec.cancel is set, so nothing may start; unset it and ask again",
        )


def _take_dead_letter(draft: Draft, run_id: int) -> Run:
    run = _find(draft, run_id, draft.status.dead_letters, "a dead letter")
    draft.status.dead_letters.remove(run)
    return run


def _find(draft: Draft, run_id: int, runs: list[Run], wanted: str) -> Run:
    for run in draft.status.runs():
        if run.id == run_id:
            if run not in runs:
                raise RefusedError(
                    RefusalReason.WRONG_RUN_STATE, f"run {run_id} is {run.state}, not {wanted}"
                )
            return run
    raise RefusedError(RefusalReason.UNKNOWN_RUN, f"the status lists no run {run_id}")
