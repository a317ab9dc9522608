"""The spec that a task works by: its own fields, and those that it takes from elsewhere."""

from typing import NamedTuple

from ontick.api.inheritance import Inherited
from ontick.api.spec import TaskSpec, Trigger
from ontick.core.cronjob.following import followed_spec
from ontick.core.cronjob.spec import CronJobError, CronJobSpec
from ontick.core.inheritance import Layer, inherited_from, with_values
from ontick.core.schedule.trigger import saved_trigger
from ontick.core.snapshot import Snapshot


class Resolved(NamedTuple):
    spec: TaskSpec
    inherited: list[Inherited]
    cron_job_error: CronJobError | None
    """Why the followed CronJob's spec could not be used."""


def resolve_spec(snapshot: Snapshot) -> Resolved:
    """A field's value is the task's own, else that of the first layer, else ontick's default."""
    spec, error = snapshot.task.spec, None
    layers: list[Layer] = []
    if spec.cron_job_ref:
        spec, error = _following(snapshot)
    inherited = inherited_from(layers, snapshot.task.spec)
    return Resolved(with_values(spec, inherited), inherited, error)


def _following(snapshot: Snapshot) -> tuple[TaskSpec, CronJobError | None]:
    own, cron_job, error = snapshot.task.spec, snapshot.cron_job.source, None
    if snapshot.cron_job.visible and cron_job and cron_job.spec:
        try:
            return followed_spec(own, CronJobSpec.model_validate_json(cron_job.spec)), None
        except CronJobError as refused:
            error = refused
    if own.follows_schedule:  # The last known schedule stays on show.
        seen = saved_trigger(snapshot.task.status.observed_trigger) or Trigger()
        trigger = seen.model_copy(update={"jitter": (own.trigger or Trigger()).jitter})
        own = own.model_copy(update={"trigger": trigger})
    return own, error
