"""Make a run of each Job of the followed CronJob that the task did not make."""

from datetime import datetime, timedelta

from ontick.api import limits
from ontick.api.handover import Following, SeenJob
from ontick.api.names import slot_job_name
from ontick.api.reasons import RunOrigin, RunState
from ontick.api.status import Run
from ontick.core.cronjob.facts import CronJob
from ontick.core.decision import ListOwnedJobs, ReadJob
from ontick.core.draft import SECOND, Draft, NeedsAnswersError
from ontick.core.following.cron_job_slots import note_slot_run
from ontick.core.runs.runs import add_attempt, add_run
from ontick.core.workload.job import Job

# A webhook can hold a Job, so Jobs do not arrive quite in the order of their creation times.
_DISORDER = timedelta(seconds=40)
_OLD_RUNS = 10


def record_runs(draft: Draft) -> None:
    known, cron_job = draft.status.following, draft.snapshot.cron_job.source
    if not (known and cron_job and known.uid == cron_job.uid):
        return
    if known.seen_before is None and not _list_first(draft, known, cron_job):
        return
    jobs = _new_jobs(draft, known, cron_job)
    lost_slot = _slot_without_job(draft, cron_job, jobs)
    for job in jobs:
        if len(draft.started_runs) >= limits.MAX_CONCURRENT:
            draft.wake_in(SECOND)
            return
        _record(draft, known, job)
    if lost_slot and len(draft.started_runs) < limits.MAX_CONCURRENT:
        _add_run(draft, slot_job_name(cron_job.name, lost_slot), lost_slot, lost_slot)
    draft.has_recorded_all_jobs = True


def _list_first(draft: Draft, known: Following, cron_job: CronJob) -> bool:
    """The cache lacks the Jobs that have not changed since the task came.

    The short wait lets the tasks that come together share one list.
    """
    if not draft.reached_or_wake_at(known.since + SECOND):
        if draft.spec.cron_job_stays_active:
            draft.takeover_wait = f"Looking for the Jobs of CronJob {cron_job.name}"
        return False
    if draft.snapshot.cron_job.jobs is None:
        raise NeedsAnswersError(ListOwnedJobs(cron_job.uid, not_before=known.since))
    jobs = _new_jobs(draft, known, cron_job)
    old = [job for job in jobs if job.ending and job.created < known.since - SECOND]
    wanted = {job.uid for job in _history(draft, old)}
    for job in jobs:
        news = job.slot and job.slot > known.counts_from
        if job in old and not (job.uid in wanted or news):
            continue
        if len(draft.started_runs) < limits.MAX_CONCURRENT:
            _record(draft, known, job)
    known.seen_before = known.since - _DISORDER
    known.seen_jobs = []
    for job in jobs:
        _mark_seen(draft, known, job)
    return True


def _history(draft: Draft, finished: list[Job]) -> list[Job]:
    """What a new task takes over of the past. A failure is left out once a later Job succeeded."""
    if draft.status.last_run_id or not draft.spec.cron_job_stays_active:
        return []
    good = [job for job in finished if job.ending and job.ending.succeeded]
    failed_since = finished[finished.index(good[-1]) + 1 :] if good else finished
    return [*good, *failed_since][-_OLD_RUNS:]


def _new_jobs(draft: Draft, known: Following, cron_job: CronJob) -> list[Job]:
    """Oldest first."""
    snapshot, seen = draft.snapshot, {(each.name, each.created) for each in known.seen_jobs}
    jobs = {job.uid: job for job in (*snapshot.deleted_jobs.values(), *snapshot.jobs.values())}
    new = [
        job
        for job in jobs.values()
        if job.cron_job_uid == cron_job.uid
        and draft.only_observes(job)
        and job.created >= (known.seen_before or job.created)
        and (job.name, job.created) not in seen
    ]
    return sorted(new, key=lambda job: (job.created, job.name))


def _slot_without_job(draft: Draft, cron_job: CronJob, new: list[Job]) -> datetime | None:
    """The CronJob's last slot, if its Job came and went unseen."""
    slot, snapshot = cron_job.own_last_slot, draft.snapshot
    if not (slot and draft.spec.cron_job_stays_active and draft.cursor < slot <= draft.now):
        return None
    name = slot_job_name(cron_job.name, slot)
    if any(job.name == name for job in new) or name in snapshot.jobs:
        return None
    if draft.open_slot != slot:  # The cache may lack the Jobs of earlier slots too.
        if snapshot.cron_job.jobs is None:
            raise NeedsAnswersError(ListOwnedJobs(cron_job.uid, not_before=draft.now))
    elif name not in snapshot.read_live:
        raise NeedsAnswersError(ReadJob(name))
    return slot


def _record(draft: Draft, known: Following, job: Job) -> None:
    _mark_seen(draft, known, job)
    for run in draft.status.runs():
        for attempt in run.attempts:
            if attempt.job == job.name and attempt.job_uid in (None, job.uid):
                if run.origin == RunOrigin.SCHEDULE and not attempt.end_time:
                    _adopt(draft, run)
                return
    run = _add_run(draft, job.name, job.slot, job.created)
    run.attempts[-1].job_uid = job.uid


def _adopt(draft: Draft, run: Run) -> None:
    """A controller with a stale cache was first to create the Job of a claimed slot."""
    run.origin = RunOrigin.CRON_JOB
    if draft.unconfirmed_run is run:
        draft.unconfirmed_run = None


def _add_run(draft: Draft, job: str, slot: datetime | None, started: datetime) -> Run:
    """Its attempt is open. The next steps read its result, as for any other."""
    run = add_run(draft, slot or started, RunOrigin.CRON_JOB if slot else RunOrigin.MANUAL)
    run.state, run.start_time, run.request = RunState.RUNNING, started, None if slot else job
    attempt = add_attempt(draft, run, job)
    attempt.start_time, attempt.pool, attempt.mutex = started, draft.spec.pool, draft.spec.mutex
    draft.observed.append(run)
    if slot:
        note_slot_run(draft, run)
    return run


def _mark_seen(draft: Draft, known: Following, job: Job) -> None:
    if known.seen_before is None or job.created < known.seen_before:
        return
    seen = [*known.seen_jobs, SeenJob(name=job.name, created=job.created)]
    seen.sort(key=lambda each: each.created)
    if job.name not in draft.snapshot.read_live:  # Or else the cache may still lack older Jobs.
        known.seen_before = max(known.seen_before, job.created - _DISORDER)
    if len(seen) > limits.MAX_SEEN_JOBS:
        known.seen_before = max(known.seen_before, seen[0].created + SECOND)
    known.seen_jobs = [each for each in seen if each.created >= known.seen_before]
