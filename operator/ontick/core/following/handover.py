"""What the steps share about a task and its CronJob.

A slot is claimed in two writes: the task's status, then the CronJob's lastScheduleTime. Only the
second makes it the task's, so until then its Job is neither created nor released.
"""

from ontick.api.names import MIGRATED_FROM_ANNOTATION
from ontick.api.status import Run
from ontick.core.decision import ReadCronJob
from ontick.core.draft import Draft, NeedsAnswersError


def require_live_cron_job(draft: Draft) -> None:
    """Raises NeedsAnswersError if the CronJob comes only from the cache."""
    if not draft.snapshot.cron_job.read_live:
        ref = draft.spec.cron_job_ref
        raise NeedsAnswersError(ReadCronJob(ref.name if ref else draft.metadata.name))


def was_migrated(draft: Draft) -> bool:
    """Whether `ontick migrate` made the task as a copy of the CronJob that has its name."""
    return not draft.spec.cron_job_ref and MIGRATED_FROM_ANNOTATION in draft.metadata.annotations


def has_namesake(draft: Draft) -> bool:
    """Whether a CronJob has the task's name. Its controller matches owners by name alone."""
    facts = draft.snapshot.cron_job
    return facts.namesake if facts.visible else was_migrated(draft)


def begin_claim(draft: Draft, run: Run) -> None:
    """Call this before the task's own lastScheduleTime moves to the run's slot."""
    if draft.follows_schedule and (handover := draft.status.cron_job):
        handover.claimed_run = run.id
        handover.slot_before_claim = draft.status.last_schedule_time


def unconfirmed_run(draft: Draft) -> Run | None:
    """The run whose slot the CronJob may still take."""
    claimed = draft.status.cron_job.claimed_run if draft.status.cron_job else None
    return next((run for run in draft.status.active if run.id == claimed), None)
