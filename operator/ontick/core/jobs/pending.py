"""Why an attempt has not started, and when to ask about it again."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from ontick.api.reasons import WaitingReason
from ontick.api.status import Attempt
from ontick.core.draft import Draft, Wait
from ontick.core.workload import outcome
from ontick.core.workload.job import Job
from ontick.core.workload.pod import Pod

WATCH_TIMEOUT = timedelta(seconds=5)
# How long a pod may have no container before Events are asked for the cause.
CONTAINER_DELAY = timedelta(seconds=5)
_NODE_DELAY = timedelta(seconds=15)  # Longer than a crowd waits for the scheduler.

JOB_CONTROLLER_CURE = "if that is common, see the operator's --launcher direct"


def awaits_watches(draft: Draft, attempt: Attempt) -> bool:
    """Whether the cache has yet to show a pod that was just created. A live read would not help."""
    last = draft.snapshot.memory.pod_tries.get(attempt.job)
    if not (last and last.watched) or (draft.last_known_job(attempt) and draft.pods_of(attempt)):
        return False
    return not draft.reached_or_wake_at(last.reply.time + WATCH_TIMEOUT)


def why_pod_is_pending(draft: Draft, job: Job, pod: Pod, since: datetime) -> Wait | None:
    """None while the delay is still a normal one."""
    if cause := _cause_in_status(pod):
        return cause
    if pod.accepted:
        if not draft.reached_or_wake_at(since + CONTAINER_DELAY):
            return None
        text = draft.require_warning(job.name, pod.uid, since) or "its container is being created"
        # The newest warning may be an old one. Only one about a missing Secret or the like lasts.
        return Wait(WaitingReason.CONTAINER_NOT_STARTED, text, refused="not found" in text)
    if not draft.reached_or_wake_at(since + min(_NODE_DELAY, draft.spec.pending_timeout)):
        return None
    if pod.node:
        return Wait(WaitingReason.NODE_SILENT, f"node {pod.node} has not accepted its pod")
    text = "no scheduler has placed its pod"
    if pod.gated:
        text = "its pod's scheduling gate could not be removed; see the operator's log"
    return Wait(WaitingReason.POD_NOT_SCHEDULED, text)


def explain_running(draft: Draft, pod: Pod, stuck: Sequence[Pod]) -> Wait | None:
    """What is unusual about an attempt whose `pod` has started, while those in `stuck` have not."""
    exited = [c.name for c in pod.containers if c.exit_code is not None]
    remaining = [c.name for c in pod.containers if c.exit_code is None]
    if cause := next(filter(None, map(_cause_in_status, stuck)), None):
        return Wait(cause.reason, f"is running, but not all its pods: {cause.text}")
    if pod.deleted_at:
        text = f"was disrupted, and waits for pod {pod.name} to end"
        return Wait(WaitingReason.POD_STOPPING, text)
    if exited and remaining and not draft.spec.main_container:
        return Wait(
            WaitingReason.SIDECAR_RUNNING,
            f"waits for container {remaining[0]}, although {exited[0]} has exited; "
            "set mainContainer if that is a sidecar",
        )
    return None


def _cause_in_status(pod: Pod) -> Wait | None:
    if pod.unschedulable:
        text = f"its pod is not scheduled: {pod.unschedulable}"
        return Wait(WaitingReason.POD_NOT_SCHEDULED, text)
    if not (cause := outcome.why_not_started(pod)):
        return None
    return Wait(WaitingReason.CONTAINER_NOT_STARTED, cause, refused=outcome.is_refused(pod))
