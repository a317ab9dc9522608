"""Fill in the spec of a task that follows a CronJob, so that later steps see an ordinary task."""

from ontick.api.reasons import ConditionType, StallReason
from ontick.api.spec import Trigger
from ontick.core.cronjob.following import followed_spec
from ontick.core.cronjob.spec import CronJobError, CronJobSpec
from ontick.core.draft import Draft, Stall
from ontick.core.following.handover import require_live_cron_job
from ontick.core.slots.saved_trigger import saved_trigger
from ontick.core.text import head

_FORBIDDEN = Stall(
    StallReason.CRON_JOB_FORBIDDEN,
    "spec.cronJobRef: the operator needs the rights to list and watch cronjobs, and to patch "
    "cronjobs/status; upgrade the chart, or add them to the operator's role",
)


def read_cron_job(draft: Draft) -> None:
    if not (ref := draft.spec.cron_job_ref):
        return
    draft.stall = _fill_in_spec(draft, ref.name) if draft.snapshot.cron_job.visible else _FORBIDDEN
    if draft.stall and draft.spec.follows_schedule:  # The last known schedule stays on show.
        trigger = saved_trigger(draft.status.observed_trigger) or Trigger()
        draft.spec = draft.spec.model_copy(update={"trigger": trigger})


def _fill_in_spec(draft: Draft, name: str) -> Stall | None:
    cron_job = draft.snapshot.cron_job.source
    stalled = draft.status.condition(ConditionType.STALLED)
    was_missing = stalled is not None and stalled.reason == StallReason.CRON_JOB_MISSING
    if was_missing != (cron_job is None) or (cron_job and cron_job.spec is None):
        require_live_cron_job(draft)
    if cron_job is None or cron_job.spec is None:
        return Stall(
            StallReason.CRON_JOB_MISSING,
            f"spec.cronJobRef: there is no CronJob {name} in this namespace; "
            "create it, correct the name, or delete the task",
        )
    try:
        draft.spec = followed_spec(draft.spec, CronJobSpec.model_validate_json(cron_job.spec))
    except CronJobError as error:
        return Stall(
            StallReason.INVALID_TRIGGER,
            f"CronJob {name}: {head(str(error), 800)}; "
            "correct the CronJob, or give the task a trigger of its own",
        )
    return None
