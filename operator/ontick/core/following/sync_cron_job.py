"""Keep a followed CronJob's status true, and keep any CronJob away from the task's Jobs."""

from dataclasses import replace
from datetime import datetime, timedelta

from ontick.api.handover import Handover
from ontick.core.actions import DropController, UpdateCronJob
from ontick.core.cronjob.facts import CronJob, Mark
from ontick.core.draft import SECOND, Draft, next_try
from ontick.core.following.handover import has_namesake, unconfirmed_run
from ontick.core.schedule.exclusions import Exclusions

_WATCH_DELAY = timedelta(seconds=2)


def sync_cron_job(draft: Draft) -> None:
    if has_namesake(draft):
        for job in draft.snapshot.jobs.values():
            if job.owner_uid == draft.metadata.uid and job.controlled and not job.deleting:
                draft.actions.append(DropController(job, draft.metadata.name))
    cron_job, known = draft.snapshot.cron_job.source, draft.status.cron_job
    if not (draft.spec.cron_job_ref and cron_job and known):
        return
    if (cron_job.uid, cron_job.generation) == (known.uid, known.generation):
        _update_status(draft, known, cron_job)


def _update_status(draft: Draft, known: Handover, cron_job: CronJob) -> None:
    """Both times only move forward."""
    status = draft.status
    slot = None
    if known.in_charge:
        newest = max(filter(None, (known.taken_over_after, status.last_schedule_time)))
        marked = cron_job.last_schedule_time or cron_job.created
        slot = _if_later(_last_left_out(draft, max(newest, marked)) or newest, marked)
    success = _if_later(status.last_successful_time, cron_job.last_successful_time)
    if not (slot or success):
        return

    run = unconfirmed_run(draft)
    attempt = run.open_attempt if run else None
    if attempt and (refusal := draft.snapshot.memory.refusals.get(attempt.job)):
        if not draft.reached_or_wake_at(next_try(refusal, attempt.start_time or draft.now)):
            return
    elif attempt:
        draft.wake_in(_WATCH_DELAY)
    mark = Mark(slot, draft.metadata.uid) if slot else None
    update = UpdateCronJob(cron_job, mark, success, for_job=attempt.job if attempt else None)
    draft.actions.append(update)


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
