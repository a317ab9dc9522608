"""In mode Exclusive, and for a copy: decide whether the task or its CronJob runs the slots.

A change of the CronJob's spec is read live before it is recorded, so a stale cache does no harm.
"""

from datetime import datetime, timedelta

from ontick.api.handover import Handover
from ontick.api.names import task_label
from ontick.api.reasons import EventReason, SkipReason, StallReason
from ontick.api.scalars import format_instant
from ontick.core.actions import LabelJob
from ontick.core.cronjob.facts import CronJob, Mark
from ontick.core.cursor import leave_out_slots_until
from ontick.core.decision import ListOwnedJobs
from ontick.core.draft import Draft, NeedsAnswersError
from ontick.core.following.handover import (
    give_up_claim,
    hand_back,
    require_live_cron_job,
    was_migrated,
)
from ontick.core.reports import Notice
from ontick.core.schedule.trigger import save_trigger
from ontick.core.task_state import Stall

# The CronJob controller works from a cache, so it may create one more Job after a suspension.
LAST_JOB_DELAY = timedelta(seconds=5)
_LABEL_DELAY = timedelta(seconds=2)


def follow_handover(draft: Draft) -> None:
    known = draft.status.cron_job
    claimed = (run for run in draft.status.active if known and run.id == known.claimed_run)
    draft.unconfirmed_run = next(claimed, draft.unconfirmed_run)
    if draft.stall:
        return
    cron_job = _cron_job_to_take_over(draft)
    gives_up = draft.snapshot.cron_job.older_follower or draft.spec.cron_job_stays_active
    if known:
        _settle_claim(draft, known, cron_job, may_wait=not gives_up)
    if cron_job is None or gives_up:
        _end_handover(draft)
        return
    if cron_job.reservation:
        wait = "a slot that is reserved to be given back"
        draft.takeover_wait = f"Taking over from CronJob {cron_job.name}: waiting for {wait}"
        return

    handover = draft.status.cron_job = _follow_change(draft, known, cron_job)
    if not handover.taken_over_after:
        _accept_trigger(draft)
    if handover.waiting_since:
        _take_over(draft, handover, cron_job, handover.waiting_since + LAST_JOB_DELAY)
    elif not cron_job.suspended:
        _stand_back(draft, cron_job)
    if handover.in_charge and not draft.spec.cron_job_ref:
        _end_handover(draft)


def _cron_job_to_take_over(draft: Draft) -> CronJob | None:
    """A migrated task takes notice of its source only from the moment that both would run."""
    cron_job = draft.snapshot.cron_job.source
    if cron_job is None or draft.spec.cron_job_ref:
        return cron_job
    both_active = not (cron_job.suspended or draft.paused)
    return cron_job if was_migrated(draft) and (both_active or draft.status.cron_job) else None


def _end_handover(draft: Draft) -> None:
    """The slots that were the CronJob's must not run again."""
    status = draft.status
    if status.cron_job:
        # Beside an active CronJob, the open slots stay open for it to run.
        last = draft.cursor if draft.spec.cron_job_stays_active else draft.now
        leave_out_slots_until(draft, status.cron_job.taken_over_after or last)
        status.cron_job = None


def _stayed_suspended(known: Handover, cron_job: CronJob) -> bool:
    """A resume and a new suspension would add 2 to the generation. So 0 or 1 rules that out."""
    was_suspended = known.waiting_since or known.taken_over_after
    edits = cron_job.generation - known.generation
    return bool(
        was_suspended and cron_job.suspended and cron_job.uid == known.uid and edits in (0, 1)
    )


def _settle_claim(
    draft: Draft, known: Handover, cron_job: CronJob | None, *, may_wait: bool
) -> None:
    """Let the claimed run start if its slot is now the task's, or end it if it cannot be."""
    run = draft.unconfirmed_run if known.claimed_run else None
    if run and not run.reason:
        slot = run.scheduled_time
        if cron_job is None or (cron_job.uid != known.uid and cron_job.created >= slot):
            # Only the CronJob from before could tell whether it has run the slot.
            give_up_claim(draft, run, SkipReason.NOT_SEEN)
        elif not _is_confirmed(draft, known, cron_job, slot):
            require_live_cron_job(draft)
            is_open = (cron_job.last_schedule_time or cron_job.created) < slot
            if may_wait and is_open and _stayed_suspended(known, cron_job):
                return
            hand_back(draft, run, known.slot_before_claim)
    if run:
        draft.unconfirmed_run = None
    known.claimed_run = known.slot_before_claim = None


def _is_confirmed(draft: Draft, known: Handover, cron_job: CronJob, slot: datetime) -> bool:
    if cron_job.uid != known.uid:
        return False
    if cron_job.mark and cron_job.mark.slot >= slot:
        return cron_job.mark.task_uid == draft.metadata.uid
    # Something has removed the mark. A CronJob that stayed suspended did not move its own time.
    moved = (cron_job.last_schedule_time or cron_job.created) >= slot
    return moved and _stayed_suspended(known, cron_job)


def _follow_change(draft: Draft, known: Handover | None, cron_job: CronJob) -> Handover:
    if known is None or (known.uid, known.generation) != (cron_job.uid, cron_job.generation):
        require_live_cron_job(draft)
    if known and _stayed_suspended(known, cron_job) and not _moved_by_another(draft, cron_job):
        known.generation = cron_job.generation
        return known

    handover = Handover(uid=cron_job.uid, generation=cron_job.generation)
    _drop_overtaken_skip(draft, cron_job, cron_job.last_schedule_time)
    if known and known.uid == cron_job.uid and cron_job.suspended:
        handover.taken_over_after = known.taken_over_after
    handover.waiting_since = draft.now if cron_job.suspended else None
    return handover


def _drop_overtaken_skip(draft: Draft, cron_job: CronJob, last_slot: datetime | None) -> None:
    """If the CronJob has run the slot that was to be skipped, no later one takes its place."""
    skip = draft.status.skip
    if skip and last_slot and last_slot > skip.since and not _marked(draft, cron_job, last_slot):
        draft.status.skip = None


def _moved_by_another(draft: Draft, cron_job: CronJob) -> bool:
    """By hand, or by a task of another shard."""
    known, moved_to = draft.status.cron_job, cron_job.last_schedule_time
    in_charge = draft.follows_schedule and known is not None and known.in_charge
    if not (in_charge and moved_to and moved_to > draft.cursor):
        return False
    return not _marked(draft, cron_job, moved_to)  # The task passes slots that `except` leaves out.


def _marked(draft: Draft, cron_job: CronJob, slot: datetime) -> bool:
    return cron_job.mark == Mark(slot, draft.metadata.uid)


def _accept_trigger(draft: Draft) -> None:
    """While the slots are the CronJob's, an edit makes the task miss none."""
    status = draft.status
    before, status.observed_trigger = status.observed_trigger, save_trigger(draft.spec.trigger)
    if before != status.observed_trigger:
        for backfill in status.backfills:
            backfill.trigger = backfill.trigger or before


def _stand_back(draft: Draft, cron_job: CronJob) -> None:
    status = draft.status
    # The slots are the CronJob's, so the end of a suspension skips none.
    status.observed_suspend = status.suspension_ended_at = None
    draft.standing_back = Stall(
        StallReason.CRON_JOB_ACTIVE,
        f"CronJob {cron_job.name} is not suspended, so it runs the slots and the task starts none; "
        "set suspend: true in the CronJob to hand them to the task",
    )


def _take_over(draft: Draft, handover: Handover, cron_job: CronJob, at: datetime) -> None:
    """The CronJob controller can create a Job and fail to record it, so its Jobs are listed."""

    def wait_for(text: str) -> None:
        draft.takeover_wait = f"Taking over from CronJob {cron_job.name}: waiting for {text}"

    if not draft.reached_or_wake_at(at):
        wait_for("any last Job that it starts")
        return
    if (jobs := draft.snapshot.cron_job.jobs) is None:
        raise NeedsAnswersError(ListOwnedJobs(cron_job.uid, not_before=at))
    # A copy does not watch the CronJob's Jobs. With its label, they count as active runs.
    if unseen := [job for job in jobs if not (job.ending or job.name in draft.snapshot.jobs)]:
        draft.actions += [LabelJob(job, task_label(draft.metadata.name)) for job in unseen]
        draft.wake_in(_LABEL_DELAY)
        wait_for(f"its Job {unseen[0].name} to get the task's label")
        return
    slots = (cron_job.last_schedule_time, *(job.slot for job in jobs))
    last = max(filter(None, slots), default=cron_job.created)
    if not draft.reached_or_wake_at(last):
        wait_for(f"{format_instant(last)}, up to which it has marked the slots as run")
        return
    _drop_overtaken_skip(draft, cron_job, last)
    handover.taken_over_after, handover.waiting_since = last, None
    message = f"Took over from CronJob {cron_job.name}, for the slots after {format_instant(last)}"
    draft.reports.append(Notice(EventReason.TOOK_OVER, message))
