"""A task that has not succeeded for too long, or whose run takes too long."""

from datetime import timedelta

from ontick.api.reasons import ConditionType, EventReason, ExpectationReason, ProblemType
from ontick.api.scalars import format_duration
from ontick.api.status import Problem
from ontick.core.conditions import set_condition
from ontick.core.draft import Draft
from ontick.core.health.cause import Cause
from ontick.core.reports import Notice
from ontick.core.runs.runs import without_success_since
from ontick.core.schedule.clock import Clock

_TYPES = (ProblemType.NO_RECENT_SUCCESS, ProblemType.RUN_TOO_LONG)


def stop_clock_in_pauses(draft: Draft) -> None:
    """Stop the clock of successWithin while the task is not meant to run."""
    status, expect = draft.status, draft.spec.expect
    paused = draft.paused or draft.freeze or draft.standing_back or draft.cron_job_suspended
    if expect and expect.success_within and paused:
        status.success_clock_stopped_at = status.success_clock_stopped_at or draft.now
    elif stopped_at := status.success_clock_stopped_at:
        clock, since = Clock(draft.whole_schedule), without_success_since(draft)
        counted = clock.between(since, stopped_at)
        status.success_clock_start = clock.before(draft.now, counted, not_before=since)
        status.success_clock_stopped_at = None


def no_recent_success(draft: Draft, _: Problem | None) -> Cause | None:
    limit = draft.spec.expect and draft.spec.expect.success_within
    if not limit or draft.status.success_clock_stopped_at:
        return None
    since = without_success_since(draft)
    if not draft.reached_or_wake_at(since + limit):
        return None
    clock = Clock(draft.whole_schedule)
    left = limit - clock.between(since, draft.now)
    if left > timedelta(0):
        if resumes := clock.runs_from(draft.now):
            draft.wake_at(resumes + left)
        return None
    message = f"No run has succeeded within {format_duration(limit)} (expect.successWithin)"
    return Cause(ExpectationReason.NO_RECENT_SUCCESS, message, draft.now + left)


def run_too_long(draft: Draft, _: Problem | None) -> Cause | None:
    """A pause does not stop a run, so it does not stop this clock."""
    limit = draft.spec.expect and draft.spec.expect.finish_within
    runs = [(run.start_time, run.id) for run in draft.started_runs if run.start_time]
    if not (runs and limit):
        return None
    start, run = min(runs)
    if not draft.reached_or_wake_at(start + limit):
        return None
    message = f"Run {run} has taken more than {format_duration(limit)} (expect.finishWithin)"
    return Cause(ExpectationReason.RUN_TOO_LONG, message, start + limit, run)


def report_expectations(draft: Draft) -> None:
    """Repeat those two problems as the condition MeetsExpectations, and as an Event."""
    status, expect = draft.status, draft.spec.expect
    before = status.condition(ConditionType.MEETS_EXPECTATIONS)
    if not (expect and (expect.success_within or expect.finish_within)):
        if before:
            status.conditions.remove(before)
        return
    missed = [problem for problem in status.problems or () if problem.type in _TYPES]
    reason = missed[0].reason if missed else ExpectationReason.AS_EXPECTED
    message = ". ".join(problem.message for problem in missed) or "The task meets spec.expect"
    set_condition(draft, ConditionType.MEETS_EXPECTATIONS, not missed, reason, message)
    if missed and not (before and before.message == message):
        draft.reports.append(Notice(EventReason.EXPECTATION_MISSED, f"{reason}: {message}"))
