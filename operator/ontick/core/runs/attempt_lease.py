"""An attempt's lease: renewed while its node reports, left to run out when it does not."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from ontick.api.spec import OnExpiry
from ontick.api.status import Attempt
from ontick.core.actions import RenewLease
from ontick.core.draft import Draft
from ontick.core.workload.job import Job
from ontick.core.workload.outcome import started_at, why_not_started
from ontick.core.workload.pod import Pod

# After an outage of the API server, kubelets need this long to connect again and report.
_RECONNECTION_TIME = timedelta(minutes=1)


def _silent_since(draft: Draft, pod: Pod) -> datetime | None:
    if not pod.live:
        return None
    overdue = pod.overdue_at
    return pod.silent_since or (overdue if overdue and draft.reached_or_wake_at(overdue) else None)


def is_silent(draft: Draft, pod: Pod) -> bool:
    """Whether the pod's node has stopped reporting, or the pod exceeds its grace period."""
    return _silent_since(draft, pod) is not None


def running_out_at(draft: Draft, job: Job | None, pods: Sequence[Pod]) -> datetime | None:
    """When the lease ends, if it is no longer being renewed."""
    silences = [since for pod in pods if (since := _silent_since(draft, pod))]
    if not silences:
        return None
    earliest = _lost_at(draft, min(silences))
    return max(earliest, job.lease_expiry) if job and job.lease_expiry else earliest


def _lost_at(draft: Draft, silent_since: datetime) -> datetime:
    """Half a lease of silence, which counts only while this leader could have heard the node."""
    half, leading_since = draft.spec.lease.duration / 2, draft.snapshot.leader.since
    if silent_since < leading_since:
        return leading_since + max(half, _RECONNECTION_TIME)
    return silent_since + half


def awaits_reports(draft: Draft, attempt: Attempt, pods: Sequence[Pod]) -> bool:
    """Whether a pod's status may be out of date because of an outage before this leader's term.

    If so, the task is woken when kubelets have had time to report.
    """
    leading_since = draft.snapshot.leader.since
    doubtful = (
        pod.silent_since or not (started_at(pod, draft.spec.main_container) or why_not_started(pod))
        for pod in pods
        if pod.live and pod.node
    )
    return (
        (attempt.start_time or draft.now) < leading_since
        and any(doubtful)
        and not draft.reached_or_wake_at(leading_since + _RECONNECTION_TIME)
    )


def requeues(draft: Draft, job: Job | None) -> bool:
    """Whether the end of a lease is acted on. A Job that the task did not make is left alone."""
    return draft.spec.lease.on_expiry == OnExpiry.REQUEUE and not (job and draft.only_observes(job))


def pods_to_replace(draft: Draft, attempt: Attempt, job: Job | None) -> list[Pod]:
    """The lost pods of a Job of several pods. The Job replaces them, and its attempt goes on."""
    if job is None or job.single_pod or job.has_failure_policy or attempt.stop_time:
        return []
    job_spec = (draft.spec.job_template or {}).get("spec")
    waits = isinstance(job_spec, dict) and job_spec.get("podReplacementPolicy") == "Failed"
    if waits or not requeues(draft, job):
        return []
    return [
        pod
        for pod in draft.pods_of(attempt)
        if (since := _silent_since(draft, pod)) and draft.reached_or_wake_at(_lost_at(draft, since))
    ]


def renew(draft: Draft, job: Job) -> None:
    """Renew at half-life, and take over from an earlier leader."""
    leader, duration = draft.snapshot.leader, draft.spec.lease.duration
    renewed_at = job.lease_expiry - duration if job.lease_expiry else None
    if (
        renewed_at is None
        or renewed_at > draft.now + duration  # The duration has been shortened.
        # Comparing times keeps two shards that overlap by mistake from taking turns without end.
        or (job.lease_holder != leader.identity and renewed_at < leader.since)
        or draft.reached_or_wake_at(renewed_at + duration / 2)
    ):
        draft.actions.append(RenewLease(job, leader.identity, draft.now + duration))
        draft.wake_in(duration / 2)
