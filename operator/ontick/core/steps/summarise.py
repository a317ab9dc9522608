"""Say what the task is doing, or why it is not running."""

from datetime import datetime, timedelta

from ontick.api import limits
from ontick.api.reasons import ConditionType, EventReason, Phase, RunState
from ontick.api.scalars import format_duration, format_instant
from ontick.api.status import Run
from ontick.core.draft import PACING, SECOND, Draft
from ontick.core.reports import Notice
from ontick.core.rules.concurrency import holding_run
from ontick.core.rules.conditions import set_condition
from ontick.core.rules.one_shot import only_slot
from ontick.core.rules.run_messages import describe_end, describe_outcome
from ontick.core.schedule import one_line
from ontick.core.text import head, plural, sentence

# In a crowd, telling every task that it waits would delay the launches that they wait for.
_QUIET_WAIT = timedelta(seconds=2)
_FINAL_PHASES = {
    RunState.SUCCEEDED: Phase.COMPLETED,
    RunState.FAILED: Phase.FAILED,
    RunState.CANCELLED: Phase.CANCELLED,
}


def summarise(draft: Draft) -> None:
    status = draft.status
    if _only_just_paced(draft):
        return
    phase, message = _phase(draft)
    if _due_slot(draft) and (request := _waiting_request(draft)):
        message = f"{head(message, 800)}; {request} waits until no slot is due"
    if unanswered := len(draft.metadata.requests) - len(status.requests):
        full = len(status.requests) == limits.MAX_REQUESTS
        until = "answered ones are removed" if full else "earlier ones have started"
        message = f"{head(message, 900)}; {plural(unanswered, 'request')} must wait until {until}"
    slot = draft.next_slot
    status.phase, status.message = phase, sentence(message)
    status.schedule = sentence(one_line(draft.spec.trigger))
    status.next_run_time = slot + draft.jitter if slot else None
    status.observed_generation = draft.metadata.generation
    _set_conditions(draft)


def _only_just_paced(draft: Draft) -> bool:
    status, demand = draft.status, draft.demand
    return (
        draft.obstacle == PACING
        and demand is not None
        and status.observed_generation == draft.metadata.generation
        and not draft.reached(demand.due + _QUIET_WAIT)
        and status.phase in (Phase.SCHEDULED, Phase.RETRYING)
        and status == draft.snapshot.task.status
    )


def _set_conditions(draft: Draft) -> None:
    status, stall = draft.status, draft.stall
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


def _phase(draft: Draft) -> tuple[Phase, str]:
    if draft.stall:
        return Phase.STALLED, draft.stall.message
    waiting, held_by = _due_slot(draft) or _waiting_request(draft), holding_run(draft)
    obstacle = draft.obstacle or "its turn"

    if runs := draft.runs_in(RunState.RUNNING, RunState.STOPPING):
        run = next((run for run in runs if run.id in draft.remarks), runs[-1])
        message = head(_describe_open(draft, run), 800)
        return Phase.RUNNING, message + (f"; {waiting} waits for {obstacle}" if waiting else "")
    for run in draft.runs_in(RunState.RETRYING):
        last, due = run.attempts[-1], run.next_attempt_time or draft.now
        when = f"waits for {obstacle}" if due <= draft.now else f"is due at {_time(due)}"
        return Phase.RETRYING, (
            f"Attempt {last.number} of run {run.id} ended with {describe_outcome(last)}; "
            f"the next {when}"
        )
    if waiting:
        return Phase.DUE, f"{waiting[0].upper()}{waiting[1:]} waits for {obstacle}"
    if draft.spec.cancel:
        return Phase.CANCELLED, "Nothing runs while spec.cancel is set"
    if draft.spec.suspend:
        return Phase.SUSPENDED, "No scheduled run starts while spec.suspend is set"
    if not (slot := draft.next_slot):
        return _without_slots(draft)
    if held_by:
        return Phase.HELD, (
            f"Run {held_by.id} is a dead letter and onFailure is Hold; "
            "replay or dismiss it to carry on"
        )
    message = f"The next run is at {_time(slot + draft.jitter)}"
    if staged := draft.staged_run:
        message += ", but is cancelled" if staged.reason else "; its Job is staged"
    return Phase.SCHEDULED, message


def _due_slot(draft: Draft) -> str | None:
    slot = draft.due_slot
    return f"the slot of {_time(slot)}" if slot and not holding_run(draft) else None


def _waiting_request(draft: Draft) -> str | None:
    for run in draft.runs_in(RunState.DUE):
        return f"run {run.id}"
    for backfill in draft.status.backfills:
        return f"the backfill of {_time(backfill.next)}"
    return None


def _describe_open(draft: Draft, run: Run) -> str:
    attempt = run.attempts[-1]
    subject = f"Attempt {attempt.number} of run {run.id}"
    if run.state == RunState.STOPPING:
        remark = draft.remarks.get(run.id, "waits for its pods to end")
        return f"{subject} is stopping ({attempt.reason}) and {remark}"
    if run.id in draft.remarks:
        return f"{subject} {draft.remarks[run.id]}"
    message = f"{subject} is running as Job {attempt.job}"
    if draft.awaits_run_end and draft.spec.trigger and draft.spec.trigger.after_each_run:
        message += (
            f"; the next starts {format_duration(draft.spec.trigger.after_each_run)} after it"
        )
    return message


def _without_slots(draft: Draft) -> tuple[Phase, str]:
    status, schedule = draft.status, draft.schedule
    if not schedule or not draft.spec.trigger:
        return Phase.IDLE, "There is no trigger, so the task runs only on request"
    last = only_slot(draft) or status.last_schedule_time
    own_slot = last and (draft.spec.trigger.after_each_run or schedule.span(last - SECOND, last))
    if own_slot and status.last_skipped and status.last_skipped.scheduled_time == last:
        return Phase.MISSED, f"{status.last_skipped.message}; no slot is left"
    if not own_slot or not status.last_result:
        return Phase.IDLE, "The trigger names no coming slot, so the task runs only on request"
    for run in status.runs():
        if run.scheduled_time == last and not run.request:
            return _FINAL_PHASES[run.state], f"{describe_end(run)}; no slot is left"
    return _FINAL_PHASES[status.last_result], "No slot is left"


def _time(instant: datetime) -> str:
    return format_instant(instant.replace(microsecond=0))
