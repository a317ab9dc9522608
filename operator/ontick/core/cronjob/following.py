"""What a task with `cronJobRef` means, once its CronJob is known."""

from pydantic import ValidationError

from ontick.api.spec import TaskSpec, Trigger
from ontick.core.cronjob.conversion import followed_template
from ontick.core.cronjob.spec import CronJobError, CronJobSpec
from ontick.core.cronjob.trigger import named_zone, trigger_of


def followed_spec(spec: TaskSpec, cron_job: CronJobSpec) -> TaskSpec:
    """`spec` with the CronJob's template and schedule filled in. Raises CronJobError.

    The result keeps `cronJobRef`, so it is for reading and could not be applied.
    """
    template = followed_template(cron_job, job_retries=spec.keeps_job_retries)
    trigger = followed_trigger(spec, cron_job)
    return spec.model_copy(update={"job_template": template, "trigger": trigger})


def followed_trigger(spec: TaskSpec, cron_job: CronJobSpec) -> Trigger | None:
    """The CronJob's schedule with what the task's trigger adds, unless that replaces it.

    An `@every` counts from the `created` that is given to `schedule_of`. Raises CronJobError.
    """
    if not spec.follows_schedule:
        return spec.trigger
    own = spec.trigger or Trigger()
    if spec.only_watches:  # No other field could change what the CronJob does.
        own = Trigger(time_zone=own.time_zone)
    zone = named_zone(cron_job) or own.time_zone  # With `@every` too, since `except` is read in it.
    try:
        schedule = Trigger.model_validate(trigger_of(cron_job, zone, []) | {"timeZone": zone})
    except ValidationError as error:
        raise CronJobError("schedule", error.errors()[0]["msg"]) from None
    return own.model_copy(
        update={field: getattr(schedule, field) for field in schedule.model_fields_set}
    )


def why_not_shareable(cron_job: CronJobSpec) -> str | None:
    """What in a CronJob rules out mode Share. What in a task does, its schema refuses."""
    if "@every" in cron_job.schedule:
        return "an @every schedule counts from lastScheduleTime, so its slots cannot be reserved"
    return None
