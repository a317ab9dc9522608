"""Do not write the status only to record the UID of a Job that was launched directly just now.

The UID goes with the next write, which for a short run is its last. The Job cannot expire
meanwhile, since it finishes only after its outcome is recorded.
"""

from ontick.core.draft import Draft
from ontick.core.rules.direct_jobs import just_launched


def put_off_job_uids(draft: Draft) -> None:
    if not draft.snapshot.memory.pod_tries:
        return
    stored = draft.snapshot.task.status
    recorded = {attempt.job_uid for run in stored.active for attempt in run.attempts}
    news = [
        (attempt, attempt.job_uid)
        for run in draft.started_runs
        if (attempt := run.open_attempt) and attempt.job_uid and attempt.job_uid not in recorded
    ]
    news = [(attempt, uid) for attempt, uid in news if just_launched(draft, attempt)]
    for attempt, _ in news:
        attempt.job_uid = None
    if news and draft.status != stored:
        for attempt, uid in news:
            attempt.job_uid = uid
