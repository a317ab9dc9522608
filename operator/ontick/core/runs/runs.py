"""The moves in a run's life, shared by the steps that make them."""

from datetime import datetime

from ontick.api import limits
from ontick.api.advances import Advance, Advances
from ontick.api.names import job_name
from ontick.api.reasons import (
    AttemptReason,
    RunOrigin,
    RunReason,
    RunState,
    WaitingReason,
)
from ontick.api.status import Attempt, Run, TaskStatus
from ontick.core.draft import SECOND, Draft
from ontick.core.runs.run_messages import report_end
from ontick.core.text import tail
from ontick.core.workload.outcome import Verdict


def add_run(draft: Draft, slot: datetime, origin: RunOrigin) -> Run:
    status = draft.status
    status.last_run_id = (status.last_run_id or 0) + 1
    run = Run(id=status.last_run_id, scheduled_time=slot, state=RunState.DUE, origin=origin)
    status.active.append(run)
    return run


def add_attempt(draft: Draft, run: Run, name: str | None = None) -> Attempt:
    number = run.attempts[-1].number + 1 if run.attempts else 1
    name = name or job_name(draft.metadata.name, draft.metadata.uid, run.id, number)
    run.attempts.append(Attempt(number=number, job=name))
    return run.attempts[-1]


def record_verdict(attempt: Attempt, verdict: Verdict) -> None:
    attempt.reason = verdict.reason
    attempt.exit_code = verdict.exit_code
    attempt.message = tail(verdict.message.strip()) or None


def stop_attempt(draft: Draft, run: Run, attempt: Attempt, verdict: Verdict) -> None:
    """Record a stop. Its verdict stands, whatever the pods then exit with."""
    record_verdict(attempt, verdict)
    attempt.stop_time = draft.now
    run.state = RunState.STOPPING
    wait = draft.attempt_waits.get(run.id)
    if wait and wait.reason != WaitingReason.NODE_SILENT:  # A silent node holds up the stop too.
        del draft.attempt_waits[run.id]


def cancel_run(draft: Draft, run: Run, reason: RunReason, by: str | None = None) -> None:
    """Mark the run, so that no outcome of its attempt can lead to another."""
    if not run.reason:
        run.reason, run.cancelled_by = reason, by
    attempt = run.open_attempt
    if run.state == RunState.STAGED:
        run.attempts = []  # Its Job goes now, and the run ends when its slot comes.
    elif attempt is None:
        end_run(draft, run, RunState.CANCELLED)
    elif not attempt.stop_time:
        stop_attempt(draft, run, attempt, Verdict(AttemptReason(reason)))


def end_run(draft: Draft, run: Run, result: RunState, *, at: datetime | None = None) -> None:
    """End a run. `at` is a time from Kubernetes, which rounds down to the second."""
    status = draft.status
    run.state, run.next_attempt_time = result, None
    run.end_time = min(draft.now, at + SECOND) if at else draft.now
    failed_runs = failures_in_a_row(status)
    retried = bool(run.failures or run.origin == RunOrigin.REPLAY)
    recovered = retried and not failed_runs if run.partial else retried or bool(failed_runs)
    status.active.remove(run)
    draft.ended.append(run)
    status.last_result = result
    if run.start_time:
        status.last_run_seconds = max((run.end_time - run.start_time).total_seconds(), 0)
    if run.origin == RunOrigin.SCHEDULE:
        status.last_scheduled_run_end_time = run.end_time

    if result == RunState.SUCCEEDED:
        run.reason = run.cancelled_by = None
        status.counts.succeeded += 1
        status.history.insert(0, run)
        if not run.partial:
            failed_runs, status.success_clock_start = 0, None
            status.last_successful_time = run.end_time
        # A CronJob's Job may have ended before the task existed.
        if not (run.request or run.partial or run.end_time < draft.metadata.creation_timestamp):
            _advance(draft, Advance(slot=run.scheduled_time, time=run.end_time))
    elif result == RunState.CANCELLED:
        status.counts.cancelled += 1
        status.history.insert(0, run)
    else:
        status.counts.failed += 1
        status.dead_letters.insert(0, run)
        failed_runs += not run.partial
    status.consecutive_failures = failed_runs or None
    report_end(draft, run, recovered=recovered)


def failures_in_a_row(status: TaskStatus) -> int:
    """A status from version 0.1 has no count, so its newest dead letter stands for one."""
    if status.consecutive_failures or status.last_result != RunState.FAILED:
        return status.consecutive_failures or 0
    ends = [run.end_time for run in status.dead_letters[:1] if run.end_time and not run.partial]
    return sum(not status.last_successful_time or end > status.last_successful_time for end in ends)


def failures_allowed(draft: Draft) -> int:
    """How many runs in a row may fail before the task is failing."""
    return ((draft.spec.expect and draft.spec.expect.failures_in_a_row) or 1) - 1


def without_success_since(draft: Draft) -> datetime:
    """What expect.successWithin counts from."""
    status, created = draft.status, draft.metadata.creation_timestamp
    return status.success_clock_start or status.last_successful_time or created


def _advance(draft: Draft, success: Advance) -> None:
    """Move `lastSuccessfulSlot` forward, and list that for the tasks that follow this one."""
    status, seen = draft.status, draft.snapshot.advances_seen
    if status.last_successful_slot and success.slot <= status.last_successful_slot:
        return
    status.last_successful_slot = success.slot
    advances = status.advances = status.advances or Advances()
    if advances.recent:  # Followers take slots in order, so a later one is never due sooner.
        success.time = max(success.time, advances.recent[-1].time)
    advances.count += 1
    unseen = 0 if seen is None else advances.count - seen
    kept = min(max(unseen, limits.MAX_RECENT_ADVANCES), limits.MAX_WAITING_ADVANCES)
    advances.recent = [*advances.recent, success][-kept:]
