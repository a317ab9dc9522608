"""Decide what becomes of each run whose attempt has ended."""

from datetime import datetime

from ontick.api.reasons import AttemptReason, EventReason, RunReason, RunState
from ontick.api.scalars import format_instant
from ontick.api.status import Attempt, Run
from ontick.core.draft import TICK, Draft
from ontick.core.reports import Notice
from ontick.core.runs.retry import NextStep, delay_after, max_requeues, next_step, requeue_delay
from ontick.core.runs.run_messages import describe_outcome
from ontick.core.runs.runs import cancel_run, end_run


def retry_or_end_runs(draft: Draft) -> None:
    for run in draft.runs_in(RunState.RUNNING, RunState.STOPPING):
        if not run.open_attempt:
            _retry_or_end(draft, run, run.attempts[-1])
    if draft.spec.cancel:
        draft.status.backfills = []
        for run in draft.started_runs + draft.runs_in(RunState.DUE, RunState.DELAYED):
            cancel_run(draft, run, RunReason.CANCELLED)
    for run in draft.runs_in(RunState.RETRYING):
        _review_retry(draft, run)


def _review_retry(draft: Draft, run: Run) -> None:
    """Hold a retry that waits to the current policy, which may have been edited."""
    retry, last = draft.spec.retry, run.attempts[-1]
    if (deadline := _deadline(draft, run)) and draft.reached_or_wake_at(deadline + TICK):
        run.reason = RunReason.MAX_AGE_EXCEEDED
    elif (run.failures or 0) >= retry.max_attempts:
        run.reason = RunReason.ATTEMPTS_EXHAUSTED
    elif run.failures and run.next_attempt_time and not _is_requeued(last):
        latest = draft.now + delay_after(run.failures, retry, seed=last.job)
        run.next_attempt_time = min(run.next_attempt_time, latest)
    if run.reason:
        end_run(draft, run, RunState.FAILED)


def _retry_or_end(draft: Draft, run: Run, attempt: Attempt) -> None:
    step = next_step(attempt.reason) if attempt.reason else NextStep.RETRY
    if step == NextStep.SUCCEED:
        end_run(draft, run, RunState.SUCCEEDED, at=attempt.end_time)
        return
    if step == NextStep.CANCEL:
        run.reason = run.reason or RunReason(str(attempt.reason))
    if run.reason:
        end_run(draft, run, RunState.CANCELLED, at=attempt.end_time)
        return

    next_attempt = _spend_budget(draft, run, attempt)
    if isinstance(next_attempt, RunReason):
        run.reason = next_attempt
        end_run(draft, run, RunState.FAILED, at=attempt.end_time)
        return
    run.state, run.next_attempt_time = RunState.RETRYING, next_attempt
    if not draft.spec.cancel:
        message = (
            f"Attempt {attempt.number} of run {run.id} ended with {describe_outcome(attempt)}; "
            f"the next is due at {format_instant(next_attempt.replace(microsecond=0))}"
        )
        notice = Notice(EventReason.RETRYING, message, run.id, attempt.number, attempt.message)
        draft.reports.append(notice)


def _spend_budget(draft: Draft, run: Run, attempt: Attempt) -> datetime | RunReason:
    """When the next attempt is due, or why there will be none."""
    retry, due = draft.spec.retry, draft.now
    if run.origin.observed:
        return RunReason.JOB_FAILED
    if _is_fatal(draft, attempt):
        return RunReason.FATAL
    if _is_requeued(attempt):
        if (run.requeues or 0) >= max_requeues(retry):
            return RunReason.REQUEUES_EXHAUSTED
        run.requeues = (run.requeues or 0) + 1
        due += requeue_delay(run.requeues, retry, seed=attempt.job)
    else:
        run.failures = (run.failures or 0) + 1
        if run.failures >= retry.max_attempts:
            return RunReason.ATTEMPTS_EXHAUSTED
        due += delay_after(run.failures, retry, seed=attempt.job)
    deadline = _deadline(draft, run)
    return RunReason.MAX_AGE_EXCEEDED if deadline and due > deadline else due


def _is_requeued(attempt: Attempt) -> bool:
    return attempt.reason is not None and next_step(attempt.reason) == NextStep.REQUEUE


def _is_fatal(draft: Draft, attempt: Attempt) -> bool:
    job = draft.last_known_job(attempt)
    exited = attempt.reason in (AttemptReason.ERROR, AttemptReason.OOM_KILLED)
    if exited and attempt.exit_code in (draft.spec.retry.fatal_exit_codes or ()):
        return True
    # The template's own FailJob rule, unless all that it matched was the operator's signal.
    matched = job is not None and job.ending is not None and job.ending.reason == "PodFailurePolicy"
    return matched and (exited or not attempt.stop_time)


def _deadline(draft: Draft, run: Run) -> datetime | None:
    max_age = draft.spec.retry.max_age
    return run.start_time + max_age if run.start_time and max_age else None
