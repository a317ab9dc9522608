"""Delete Jobs that the status still lists: as the spec asks, for a full quota, or with a CronJob.

Their attempts stay in the status, with their exit codes and messages. Only the logs are lost.
"""

from collections.abc import Iterator
from datetime import timedelta

from ontick.api.reasons import EventReason, RunState
from ontick.api.spec import KeepFailedJobs
from ontick.api.status import Attempt, Run
from ontick.core.actions import DeleteJob
from ontick.core.draft import Draft
from ontick.core.following.handover import require_live_cron_job
from ontick.core.reports import Notice
from ontick.core.snapshot import Reply
from ontick.core.workload.job import Job

# A quota counts a deletion a moment after it happens. A refusal in between proves nothing.
_QUOTA_DELAY = timedelta(seconds=3)


def remove_kept_jobs(draft: Draft) -> None:
    if _cron_job_has_gone(draft):
        _delete_all(draft)
        return
    only_last = draft.spec.keep_failed_jobs == KeepFailedJobs.LAST
    limit = draft.spec.failed_jobs_history_limit
    older = set() if limit is None else {run.id for run in draft.status.dead_letters[limit:]}
    for run, attempt, job in _kept(draft) if only_last or older else ():
        failed = job.ending and not job.ending.succeeded
        resolved = run.state in (RunState.SUCCEEDED, RunState.CANCELLED)
        superseded = failed and (resolved or attempt is not run.attempts[-1])
        if run.id in older or (only_last and superseded):
            draft.actions.append(DeleteJob(job))
    if not any(isinstance(action, DeleteJob) for action in draft.actions):
        _make_room(draft)


def _cron_job_has_gone(draft: Draft) -> bool:
    """Not for a name that never was a CronJob's, as after a typo."""
    ref, known = draft.spec.cron_job_ref, draft.status.following
    missing = draft.snapshot.cron_job.visible and not draft.snapshot.cron_job.source
    return bool(missing and ref and known and known.name == ref.name)


def _delete_all(draft: Draft) -> None:
    """As the CronJob's own Jobs go. A kept pod would hold the volume claim of a chart."""
    for job in draft.snapshot.jobs.values():
        if job.owner_uid == draft.metadata.uid and not (job.cron_job_uid or job.deleting):
            require_live_cron_job(draft)
            draft.actions.append(DeleteJob(job))


def _make_room(draft: Draft) -> None:
    """One Job for each refusal, so that no more are deleted than the quota needs."""
    waiting = next(
        (run for run in draft.runs_in(RunState.RUNNING) if _needs_room(draft, run)), None
    )
    if not waiting or draft.stall:
        return
    if oldest := min(_kept(draft), key=lambda kept: kept[1].end_time or draft.now, default=None):
        run, attempt, job = oldest
        draft.actions.append(DeleteJob(job))
        message = (
            f"Deleting Job {job.name} of run {run.id}, with its logs: "
            f"the namespace's quota has no room for the Job of run {waiting.id}"
        )
        draft.reports.append(Notice(EventReason.KEPT_JOB_DELETED, message, run.id, attempt.number))


def _needs_room(draft: Draft, run: Run) -> bool:
    attempt, memory = run.open_attempt, draft.snapshot.memory
    if not attempt or attempt.job_uid or draft.job_of(attempt):
        return False
    refusal = memory.refusals.get(attempt.job)
    if not (refusal and _is_job_quota(refusal)):
        return False
    return memory.last_deletion is None or refusal.time >= memory.last_deletion + _QUOTA_DELAY


def _is_job_quota(refusal: Reply) -> bool:
    """Only the API server's message tells a quota from a policy. It names just what is full."""
    return "exceeded quota" in refusal.text and "count/jobs.batch" in refusal.text


def _kept(draft: Draft) -> Iterator[tuple[Run, Attempt, Job]]:
    """The Jobs that stay only for their logs: their outcome is recorded, and nothing runs."""
    for run in draft.status.runs():
        for attempt in run.attempts:
            job = draft.job_of(attempt) if attempt.end_time and attempt.job_uid else None
            finished = job and job.ending and not (job.deleting or draft.only_observes(job))
            if job and finished and not any(pod.live for pod in draft.pods_of(attempt)):
                yield run, attempt, job
