"""Stall a task that cannot use the CronJob that it follows."""

from ontick.api.reasons import ConditionType, StallReason
from ontick.core.draft import Draft
from ontick.core.following.handover import require_live_cron_job
from ontick.core.task_state import Stall
from ontick.core.text import head

_FORBIDDEN = Stall(
    StallReason.CRON_JOB_FORBIDDEN,
    "spec.cronJobRef: the operator needs the rights to list and watch cronjobs, and to patch "
    "cronjobs/status; upgrade the chart, or add them to the operator's role",
)


def check_cron_job(draft: Draft) -> None:
    if ref := draft.spec.cron_job_ref:
        draft.stall = _fault(draft, ref.name) if draft.snapshot.cron_job.visible else _FORBIDDEN


def _fault(draft: Draft, name: str) -> Stall | None:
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
    if error := draft.cron_job_error:
        return Stall(
            StallReason.INVALID_TRIGGER,
            f"CronJob {name}: {head(str(error), 800)}; "
            "correct the CronJob, or give the task a trigger of its own",
        )
    return None
