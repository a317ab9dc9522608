"""What the steps share about a task and its CronJob.

A slot is claimed in two writes: the task's status, then the CronJob's lastScheduleTime. Only the
second makes it the task's, so until then its Job is neither created nor released.
"""

from datetime import datetime

from ontick.api.names import MIGRATED_FROM_ANNOTATION, slot_job_name
from ontick.api.reasons import RunReason, RunState, SkipReason
from ontick.api.status import Run
from ontick.core.cursor import reopen_slots_after
from ontick.core.decision import ReadCronJob
from ontick.core.draft import Draft, NeedsAnswersError
from ontick.core.runs.runs import add_attempt, end_run
from ontick.core.schedule import Span
from ontick.core.slots.skipped_slots import count_skipped_slots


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
    status = draft.status
    if draft.spec.shares_slots and (following := status.following):
        following.slot_before_claim = status.last_schedule_time
        add_attempt(draft, run, slot_job_name(following.name, run.scheduled_time))
        draft.unconfirmed_run = run
    elif draft.follows_schedule and (handover := status.cron_job):
        handover.claimed_run, handover.slot_before_claim = run.id, status.last_schedule_time
        draft.unconfirmed_run = run


def hand_back(draft: Draft, run: Run, slot_before: datetime | None) -> None:
    """End a run whose slot the task did not get. That opens again, unless it is overtaken."""
    slot, known = run.scheduled_time, draft.status.following
    if not known or known.counts_from < slot:
        reopen_slots_after(draft, slot_before)
        _end_claim(draft, run)
    else:
        give_up_claim(draft, run, SkipReason.SUPERSEDED)


def give_up_claim(draft: Draft, run: Run, reason: SkipReason) -> None:
    """End a claimed run for good. Its slot is missed, unless the CronJob is seen to have run it."""
    slot = run.scheduled_time
    if not any(e.origin.observed and e.scheduled_time == slot for e in draft.status.runs()):
        count_skipped_slots(draft, Span(1, slot, slot), reason)
    _end_claim(draft, run)


def _end_claim(draft: Draft, run: Run) -> None:
    run.attempts, run.reason = [], RunReason.HANDED_BACK
    end_run(draft, run, RunState.CANCELLED)
