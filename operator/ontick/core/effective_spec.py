"""The spec that a task works by: its own fields, and those that it takes from elsewhere."""

from typing import NamedTuple

from ontick.api.inheritance import Inherited
from ontick.api.model import Json
from ontick.api.spec import TaskSpec, Trigger
from ontick.core.cronjob.conversion import inherited_policy
from ontick.core.cronjob.following import followed_spec
from ontick.core.cronjob.spec import CronJobError, CronJobSpec
from ontick.core.inheritance import Layer
from ontick.core.policy.applying import with_inherited
from ontick.core.schedule.trigger import saved_trigger
from ontick.core.snapshot import Snapshot


class Resolved(NamedTuple):
    spec: TaskSpec
    inherited: list[Inherited]
    cron_job: CronJobSpec | CronJobError | None
    """The followed CronJob's spec, or why that could not be used."""


def resolve_spec(snapshot: Snapshot) -> Resolved:
    """A field's value is the task's own, else its CronJob's, else a policy's, else ontick's."""
    spec, followed = snapshot.task.spec, None
    layers: list[Layer] = []
    if ref := spec.cron_job_ref:
        source = f"CronJob/{ref.name}"
        spec, policy, followed = _following(snapshot, source)
        layers += [Layer(source, policy)] if ref.mode else []
    return Resolved(*with_inherited(snapshot.task.spec, spec, layers, snapshot.rules), followed)


def _following(
    snapshot: Snapshot, source: str
) -> tuple[TaskSpec, Json, CronJobSpec | CronJobError | None]:
    """The spec with the CronJob's template and schedule, and the CronJob's policy."""
    own, status, error = snapshot.task.spec, snapshot.task.status, None
    cron_job = snapshot.cron_job.source
    if snapshot.cron_job.visible and cron_job and cron_job.spec:
        try:
            followed = CronJobSpec.model_validate_json(cron_job.spec)
            policy = inherited_policy(followed, job_retries=own.keeps_job_retries)
            return followed_spec(own, followed), policy, followed
        except CronJobError as refused:
            error = refused
    # The last known schedule and policy stay in force.
    if own.follows_schedule:
        seen = saved_trigger(status.observed_trigger) or Trigger()
        trigger = seen.model_copy(update={"jitter": (own.trigger or Trigger()).jitter})
        own = own.model_copy(update={"trigger": trigger})
    policy = {each.field: each.value for each in status.inherited or () if each.source == source}
    return own, policy, error
