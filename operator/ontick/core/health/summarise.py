"""Say what the task is doing, or why it is not running."""

from datetime import datetime
from typing import NamedTuple

from ontick.api import limits
from ontick.api.reasons import ConditionType, EventReason, Phase, RunState, WaitingReason
from ontick.api.scalars import format_duration, format_instant
from ontick.api.status import Run
from ontick.core.conditions import set_condition
from ontick.core.draft import SECOND, Draft, Wait
from ontick.core.gate import Reach
from ontick.core.health.expiry import deletion_time
from ontick.core.health.waiting import QUEUED, next_update_time
from ontick.core.launch.window import QUIET_WAIT
from ontick.core.policy.rules import freeze_in_words
from ontick.core.reports import Notice
from ontick.core.runs.run_messages import describe_end, describe_outcome
from ontick.core.schedule import one_line
from ontick.core.text import head, plural, sentence

_FINAL_PHASES = {
    RunState.SUCCEEDED: Phase.COMPLETED,
    RunState.FAILED: Phase.FAILED,
    RunState.CANCELLED: Phase.CANCELLED,
}


class _Summary(NamedTuple):
    phase: Phase
    message: str
    reason: WaitingReason | None = None
    run: int | None = None


class _Work(NamedTuple):
    """Something that is due and has not started."""

    name: str
    run: int | None = None


def summarise(draft: Draft) -> None:
    status = draft.status
    if _only_just_paced(draft):
        return
    status.phase, message, status.waiting_reason, status.waiting_run = _summary(draft)
    if draft.startable_slot and (request := _waiting_request(draft)):
        message = f"{head(message, 800)}; {request.name} waits until no slot is due"
    message = _with_plans(draft, message)
    readable = not draft.snapshot.spec_fault
    answered = {answer.token for answer in status.requests}
    status.waiting_requests = len(draft.metadata.requests.keys() - answered) or None
    if readable and (unanswered := status.waiting_requests):
        full = len(status.requests) == limits.MAX_REQUESTS
        until = "answered ones are removed" if full else "earlier ones have started"
        message = f"{head(message, 900)}; {plural(unanswered, 'request')} must wait until {until}"
    slot = draft.next_slot
    status.message = sentence(message)
    if readable:
        status.schedule = sentence(one_line(draft.spec.trigger))
    delayed = None if draft.stall else draft.next_delayed_run
    coming = draft.due_time(slot) if slot else None, delayed.scheduled_time if delayed else None
    status.next_run_time = min(filter(None, coming), default=None)
    status.next_update_time = next_update_time(draft)
    if status.next_update_time:
        draft.wake_at(status.next_update_time)
    starts = (status.last_run_time, *(run.start_time for run in status.runs()))
    status.last_run_time = max(filter(None, starts), default=None)
    status.dead_letter_count = len(status.dead_letters)
    status.observed_generation = draft.metadata.generation
    _set_conditions(draft)
    if readable:
        _copy_annotations(draft)


def _with_plans(draft: Draft, message: str) -> str:
    """Add what will happen beside the schedule."""
    if not draft.stall and (run := draft.next_delayed_run):
        return f"{head(message, 800)}; run {run.id} is delayed until {_time(run.scheduled_time)}"
    if time := deletion_time(draft):
        return f"{head(message, 800)}; the task is deleted at {_time(time)}"
    return message


def _copy_annotations(draft: Draft) -> None:
    """The copy outlives a CronJob that goes missing, so that its owner is told of that."""
    cron_job = draft.snapshot.cron_job.source
    if not draft.spec.cron_job_ref:
        draft.status.cron_job_annotations = None
    elif cron_job and cron_job.spec:
        draft.status.cron_job_annotations = cron_job.about


def _only_just_paced(draft: Draft) -> bool:
    status, demand = draft.status, draft.demand
    return (
        draft.launch_wait is not None
        and draft.launch_wait.reason == WaitingReason.LAUNCH_WINDOW
        and demand is not None
        and status.observed_generation == draft.metadata.generation
        and not draft.reached_or_wake_at(demand.due + QUIET_WAIT)
        and status.phase in (Phase.SCHEDULED, Phase.RETRYING)
        and status == draft.snapshot.task.status
    )


def _set_conditions(draft: Draft) -> None:
    status, stall = draft.status, draft.stall or draft.standing_back
    before = status.condition(ConditionType.STALLED)
    if stall:
        set_condition(draft, ConditionType.READY, False, stall.reason, stall.message)
        set_condition(draft, ConditionType.STALLED, True, stall.reason, stall.message)
        if not before or before.message != sentence(stall.message):
            notice = Notice(EventReason.STALLED, f"Stalled ({stall.reason})", detail=stall.message)
            draft.reports.append(notice)
    else:
        set_condition(draft, ConditionType.READY, True, "Valid", "The task is being scheduled")
        if before:
            status.conditions.remove(before)
    if last_run := status.condition(ConditionType.LAST_RUN_SUCCEEDED):
        last_run.observed_generation = draft.metadata.generation
    else:
        set_condition(draft, ConditionType.LAST_RUN_SUCCEEDED, None, "NoRunYet", "No run has ended")


def _summary(draft: Draft) -> _Summary:
    if stall := draft.stall or draft.standing_back:
        return _Summary(Phase.STALLED, stall.message, WaitingReason.STALLED)
    return _of_work(draft) or _between_runs(draft)


def _of_work(draft: Draft) -> _Summary | None:
    """The summary of a task that has a run under way, or one that is due."""
    due = _due_slot(draft) or _waiting_request(draft)
    wait = draft.cron_job_wait or draft.launch_wait or QUEUED
    if runs := draft.runs_in(RunState.RUNNING, RunState.STOPPING):
        held_up = (run for run in runs if run.id in draft.attempt_waits)
        summary = _of_open_attempt(draft, next(held_up, runs[-1]))
        if not due:
            return summary
        message = f"{head(summary.message, 800)}; {due.name} waits for {wait.text}"
        if summary.reason:
            return summary._replace(message=message)
        return _Summary(Phase.RUNNING, message, wait.reason, due.run)
    for run in draft.runs_in(RunState.RETRYING):
        last, time = run.attempts[-1], run.next_attempt_time or draft.now
        reason, when = wait.reason, f"waits for {wait.text}"
        if time > draft.now:
            reason, when = WaitingReason.RETRY_DELAY, f"is due at {_time(time)}"
        ended = f"Attempt {last.number} of run {run.id} ended with {describe_outcome(last)}"
        return _Summary(Phase.RETRYING, f"{ended}; the next {when}", reason, run.id)
    if due:
        message = f"{due.name[0].upper()}{due.name[1:]} waits for {wait.text}"
        return _Summary(Phase.DUE, message, wait.reason, due.run)
    return None


def _between_runs(draft: Draft) -> _Summary:
    slot, hold, upstream = draft.next_slot, draft.hold, draft.source.upstream
    if hold and (hold.reach == Reach.SCHEDULE or slot or upstream):
        return _Summary(hold.phase, hold.message, hold.reason)
    if not slot and upstream:
        message = f"The next run follows the next success of {upstream}"
        return _Summary(Phase.SCHEDULED, message, WaitingReason.AFTER_TASK)
    if not slot:
        phase, message = _without_slots(draft)
        return _Summary(Phase.SCHEDULED if draft.next_delayed_run else phase, message)
    due, freezes = draft.due_time(slot), draft.status.freezes or ()
    message = f"The next {'slot' if draft.next_delayed_run else 'run'} is at {_time(due)}"
    if freeze := next((each for each in freezes if each.covers(due)), None):
        message = f"The next slot, at {_time(due)}, falls in {freeze_in_words(freeze)}"
    elif draft.status.skip:
        message += ", but will be skipped on request"
    elif staged := draft.staged_run:
        message += ", but is cancelled" if staged.reason else "; its Job is staged"
    return _Summary(Phase.SCHEDULED, message)


def _due_slot(draft: Draft) -> _Work | None:
    slot = draft.startable_slot or draft.overdue_slot
    return _Work(f"the slot of {_time(slot)}") if slot else None


def _waiting_request(draft: Draft) -> _Work | None:
    for run in draft.runs_in(RunState.DUE):
        return _Work(f"run {run.id}", run.id)
    for backfill in draft.status.backfills:
        return _Work(f"the backfill of {_time(backfill.next)}")
    return None


def _of_open_attempt(draft: Draft, run: Run) -> _Summary:
    attempt, wait = run.attempts[-1], draft.attempt_waits.get(run.id)
    subject = f"Attempt {attempt.number} of run {run.id}"
    if run.state == RunState.STOPPING:
        wait = wait or Wait(WaitingReason.POD_STOPPING, "waits for its pods to end")
        subject += f" is stopping ({attempt.reason}) and"
    if wait:
        return _Summary(Phase.RUNNING, f"{subject} {wait.text}", wait.reason, run.id)
    message = f"{subject} is running as Job {attempt.job}"
    if draft.awaits_run_end:
        message += f"; the next starts {format_duration(draft.source.value)} after it"
    return _Summary(Phase.RUNNING, message)


def _without_slots(draft: Draft) -> tuple[Phase, str]:
    status, schedule = draft.status, draft.schedule
    if not schedule or not draft.spec.trigger:
        return Phase.IDLE, "There is no trigger, so the task runs only on request"
    last = draft.only_slot or status.last_schedule_time
    own_slot = last and (draft.source.follows_own_runs or schedule.span(last - SECOND, last))
    if own_slot and status.last_skipped and status.last_skipped.scheduled_time == last:
        return Phase.MISSED, f"{status.last_skipped.message}; no slot is left"
    if not own_slot or not status.last_result:
        return Phase.IDLE, "The trigger has no future slot, so the task runs only on request"
    for run in status.runs():
        if run.scheduled_time == last and not (run.request or run.partial):
            return _FINAL_PHASES[run.state], f"{describe_end(run)}; no slot is left"
    return _FINAL_PHASES[status.last_result], "No slot is left"


def _time(instant: datetime) -> str:
    return format_instant(instant.replace(microsecond=0))
