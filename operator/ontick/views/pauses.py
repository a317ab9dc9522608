"""What suspends a task, and what a further pause would do, in words."""

from collections.abc import Iterator
from datetime import datetime

from ontick.api.spec import CatchUp
from ontick.api.status import Pause, Requested
from ontick.api.task import ScheduledTask
from ontick.core.draft import TICK
from ontick.core.requests.request_syntax import RefusedError, suspension_end
from ontick.views.following import suspended_by_cron_job
from ontick.views.request_words import with_requester
from ontick.views.run_words import stamp
from ontick.views.timeline import Entry, timing_of
from ontick.views.words import counted, relative


def suspensions(task: ScheduledTask, now: datetime) -> Iterator[str]:
    """For `spec.suspend`, each pause and a CronJob: until when, its name, by whom and why."""
    if task.spec.suspend:
        yield spec_suspension_in_words(task)
    for pause in task.status.all_pauses():
        yield pause_in_words(pause, now)
    if by := suspended_by_cron_job(task):
        yield by


def state_in_words(task: ScheduledTask, now: datetime) -> str:
    """The task's suspensions, or else its phase."""
    suspended = "; ".join(f"suspended {how}" for how in suspensions(task, now))
    return suspended or str(task.status.phase or "Unseen")


def spec_suspension_in_words(task: ScheduledTask, name: str | None = None) -> str:
    return _named("until resumed", name, task.status.spec_suspension or Requested())


def pause_in_words(pause: Pause, now: datetime) -> str:
    return _named(f"until {stamp(pause.until)} ({relative(pause.until, now)})", pause.name, pause)


def _named(text: str, name: str | None, requested: Requested) -> str:
    named = f', named "{name}"' if name and name != requested.requested_by else ""
    return with_requester(text + named, requested)


def slots_in_pause(task: ScheduledTask, end: str | None, now: datetime) -> str:
    """The slots that a new pause would hold back. `end` is as in a request."""
    fate = "run afterwards" if task.spec.catch_up == CatchUp.ALL else "no run"
    trigger = task.spec.trigger
    if trigger and (trigger.after_task or trigger.after_each_run):
        return f"{fate}: each slot that comes due"
    if not (timing := timing_of(Entry.of(task))):
        return "no slot is affected"
    schedule, offset = timing
    if end is None:
        first = schedule.next_after(now - offset)
        return f"{fate}: each slot from {stamp(first)}" if first else "no slot is affected"
    try:
        until = suspension_end(end, schedule.zone, now)
    except RefusedError as refusal:
        return f"will be refused: {refusal}"
    if not (slots := schedule.span(now - offset, until - offset - TICK)):
        return "no slot is affected"
    if slots.size == 1:
        return f"{fate}: the slot of {stamp(slots.first)}"
    return f"{fate}: {counted(slots.size, 'slot')} from {stamp(slots.first)} to {stamp(slots.last)}"
