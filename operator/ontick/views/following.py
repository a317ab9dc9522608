"""A task that follows a CronJob, as far as the task's own status tells of that."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from ontick.api.handover import ZoneCheck
from ontick.api.spec import FollowMode, Trigger
from ontick.api.task import ScheduledTask

_REACH = {
    FollowMode.WATCH: "the CronJob runs every slot, so pauses, freezes, holidays, limits and "
    "timeouts do not apply; expectations and history limits do",
    FollowMode.SHARE: "pauses, freezes, holidays, mutexes and limits hold only while an operator "
    "runs; without one, the CronJob runs the slots",
    FollowMode.EXCLUSIVE: "all apply, and only the task runs the slots while the CronJob is "
    "suspended",
}


def trigger_in_force(task: ScheduledTask) -> Trigger | None:
    """The spec's trigger, or the CronJob's schedule that the operator last saw.

    Until it has seen one, this is a trigger without a kind.
    """
    spec = task.spec
    if not spec.follows_schedule:
        return spec.trigger
    own = Trigger() if spec.only_watches else spec.trigger or Trigger()
    with suppress(ValueError):
        seen = Trigger.model_validate_json(task.status.observed_trigger or "")
        return seen.model_copy(update={"jitter": own.jitter})
    return own


def counts_from(task: ScheduledTask) -> datetime:
    """The `created` for `schedule_of`: the task's creation, or where its CronJob left off."""
    left_off = task.status.cron_job_left_off if task.spec.follows_schedule else None
    return left_off or task.metadata.creation_timestamp


def suspended_by_cron_job(task: ScheduledTask) -> str | None:
    following = task.status.following
    return f"by CronJob {following.name}" if following and following.suspended else None


def following_facts(task: ScheduledTask) -> Iterator[tuple[str, str]]:
    """Who runs the slots, and so how far the task's rules and its policies reach."""
    if not (ref := task.spec.cron_job_ref):
        return
    mode = ref.mode or FollowMode.EXCLUSIVE
    yield "Follows", f"CronJob {ref.name}, in mode {mode}"
    yield "Rules", _REACH[mode]
    following = task.status.following
    if task.spec.shares_slots and following and following.zone == ZoneCheck.UNKNOWN:
        yield "Zone", "the CronJob has no timeZone, so it runs one slot itself to show its zone"
