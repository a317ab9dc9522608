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
    DeleteJob,
    DeletePod,
    HaltJob,
    LiftGate,
    ReleaseTtl,
    ReplaceTerminatingPods,
    StopPod,
)
from ontick.core.draft import Draft, next_try
from ontick.core.following.handover import unconfirmed_run
from ontick.core.jobs import direct_jobs
from ontick.core.jobs.job_manifest import job_manifest
from ontick.core.reports import Notice
from ontick.core.runs import attempt_lease
from ontick.core.workload.job import Job

# A Job that the watch has not shown by then is read live.
_WATCH_DELAY = timedelta(seconds=2)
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
    _remove_unlisted(draft, listed)
    for job in draft.snapshot.jobs.values():
        if job.direct and job.owner_uid != draft.metadata.uid and job.uid not in listed:
            direct_jobs.finish_orphan(draft, job)


def _sync_open(draft: Draft, run: Run, attempt: Attempt, job: Job | None) -> None:
    if job is None:
        _sync_missing(draft, run, attempt)
        return
    if not attempt.stop_time:
        direct_jobs.start_pod(draft, attempt, job)
    if run.state == RunState.STAGED:
        return
    pods = draft.pods_of(attempt)
    if attempt.stop_time:
        _stop(draft, attempt, job)
    elif run is not unconfirmed_run(draft):
        draft.actions[:0] = [LiftGate(pod) for pod in pods if pod.gated and pod.live]
    _replace_lost_pods(draft, run, attempt, job)
    # A run that starts now gets its lease seen to once the launch is out of the way.
    if attempt is draft.claimed:
        draft.wake_in(min(_WATCH_DELAY, draft.spec.lease.duration / 2))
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
    if direct_jobs.awaits_watches(draft, attempt):
        return
    if not (attempt.job_uid or attempt.stop_time):
        refusal = draft.snapshot.memory.refusals.get(attempt.job)
        too_soon = refusal and not draft.reached_or_wake_at(
            next_try(refusal, attempt.start_time or draft.now)
        )
        if draft.stall or too_soon or run is unconfirmed_run(draft):
            return
        manifest = job_manifest(draft, run, attempt, interim_ttl=draft.status.interim_ttl)
        draft.actions.insert(0, CreateJob(manifest))
    draft.wake_in(_WATCH_DELAY)


def _is_in_window(draft: Draft, attempt: Attempt, job: Job | None) -> bool:
    """Whether the Job controller has yet to reach the Job, or the scheduler a direct Job's pod."""
    if direct_jobs.awaits_watches(draft, attempt):
        return True
    if job is None:
        refused = attempt.job in draft.snapshot.memory.refusals
        return not (attempt.job_uid or attempt.stop_time or draft.stall or refused)
    pods = draft.pods_of(attempt)
    if job.direct:
        if job.gated or not any(pod.awaits_scheduler for pod in pods):
            return False
    elif job.touched or pods:
        return False
    return not draft.reached_or_wake_at(job.created + _LONGEST_IN_WINDOW)


def _sync_ended(draft: Draft, attempt: Attempt, job: Job) -> None:
    if job.direct:
        direct_jobs.finish_job(draft, attempt, job)
    elif not job.ending:  # Its lease expired. If its node comes back, the pod must not carry on.
        _stop(draft, attempt, job)
    if job.held_ttl is not None and not job.deleting:
        draft.actions.append(ReleaseTtl(job))


def _stop(draft: Draft, attempt: Attempt, job: Job) -> None:
    """Stop the pods that have logs first, since halting the Job deletes every live pod."""
    if job.deleting:
        return
    live = [pod for pod in draft.pods_of(attempt) if pod.live]
    if job.direct:
        direct_jobs.stop_pod(draft, live)
        return
    if job.delegated and not live and not job.ending:  # Its controller may ignore a deadline.
        draft.actions.append(DeleteJob(job))
        return
    worth_keeping = [pod for pod in live if pod.has_logs and not pod.deleted_at]
    draft.actions += [StopPod(pod, draft.now) for pod in worth_keeping if not pod.must_end_by]
    up_to_date = job.active <= len(live)
    if not worth_keeping and up_to_date and not (job.halted or job.concluding or job.ending):
        draft.actions.append(HaltJob(job))


def _remove_unlisted(draft: Draft, listed: set[str]) -> None:
    task, before = draft.metadata, draft.snapshot.task.status
    for job in draft.snapshot.jobs.values():
        if job.owner_uid == task.uid and job.uid not in listed and not job.deleting:
            if job.direct:  # The garbage collector cannot keep up with this launcher.
                pods = (pod for pod in draft.snapshot.pods if pod.job_uid == job.uid)
                draft.actions += [DeletePod(pod) for pod in pods if not pod.deleted_at]
            draft.actions.append(DeleteJob(job))
            was_listed = any(a.job_uid == job.uid for run in before.runs() for a in run.attempts)
            if not (job.ending or job.gated or was_listed):
                message = f"Deleting Job {job.name}, which belongs to no attempt in the status"
                draft.reports.append(Notice(EventReason.STRAY_JOB, message))

    # Deleting a Job through the API leaves its pods running, unless the caller says otherwise.
    prefix = job_prefix(task.name, task.uid)
    for pod in draft.snapshot.pods:
        if pod.orphaned and pod.job.startswith(prefix) and not pod.deleted_at:
            draft.actions.append(DeletePod(pod))
