"""Report a task that has not succeeded for too long, or whose run takes too long."""

from ontick.api.reasons import ConditionType, EventReason, ExpectationReason
from ontick.api.scalars import format_duration
from ontick.api.spec import Expect
from ontick.core.conditions import set_condition
from ontick.core.draft import Draft
from ontick.core.reports import Notice
from ontick.core.runs.runs import without_success_since


def check_expectations(draft: Draft) -> None:
    status, expect = draft.status, draft.spec.expect
    before = status.condition(ConditionType.MEETS_EXPECTATIONS)
    _leave_out_suspensions(draft)
    if expect is None:
        if before:
            status.conditions.remove(before)
        return

    found = {
        ExpectationReason.NO_RECENT_SUCCESS: _no_recent_success(draft, expect),
        ExpectationReason.RUN_TOO_LONG: _run_too_long(draft, expect),
    }
    missed = {reason: text for reason, text in found.items() if text}
    reason = next(iter(missed), ExpectationReason.AS_EXPECTED)
    message = ". ".join(missed.values()) or "The task meets spec.expect"
    set_condition(draft, ConditionType.MEETS_EXPECTATIONS, not missed, reason, message)
    if missed and not (before and before.message == message):
        draft.reports.append(Notice(EventReason.EXPECTATION_MISSED, f"{reason}: {message}"))


def _leave_out_suspensions(draft: Draft) -> None:
    """Stop the clock of successWithin while the task is not meant to run."""
    status, expect = draft.status, draft.spec.expect
    if expect and expect.success_within and (draft.paused or draft.standing_back):
        status.success_clock_stopped_at = status.success_clock_stopped_at or draft.now
    elif stopped_at := status.success_clock_stopped_at:
        since = without_success_since(draft)
        status.success_clock_start = since + (draft.now - max(stopped_at, since))
        status.success_clock_stopped_at = None


def _no_recent_success(draft: Draft, expect: Expect) -> str | None:
    limit = expect.success_within
    if not limit or draft.status.success_clock_stopped_at:
        return None
    if not draft.reached_or_wake_at(without_success_since(draft) + limit):
        return None
    return f"No run has succeeded within {format_duration(limit)} (expect.successWithin)"


def _run_too_long(draft: Draft, expect: Expect) -> str | None:
    runs = [(run.start_time, run.id) for run in draft.started_runs if run.start_time]
    if not (runs and (limit := expect.finish_within)):
        return None
    start, run = min(runs)
    if not draft.reached_or_wake_at(start + limit):
        return None
    return f"Run {run} has taken more than {format_duration(limit)} (expect.finishWithin)"
