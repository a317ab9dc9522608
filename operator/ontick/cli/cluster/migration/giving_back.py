"""What `--undo` and a change of mode share: letting a CronJob run its slots again."""

from ontick.api.model import Json
from ontick.api.names import CRON_JOB_MARK_ANNOTATION
from ontick.api.reasons import Phase
from ontick.api.task import ScheduledTask
from ontick.cli.cluster.session import Session
from ontick.cli.cluster.suspension import claims_suspend, give_up_claim
from ontick.cli.errors import CommandError
from ontick.core.cronjob.handover import MIGRATION_ANNOTATION
from ontick.kube.resources import CRON_JOBS
from ontick.views.run_words import stamp

TRACES = (MIGRATION_ANNOTATION, CRON_JOB_MARK_ANNOTATION)


def was_suspended_for_a_task(cronjob: Json) -> bool:
    """Whether there is a sign of that. Somebody may have resumed and suspended it since."""
    annotations = cronjob["metadata"].get("annotations", {})
    return claims_suspend(cronjob) or any(name in annotations for name in TRACES)


def check_not_paused(task: ScheduledTask) -> None:
    """The CronJob knows nothing of the task's pauses, so it would run the work at once."""
    if until := task.status.suspended_until:
        why = f"is paused until {stamp(until)}"
    elif task.spec.suspend or task.spec.cancel:
        why = "is suspended"
    elif task.status.phase == Phase.HELD:
        why = "is held after a failure"
    else:
        return
    raise CommandError(
        f"its task {why}, which the CronJob would not obey; end that first, and run this again"
    )


async def resume(session: Session, cronjob: Json) -> Json:
    changes = {
        "metadata": {"annotations": {MIGRATION_ANNOTATION: None}},
        "spec": {"suspend": False},
    }
    cronjob = await session.patch(CRON_JOBS, cronjob, changes)
    await give_up_claim(session, CRON_JOBS, cronjob)
    return cronjob
