"""Make the Jobs and pods match the status.

Every action follows from the status alone, not from a change to it, so whatever a crash leaves
undone is done by the next decision.
"""

from datetime import timedelta

from ontick.api.names import job_prefix
from ontick.api.reasons import EventReason, RunState
from ontick.api.status import Attempt, Run
from ontick.core.actions import (
    CreateJob,
    DeletePod,
    LiftGate,
    ReleaseTtl,
    ReplaceTerminatingPods,
)
from ontick.core.draft import Draft, next_try
from ontick.core.jobs.drivers import driver_of
from ontick.core.jobs.job_manifest import chosen_form, job_manifest
from ontick.core.jobs.pending import WATCH_TIMEOUT, awaits_watches
from ontick.core.reports import Notice
from ontick.core.runs import attempt_lease
from ontick.core.workload.job import Job

# A Job that another controller manages, or none, must not block the launch window for good.
_LONGEST_IN_WINDOW = timedelta(seconds=10)


def sync_jobs(draft: Draft) -> None:
    listed: set[str] = set()
    for run in draft.status.runs():
        for attempt in run.attempts:
            job = draft.job_of(attempt)
            if not attempt.end_time:
                _sync_open(draft, run, attempt, job)
                draft.in_window += _is_in_window(draft, attempt, job)
            elif job and attempt.job_uid:
                _sync_ended(draft, attempt, job)
            else:
                continue  # A Job of this name came after the attempt had ended without one.
            listed.update([job.uid] if job else [])
    _sync_unlisted(draft, listed)


def _sync_open(draft: Draft, run: Run, attempt: Attempt, job: Job | None) -> None:
    if job is None:
        _sync_missing(draft, run, attempt)
        return
    driver = driver_of(draft, job)
    if not attempt.stop_time:
        driver.start(draft, attempt)
    if run.state == RunState.STAGED:
        return
    pods = draft.pods_of(attempt)
    if attempt.stop_time:
        if not job.deleting:
            driver.stop(draft, attempt)
    elif run is not draft.unconfirmed_run:
        draft.actions += [LiftGate(pod) for pod in pods if pod.gated and pod.live]
    if not driver.manages:
        return
    _replace_lost_pods(draft, run, attempt, job)
    # The lease of an attempt that starts now can wait until the launch is done.
    if attempt is draft.claimed:
        draft.wake_in(min(WATCH_TIMEOUT, draft.spec.lease.duration / 2))
    elif not attempt_lease.running_out_at(draft, job, pods):
        attempt_lease.renew(draft, job)


def _replace_lost_pods(draft: Draft, run: Run, attempt: Attempt, job: Job) -> None:
    lost = attempt_lease.pods_to_replace(draft, attempt, job)
    if lost and not job.replaces_terminating:
        draft.actions.append(ReplaceTerminatingPods(job))
    for pod in lost:
        if not pod.deleted_at:
            draft.actions.append(DeletePod(pod))
            message = f"Deleting pod {pod.name} for its Job to replace: its node stopped reporting"
            draft.reports.append(Notice(EventReason.LEASE_EXPIRED, message, run.id, attempt.number))


def _sync_missing(draft: Draft, run: Run, attempt: Attempt) -> None:
    if awaits_watches(draft, attempt):
        return
    if not (attempt.job_uid or attempt.stop_time):
        refusal = draft.snapshot.memory.refusals.get(attempt.job)
        too_soon = refusal and not draft.reached_or_wake_at(
            next_try(refusal, attempt.start_time or draft.now)
        )
        if draft.stall or too_soon:
            return
        create = CreateJob(job_manifest(draft, run, attempt, chosen_form(draft)))
        if run is draft.unconfirmed_run:
            draft.create_once_confirmed = create
            return
        draft.actions.append(create)
    draft.wake_in(WATCH_TIMEOUT)  # A Job that the watch has not shown by then is read live.


def _is_in_window(draft: Draft, attempt: Attempt, job: Job | None) -> bool:
    if awaits_watches(draft, attempt):
        return True
    if job is None:
        refused = attempt.job in draft.snapshot.memory.refusals
        return not (attempt.job_uid or attempt.stop_time or draft.stall or refused)
    waits = driver_of(draft, job).is_in_window(draft.pods_of(attempt))
    return waits and not draft.reached_or_wake_at(job.created + _LONGEST_IN_WINDOW)


def _sync_ended(draft: Draft, attempt: Attempt, job: Job) -> None:
    if not job.deleting:
        driver_of(draft, job).finish(draft, attempt)
        # A TTL that somebody else has set is left as it is.
        if job.held_ttl is not None and job.ttl in (None, draft.status.interim_ttl):
            draft.actions.append(ReleaseTtl(job))


def _sync_unlisted(draft: Draft, listed: set[str]) -> None:
    task, before = draft.metadata, draft.snapshot.task.status
    for job in draft.snapshot.jobs.values():
        if job.uid in listed or job.deleting:
            continue
        if job.owner_uid != task.uid:
            driver_of(draft, job).finish_orphan(draft)
            continue
        if job.cron_job_uid and job.ending:
            continue  # The CronJob's history limits apply.
        driver_of(draft, job).delete(draft)
        was_listed = any(a.job_uid == job.uid for run in before.runs() for a in run.attempts)
        if not (job.ending or job.gated or was_listed):
            message = f"Deleting Job {job.name}, which belongs to no attempt in the status"
            draft.reports.append(Notice(EventReason.STRAY_JOB, message))

    # Deleting a Job through the API leaves its pods running, unless the caller says otherwise.
    prefix = job_prefix(task.name, task.uid)
    for pod in draft.snapshot.pods:
        if pod.orphaned and pod.job.startswith(prefix) and not pod.deleted_at:
            draft.actions.append(DeletePod(pod))
