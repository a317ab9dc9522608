"""The spec that a task works by: its own fields, and those that it takes from elsewhere."""

from typing import NamedTuple

from ontick.api.spec import TaskSpec, Trigger
from ontick.core.cronjob.following import followed_spec
from ontick.core.cronjob.spec import CronJobError, CronJobSpec
from ontick.core.schedule.trigger import saved_trigger
from ontick.core.snapshot import Snapshot


class Resolved(NamedTuple):
    spec: TaskSpec
    cron_job_error: CronJobError | None = None
    """Why the followed CronJob's spec could not be used."""


def resolve_spec(snapshot: Snapshot) -> Resolved:
    own, cron_job, error = snapshot.task.spec, snapshot.cron_job.source, None
    if own.cron_job_ref and snapshot.cron_job.visible and cron_job and cron_job.spec:
        try:
            return Resolved(followed_spec(own, CronJobSpec.model_validate_json(cron_job.spec)))
        except CronJobError as refused:
            error = refused
    if own.follows_schedule:  # The last known schedule stays on show.
        trigger = saved_trigger(snapshot.task.status.observed_trigger) or Trigger()
        own = own.model_copy(update={"trigger": trigger})
    return Resolved(own, error)
