"""The one answer to "may a slot start now?", with its reason.

To add a reason, write a check and list it in `_CHECKS`. The status then shows its message.
"""

from enum import IntEnum, auto
from typing import NamedTuple

from ontick.api.reasons import Phase, RunOrigin, WaitingReason
from ontick.api.scalars import format_instant
from ontick.api.spec import OnFailure
from ontick.core.policy.rules import freeze_in_words
from ontick.core.task_state import TaskState


class Reach(IntEnum):
    """How much of the schedule a hold stops. Each level includes those before it."""

    START = auto()
    """A due slot does not start. It can still become too late, or be superseded."""
    DUE = auto()
    """The next slot is known, but does not come due."""
    SCHEDULE = auto()
    """There is no next slot."""


class Hold(NamedTuple):
    reach: Reach
    phase: Phase
    reason: WaitingReason | None
    message: str


def first_hold(task: TaskState) -> Hold | None:
    for check in _CHECKS:
        if hold := check(task):
            return hold
    return None


def _stalled(task: TaskState) -> Hold | None:
    if not (stall := task.stall or task.standing_back):
        return None
    return Hold(Reach.SCHEDULE, Phase.STALLED, WaitingReason.STALLED, stall.message)


def _suspended(task: TaskState) -> Hold | None:
    if not task.paused:
        return None
    if task.spec.cancel:
        message = "Nothing runs while spec.cancel is set"
        return Hold(Reach.SCHEDULE, Phase.CANCELLED, WaitingReason.CANCELLED, message)
    message = "No scheduled run starts while spec.suspend is set"
    if not task.spec.suspend and (until := task.status.suspended_until):
        message = f"No scheduled run starts until {format_instant(until.replace(microsecond=0))}"
    return Hold(Reach.SCHEDULE, Phase.SUSPENDED, WaitingReason.SUSPENDED, message)


def _cron_job_suspended(task: TaskState) -> Hold | None:
    if not (task.cron_job_suspended and task.spec.cron_job_ref):
        return None
    message = f"No scheduled run starts while CronJob {task.spec.cron_job_ref.name} is suspended"
    return Hold(Reach.SCHEDULE, Phase.SUSPENDED, WaitingReason.SUSPENDED, message)


def _frozen(task: TaskState) -> Hold | None:
    if not (freeze := task.freeze):
        return None
    message = f"No scheduled run starts during {freeze_in_words(freeze)}"
    return Hold(Reach.SCHEDULE, Phase.SUSPENDED, WaitingReason.FROZEN, message)


def _taking_over(task: TaskState) -> Hold | None:
    if not task.takeover_wait:
        return None
    return Hold(Reach.SCHEDULE, Phase.SCHEDULED, WaitingReason.TAKING_OVER, task.takeover_wait)


def _run_end_awaited(task: TaskState) -> Hold | None:
    if not task.awaits_run_end:
        return None
    return Hold(Reach.SCHEDULE, Phase.RUNNING, None, "The next slot counts from the run's end")


def _claim_open(task: TaskState) -> Hold | None:
    if not task.awaits_cron_job:
        return None
    return Hold(Reach.DUE, Phase.RUNNING, None, "The CronJob may still take the last slot")


def _left_to_cron_job(task: TaskState) -> Hold | None:
    if not (slot := task.slot_left_to_cron_job):
        return None
    return Hold(Reach.DUE, Phase.SCHEDULED, None, f"The next run is at {format_instant(slot)}")


def _run_failed(task: TaskState) -> Hold | None:
    """A dead letter holds the schedule, also while it is being replayed."""
    if task.spec.on_failure != OnFailure.HOLD or task.spec.only_watches:
        return None
    replays = [run for run in task.status.active if run.origin == RunOrigin.REPLAY]
    for run in task.status.dead_letters + replays:
        cure = "replay or dismiss it to continue"
        message = f"Run {run.id} is a dead letter and onFailure is Hold; {cure}"
        return Hold(Reach.START, Phase.HELD, WaitingReason.HELD, message)
    return None


# Those with the widest reach come first.
_CHECKS = (
    _stalled,
    _suspended,
    _cron_job_suspended,
    _frozen,
    _taking_over,
    _run_end_awaited,
    _claim_open,
    _left_to_cron_job,
    _run_failed,
)
