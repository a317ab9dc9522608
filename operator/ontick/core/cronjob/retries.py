"""From a Job's own way of retrying to a task's."""

from ontick.api.model import Json
from ontick.core.cronjob.trigger import duration_of
from ontick.core.workload.template import is_single_pod

_DEFAULT_BACKOFF_LIMIT = 6
_MAX_ATTEMPTS = 1000
_DAY = 86400


def take_retries(job: Json, notes: list[str]) -> Json:
    """Take out of the Job spec `job` what a task says itself, and return the task's fields."""
    pod = job["template"]["spec"]
    in_place = pod.get("restartPolicy") == "OnFailure"
    if pod.get("restartPolicy"):
        pod["restartPolicy"] = "Never"
    if in_place:
        notes.append(
            "restartPolicy OnFailure becomes Never: a retry gets a new pod, "
            "so it runs the init containers again and finds an emptyDir empty"
        )
    if is_single_pod(job):
        fields = {"retry": _retry(job, in_place, notes)}
    else:
        notes.append("a Job of several pods keeps its own backoffLimit, and gets one attempt")
        fields = {"retry": {"maxAttempts": 1}}
    if job.get("podReplacementPolicy") == "Failed" or job.get("podFailurePolicy"):
        # Such a Job never replaces a pod that may still be running.
        fields["lease"] = {"onExpiry": "Wait"}
    return fields | _pending_timeout(job, notes)


def _retry(job: Json, in_place: bool, notes: list[str]) -> Json:
    limit = job.pop("backoffLimit", None)
    attempts = 1 + (_DEFAULT_BACKOFF_LIMIT if limit is None else limit)
    if attempts > _MAX_ATTEMPTS:
        notes.append(f"backoffLimit is cut to {_MAX_ATTEMPTS} attempts, the most for a task")
    retry: Json = {"maxAttempts": min(attempts, _MAX_ATTEMPTS)}
    if attempts == 1:
        return retry
    # A task's default delays are a Job's, 10s doubling up to 10m. The kubelet's stop at 5m.
    if in_place:
        retry["maxDelay"] = "5m"
    notes.append(
        "a retry waits between half and all of the Job's delay, "
        "and up to 5 evictions of a run do not count as failures"
    )
    if deadline := job.get("activeDeadlineSeconds"):
        retry["maxAge"] = duration_of(deadline)
        notes.append(
            "activeDeadlineSeconds now bounds each attempt, and retry.maxAge the start of the "
            "last, so a run that retries may last up to twice as long"
        )
    return retry


def _pending_timeout(job: Json, notes: list[str]) -> Json:
    """A Job waits for ever for its container to start. A task needs a limit."""
    if deadline := job.get("activeDeadlineSeconds"):
        return {"pendingTimeout": duration_of(deadline)}
    if job["template"]["spec"].get("initContainers"):
        notes.append("an attempt fails if its init containers take more than pendingTimeout, 1d")
        return {"pendingTimeout": duration_of(_DAY)}
    notes.append(
        "an attempt fails if its pod has not started within pendingTimeout, 10m; "
        "the CronJob waited for ever"
    )
    return {}
