"""Say what is wrong with the task. This is the only place that judges it.

Each check gets the problem of its type that is open, if one is. It returns the problem as it is
now, or None. A check changes nothing, but may ask for a wake-up.
"""

from collections.abc import Callable
from datetime import timedelta

from ontick.api.reasons import (
    ConditionType,
    EventReason,
    ProblemType,
    RunOrigin,
    RunState,
    SkipReason,
    StallReason,
)
from ontick.api.status import Problem, Run
from ontick.core.draft import Draft
from ontick.core.health import expectations, waiting
from ontick.core.health.cause import Cause
from ontick.core.reports import Notice, SlotClaimed, SlotsSkipped
from ontick.core.runs.run_messages import describe_end
from ontick.core.runs.runs import failures_allowed, failures_in_a_row
from ontick.core.text import sentence

# In a hand-over, the task is created first and the CronJob is suspended a moment later.
_HAND_OVER = timedelta(minutes=1)


def list_problems(draft: Draft) -> None:
    problems = []
    for kind, check in _CHECKS.items():
        before = draft.status.problem(kind)
        if draft.snapshot.spec_fault and kind != ProblemType.STALLED:
            cause = Cause.of(before)  # Nothing can be judged without the spec.
        else:
            cause = check(draft, before)
        if cause:
            since = before.since if before else min(cause.since, draft.now).replace(microsecond=0)
            problems.append(
                Problem(
                    type=kind,
                    reason=cause.reason,
                    since=since,
                    run=cause.run,
                    message=sentence(cause.message),
                )
            )
    draft.status.problems = problems or None


def _stalled(draft: Draft, before: Problem | None) -> Cause | None:
    if not (stall := draft.stall or draft.standing_back):
        return None
    condition = draft.status.condition(ConditionType.STALLED)
    since = condition.last_transition_time if condition else draft.now.replace(microsecond=0)
    handing_over = stall.reason == StallReason.CRON_JOB_ACTIVE and not before
    if handing_over and not draft.reached_or_wake_at(since + _HAND_OVER):
        return None
    return Cause(stall.reason, stall.message, since)


def _failing(draft: Draft, before: Problem | None) -> Cause | None:
    count, allowed = failures_in_a_row(draft.status), failures_allowed(draft)
    if count <= allowed:
        return None
    failed = _failed_runs(draft)
    if before and not (failed and _ended_now(draft, failed[0])):
        return Cause.of(before)
    if not failed:
        return _failing_with_no_dead_letter(draft)
    last, first = failed[0], failed[: count - allowed][-1]
    message = describe_end(last) + (f"; {count} runs in a row have failed" if count > 1 else "")
    reason = last.attempts[-1].reason or RunState.FAILED
    return Cause(reason, message, first.end_time or draft.now, last.id)


def _failed_runs(draft: Draft) -> list[Run]:
    """Those that did all the work, newest first. deadLetterLimit may just have dropped some."""
    runs = {run.id: run for run in (*reversed(draft.ended), *draft.status.dead_letters)}
    return [run for run in runs.values() if run.state == RunState.FAILED and not run.partial]


def _ended_now(draft: Draft, run: Run) -> bool:
    return any(run is each for each in draft.ended)


def _failing_with_no_dead_letter(draft: Draft) -> Cause | None:
    """Version 0.2 kept its count after a dismissal, so the count alone does not open a problem."""
    status = draft.status
    replayed = any(run.origin == RunOrigin.REPLAY and not run.partial for run in status.active)
    condition = status.condition(ConditionType.LAST_RUN_SUCCEEDED)
    if not (condition and (replayed or draft.spec.dead_letter_limit == 0)):
        return None
    return Cause(RunState.FAILED, condition.message, condition.last_transition_time)


def _missing_slots(draft: Draft, before: Problem | None) -> Cause | None:
    started = [run.scheduled_time for run in draft.observed if run.origin == RunOrigin.CRON_JOB]
    if _claims_slot(draft) or draft.status.last_schedule_time in started:
        return None
    if cause := _missed_now(draft) or Cause.of(before):
        return cause
    last = draft.status.last_skipped
    if not last or last.dismissed or last.scheduled_time != draft.status.last_schedule_time:
        return None
    message = last.message or "A slot was missed"
    return Cause(last.reason, message, last.scheduled_time) if _is_loss(last.reason) else None


def _claims_slot(draft: Draft) -> bool:
    return any(isinstance(report, SlotClaimed) for report in draft.reports)


def _bypassed(draft: Draft, before: Problem | None) -> Cause | None:
    if _claims_slot(draft) or not draft.spec.shares_slots:
        return None
    for report in reversed(draft.reports):
        if isinstance(report, Notice) and report.reason == EventReason.BYPASSED:
            return Cause(RunOrigin.CRON_JOB, report.message, draft.now, report.run)
    return Cause.of(before)


def _is_loss(reason: SkipReason) -> bool:
    """A slot that comes out of order has been overtaken by a later one already."""
    return not reason.deliberate and reason != SkipReason.OUT_OF_ORDER


def _missed_now(draft: Draft) -> Cause | None:
    reports = draft.reports
    reasons = [r.reason for r in reports if isinstance(r, SlotsSkipped) and _is_loss(r.reason)]
    if not reasons:
        return None
    *_, message = (
        r.message for r in reports if isinstance(r, Notice) and r.reason == EventReason.MISSED
    )
    # If the task was not waiting, no operator ran. What is in its way now is then not the cause.
    if draft.snapshot.task.status.waiting_reason and (wait := waiting.obstacle(draft)):
        message += f"; the task waits for {wait.text}"
    return Cause(reasons[-1], message, draft.now)


_CHECKS: dict[ProblemType, Callable[[Draft, Problem | None], Cause | None]] = {
    ProblemType.STALLED: _stalled,
    ProblemType.CANNOT_START: waiting.cannot_start,
    ProblemType.FAILING: _failing,
    ProblemType.MISSING_SLOTS: _missing_slots,
    ProblemType.BYPASSED: _bypassed,
    ProblemType.LATE: waiting.late,
    ProblemType.NO_RECENT_SUCCESS: expectations.no_recent_success,
    ProblemType.RUN_TOO_LONG: expectations.run_too_long,
}
