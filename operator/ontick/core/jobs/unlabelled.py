"""Following a Job or pod from which a webhook has removed the task's label.

No watch shows such an object, so it is read again and again until its attempt ends.
"""

from datetime import timedelta

from ontick.api.status import Attempt
from ontick.core.draft import SECOND, Draft
from ontick.core.workload.job import Job

_LONGEST_PAUSE = timedelta(seconds=10)


def poll_if_unlabelled(draft: Draft, attempt: Attempt, job: Job) -> None:
    """Raises NeedsAnswersError if the Job has pods that the cache lacks."""
    pods = draft.pods_of(attempt)
    if job.active > len(pods) and not job.delegated:
        draft.require_live_read(attempt)
    if not job.labelled:
        draft.status.checked_generation = None  # The next dry run stalls the task, with the cause.
    if not (job.labelled and all(pod.labelled for pod in pods)):
        draft.wake_in(min(max((draft.now - job.created) / 4, SECOND), _LONGEST_PAUSE))
