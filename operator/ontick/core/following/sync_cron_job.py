"""Keep a followed CronJob's status true, and keep any CronJob away from the task's Jobs."""

from dataclasses import replace
from datetime import datetime, timedelta

from ontick.core.actions import DropController, UpdateCronJob
from ontick.core.cronjob.facts import CronJob, Mark
from ontick.core.draft import SECOND, Draft, next_try
from ontick.core.following.handover import has_namesake, was_migrated
from ontick.core.following.reservations import shared_mark
from ontick.core.schedule.exclusions import Exclusions
from ontick.core.workload.job import Job

_WATCH_DELAY = timedelta(seconds=2)


def sync_cron_job(draft: Draft) -> None:
    own = [job for job in draft.snapshot.jobs.values() if job.owner_uid == draft.metadata.uid]
    for job in own if has_namesake(draft) else ():
        if job.controlled and not (job.cron_job_uid or job.deleting):
            draft.actions.append(DropController(job, draft.metadata.name))
    if not (cron_job := draft.snapshot.cron_job.source):
        return
    if was_migrated(draft):
        update = _for_copy(draft, cron_job)
    elif draft.spec.cron_job_ref:
        update = _for_share(draft, cron_job) or _for_exclusive(draft, cron_job)
    else:
        return
    if update and (run := draft.unconfirmed_run) and (attempt := run.open_attempt):
        if refusal := draft.snapshot.memory.refusals.get(attempt.job):
            if not draft.reached_or_wake_at(next_try(refusal, attempt.start_time or draft.now)):
                return
        else:
            draft.wake_in(_WATCH_DELAY)
        then = draft.create_once_confirmed if draft.spec.shares_slots else None
        update = replace(update, for_job=attempt.job, then=then)
    draft.actions += [update] if update else []


def _for_share(draft: Draft, cron_job: CronJob) -> UpdateCronJob | None:
    """A task that has left this mode may still have to give a slot back."""
    mark = shared_mark(draft, cron_job) if draft.spec.shares_slots or cron_job.reservation else None
    active = _not_listed_as_active(draft, cron_job) if draft.spec.shares_slots else ()
    return UpdateCronJob(cron_job, mark, active=active) if mark or active else None


def _not_listed_as_active(draft: Draft, cron_job: CronJob) -> tuple[Job, ...]:
    """The controller takes a Job off that list when it ends, but only if the CronJob owns it."""
    listed, found = {each.get("uid") for each in cron_job.active}, []
    for run in draft.started_runs:
        attempt = None if run.origin.observed else run.open_attempt
        job = draft.job_of(attempt) if attempt else None
        if not (attempt and job) or job.ending or job.deleting:
            continue
        if job.cron_job_uid == cron_job.uid and job.uid not in listed:
            draft.require_live_read(attempt)  # It may be off the list because it has just ended.
            found.append(job)
    return tuple(found)


def _for_exclusive(draft: Draft, cron_job: CronJob) -> UpdateCronJob | None:
    """Both times only move forward."""
    status, known = draft.status, draft.status.cron_job
    if not known or (cron_job.uid, cron_job.generation) != (known.uid, known.generation):
        return None
    slot = None
    if known.in_charge:
        newest = max(filter(None, (known.taken_over_after, status.last_schedule_time)))
        marked = cron_job.last_schedule_time or cron_job.created
        slot = _if_later(_last_left_out(draft, max(newest, marked)) or newest, marked)
    # The CronJob's controller records the successes of its own Jobs.
    observed = any(
        run.origin.observed and run.end_time == status.last_successful_time
        for run in status.history
    )
    success = _if_later(status.last_successful_time, cron_job.last_successful_time)
    if not (slot or (success and not observed)):
        return None
    return UpdateCronJob(cron_job, Mark(slot, draft.metadata.uid) if slot else None, success)


def _for_copy(draft: Draft, cron_job: CronJob) -> UpdateCronJob | None:
    """If somebody resumes the source of a copy, it must not repeat the task's last slot."""
    status, schedule = draft.status, draft.whole_schedule
    if not (schedule and cron_job.suspended) or draft.paused or status.cron_job:
        return None
    # `migrate` backfills the slots from before the task's own schedule began.
    times = filter(None, (status.last_schedule_time, status.scheduled_since))
    slots = schedule.span(cron_job.left_off, min(max(times, default=cron_job.created), draft.now))
    return UpdateCronJob(cron_job, Mark(slots.last, draft.metadata.uid)) if slots else None


def _last_left_out(draft: Draft, after: datetime) -> datetime | None:
    """The CronJob's newest past slot that the task's calendar has dropped or run earlier.

    If it were left open, the CronJob would run it on being resumed. One that moves to a later day
    stays open until it has run.
    """
    schedule = draft.schedule
    if not (schedule and draft.follows_schedule) or draft.stall or draft.awaits_cron_job:
        return None
    if schedule.move > 0 or (schedule.exclusions == Exclusions() and not schedule.weeks):
        return None
    plain = replace(schedule, exclusions=Exclusions(), weeks=None, move=0)
    still_open, coming = schedule.next_after(draft.cursor), plain.next_after(draft.now)
    if coming and (still_open is None or coming < still_open):
        draft.wake_at(coming)
    slots = plain.span(after, min(draft.now, still_open - SECOND) if still_open else draft.now)
    return slots.last if slots else None


def _if_later(time: datetime | None, than: datetime | None) -> datetime | None:
    """A CronJob's times are in whole seconds."""
    time = time and time.replace(microsecond=0)
    return time if time and (than is None or time > than) else None
