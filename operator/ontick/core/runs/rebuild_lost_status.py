"""Rebuild a status that somebody deleted, from the Jobs that the task still has.

Without this, a healthy Job would be deleted as a stray.
"""

from ontick.api import limits
from ontick.api.reasons import EventReason, RunOrigin, RunState
from ontick.api.status import Attempt, Run
from ontick.core.cursor import pass_slot
from ontick.core.draft import Draft
from ontick.core.reports import Notice
from ontick.core.runs.retry import max_requeues
from ontick.core.text import plural
from ontick.core.workload.job import Job, Purpose


def rebuild_lost_status(draft: Draft) -> None:
    status, jobs = draft.status, draft.snapshot.jobs.values()
    if not draft.status_lost:
        return
    own = [
        (job.purpose, job) for job in jobs if job.purpose and job.owner_uid == draft.metadata.uid
    ]
    own.sort(key=lambda pair: (pair[0].run, pair[0].attempt))
    status.last_run_id = own[-1][0].run if own else None
    # Each run gets its last attempt. The next steps read its result, as for any open attempt.
    runs = {purpose.run: _run(draft, purpose, job) for purpose, job in own if _began(draft, job)}
    for run in runs.values():
        if run.origin == RunOrigin.SCHEDULE:
            pass_slot(draft, run.scheduled_time)
    status.active = list(runs.values())[-limits.MAX_CONCURRENT :]
    message = (
        f"The status was deleted. Found {plural(len(runs), 'run')} from the task's Jobs; "
        "they are not retried. Any pause, skip, backfill or waiting run is lost, so ask for it "
        "again. No past slot runs, and the counts start again"
    )
    draft.reports.append(Notice(EventReason.STATUS_REBUILT, message))


def _began(draft: Draft, job: Job) -> bool:
    """A Job that is only staged has not used its slot."""
    released = (pod.job_uid == job.uid and not pod.gated for pod in draft.snapshot.pods)
    return not job.gated or job.ending is not None or any(released)


def _run(draft: Draft, purpose: Purpose, job: Job) -> Run:
    """Its budget is spent, because nobody knows how much was left, or whether it was cancelled."""
    attempt = Attempt(number=purpose.attempt, job=job.name, job_uid=job.uid)
    attempt.start_time, attempt.pool = job.created, draft.spec.pool
    attempt.mutex = draft.spec.mutex
    origin = RunOrigin.BACKFILL if purpose.parameters else RunOrigin.SCHEDULE
    return Run(
        id=purpose.run,
        scheduled_time=purpose.slot,
        state=RunState.RUNNING,
        origin=RunOrigin.REQUEST if purpose.request else origin,
        request=purpose.request,
        parameters=purpose.parameters,
        failures=draft.spec.retry.max_attempts - 1,
        requeues=max_requeues(draft.spec.retry),
        start_time=job.created,
        attempts=[attempt],
    )
