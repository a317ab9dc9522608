"""Discard a staged run whose Job is no longer the one that a launch would create."""

from ontick.api.status import Run
from ontick.core.draft import Draft
from ontick.core.jobs.direct_jobs import awaits_watches, may_have_pod
from ontick.core.launch.staging import staging_fingerprint


def discard_stale_staging(draft: Draft) -> None:
    if (run := draft.staged_run) and not _still_good(draft, run):
        draft.status.active.remove(run)


def _still_good(draft: Draft, run: Run) -> bool:
    attempt = run.open_attempt
    if attempt is None:  # It was cancelled, and stays for as long as its slot might yet run.
        if draft.schedule is None:
            return draft.spec.trigger is not None  # It is invalid, and may be fixed.
        return draft.schedule.next_after(draft.cursor) == run.scheduled_time
    if draft.next_slot != run.scheduled_time or draft.status.skip:
        return False
    if draft.hold or draft.status.staged_for != staging_fingerprint(draft, run.scheduled_time):
        return False
    if awaits_watches(draft, attempt):
        return True
    if job := draft.job_of(attempt):
        if job.direct and may_have_pod(draft, job) and not draft.pods_of(attempt):
            draft.require_live_read(attempt)
            return False  # No other pod will come.
        pods_intact = all(pod.live and not pod.deleted_at for pod in draft.pods_of(attempt))
        taken_over = job.suspended or job.delegated  # By a webhook, such as Kueue's.
        return pods_intact and not (job.deleting or job.ending or job.concluding or taken_over)
    memory = draft.snapshot.memory
    gone = attempt.job in memory.seen or attempt.job in memory.refusals
    draft.require_live_read(attempt)
    return not gone
