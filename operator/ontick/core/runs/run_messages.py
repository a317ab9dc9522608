"""What is said about a run that has ended."""

from ontick.api.reasons import (
    ConditionType,
    EventReason,
    RunReason,
    RunState,
)
from ontick.api.status import Attempt, Run
from ontick.core.conditions import set_condition
from ontick.core.draft import Draft
from ontick.core.reports import Notice, RunEnded
from ontick.core.text import plural

_WHY_IT_ENDED = {
    RunReason.ATTEMPTS_EXHAUSTED: "retry.maxAttempts is used up",
    RunReason.REQUEUES_EXHAUSTED: "retry.maxRequeues is used up",
    RunReason.MAX_AGE_EXCEEDED: "retry.maxAge allows no further attempt",
    RunReason.FATAL: "that failure is fatal",
    RunReason.JOB_FAILED: "it is the CronJob's Job, which ontick does not retry",
    RunReason.CANCELLED: "a user cancelled it",
    RunReason.REPLACED: "a newer slot replaced it",
    RunReason.HANDED_BACK: "its CronJob changed before the slot was handed over",
    RunReason.JOB_DELETED: "its Job was deleted",
}


def report_end(draft: Draft, run: Run, *, recovered: bool) -> None:
    succeeded, last = run.state == RunState.SUCCEEDED, next(reversed(run.attempts), None)
    message = describe_end(run)
    if not (succeeded and draft.status.consecutive_failures):  # A partial run ends no failure.
        set_condition(draft, ConditionType.LAST_RUN_SUCCEEDED, succeeded, run.state, message)
    duration = run.end_time - run.start_time if run.end_time and run.start_time else None
    number = last.number if last else None
    draft.reports.append(RunEnded(run.id, number, run.state, duration))

    if run.state == RunState.FAILED:
        detail = last.message if last else None
        draft.reports.append(Notice(EventReason.DEAD_LETTER, message, run.id, number, detail))
    elif run.state == RunState.CANCELLED:
        draft.reports.append(Notice(EventReason.CANCELLED, message, run.id, number))
    elif recovered:  # A routine success is no news, and an Event is one more write for each run.
        draft.reports.append(Notice(EventReason.RECOVERED, message, run.id, number))


def describe_end(run: Run) -> str:
    if run.reason is None:
        return f"Run {run.id} succeeded"
    if run.state == RunState.CANCELLED:
        return f"Run {run.id} was cancelled: {_WHY_IT_ENDED[run.reason]}"
    last = run.attempts[-1]
    how = f"after {plural(last.number, 'attempt')} with {describe_outcome(last)}"
    return f"Run {run.id} failed {how}: {_WHY_IT_ENDED[run.reason]}"


def describe_outcome(attempt: Attempt) -> str:
    return f"{attempt.reason}" + (f" (exit code {attempt.exit_code})" if attempt.exit_code else "")
