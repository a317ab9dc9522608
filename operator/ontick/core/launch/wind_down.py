"""Start nothing more for a task that is being deleted, while its open attempts end.

Somebody's finalizer can hold a task for a long time. Its attempts must still be recorded as ended,
or they would keep their places in a pool.
"""

from ontick.api.reasons import RunReason, WaitingReason
from ontick.core.draft import Draft
from ontick.core.runs.runs import cancel_run


def wind_down(draft: Draft) -> None:
    status = draft.status
    if staged := draft.staged_run:
        status.active.remove(staged)
    unconfirmed = status.cron_job.claimed_run if status.cron_job else None
    for run in draft.started_runs:
        attempt = run.open_attempt
        if attempt is None or not attempt.job_uid or run.id == unconfirmed:
            cancel_run(draft, run, RunReason.CANCELLED)
    status.waiting_reason, status.waiting_run = WaitingReason.DELETING, None
    status.message = "The task is being deleted, so nothing starts"
    status.next_run_time = None
