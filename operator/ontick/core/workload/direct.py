"""The pod and the status of a Job that the operator manages, as the Job controller writes them.

`status.active` is the lock on the Job's one pod. A guarded write sets it before the pod is sent.
It goes back to 0 only if that pod is known to have been refused, or when the Job finishes.
"""

from datetime import datetime

from ontick.api.model import Json
from ontick.api.names import digest
from ontick.api.scalars import format_instant
from ontick.core.workload.job import Ending, Job

_FAILURES = {
    "BackoffLimitExceeded": "Job has reached the specified backoff limit",
    "DeadlineExceeded": "Job was active longer than specified deadline",
}
_SUCCESS = {"reason": "CompletionsReached", "message": "Reached expected number of succeeded pods"}


def pod_manifest(job: Json) -> Json:
    """The pod of a Job as it is stored, and so with all that webhooks have added to it."""
    name, uid, template = job["metadata"]["name"], job["metadata"]["uid"], job["spec"]["template"]
    given = template.get("metadata") or {}
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            **{key: given[key] for key in ("labels", "annotations", "finalizers") if key in given},
            "name": f"{name}-{digest(uid, 5)}",
            "generateName": f"{name}-",  # Webhooks read the name of the workload from it.
            "namespace": job["metadata"]["namespace"],
            "ownerReferences": [owner | {"controller": True, "blockOwnerDeletion": True}],
        },
        "spec": template["spec"],
    }


def ending_of(*, succeeded: bool, past_deadline: bool, time: datetime) -> Ending:
    reason = "" if succeeded else "DeadlineExceeded" if past_deadline else "BackoffLimitExceeded"
    return Ending(succeeded=succeeded, reason=reason, message=_FAILURES.get(reason, ""), time=time)


def active_status(job: Job, now: datetime) -> Json:
    """A merge patch. It leaves `ready` out, since keeping that true would cost a write."""
    return {
        "startTime": _in_seconds(job.started_at or now),
        "active": 1,
        "terminating": 0,
        "uncountedTerminatedPods": {},
    }


def final_status(job: Job, ending: Ending, *, had_pod: bool) -> Json:
    """A merge patch. The API server accepts a final condition only beside its interim one."""
    assert ending.time
    time = _in_seconds(max(ending.time, job.started_at or ending.time))
    status = active_status(job, ending.time) | {"active": None, "ready": 0}
    if ending.succeeded:
        kinds, words = ("SuccessCriteriaMet", "Complete"), _SUCCESS
        status |= {"succeeded": 1, "completionTime": time}
    else:
        kinds = "FailureTarget", "Failed"
        words = {"reason": ending.reason, "message": ending.message}
        status |= {"failed": 1} if had_pod else {}
    holds = {"status": "True", "lastProbeTime": time, "lastTransitionTime": time}
    return status | {"conditions": [{"type": kind, **holds, **words} for kind in kinds]}


def _in_seconds(instant: datetime) -> str:
    return format_instant(instant.replace(microsecond=0))
