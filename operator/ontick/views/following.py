"""The schedule of a task that follows a CronJob, as far as the task's own status tells it."""

from contextlib import suppress
from datetime import datetime

from ontick.api.spec import Trigger
from ontick.api.task import ScheduledTask


def trigger_in_force(task: ScheduledTask) -> Trigger | None:
    """The spec's trigger, or the CronJob's schedule that the operator last saw.

    Until it has seen one, this is a trigger without a kind.
    """
    spec = task.spec
    if not spec.follows_schedule:
        return spec.trigger
    own = spec.trigger or Trigger()
    with suppress(ValueError):
        seen = Trigger.model_validate_json(task.status.observed_trigger or "")
        return seen.model_copy(update={"jitter": own.jitter})
    return own


def counts_from(task: ScheduledTask) -> datetime:
    """The `created` for `schedule_of`: the task's creation, or where its CronJob left off."""
    handover = task.status.cron_job if task.spec.follows_schedule else None
    return (handover.taken_over_after if handover else None) or task.metadata.creation_timestamp
