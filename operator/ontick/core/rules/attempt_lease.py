"""An attempt's lease: renewed while its node reports, left to run out when it does not."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from ontick.core.actions import RenewLease
from ontick.core.draft import Draft
from ontick.core.workload.job import Job
from ontick.core.workload.pod import Pod

# A kubelet needs a moment after the grace period to kill a pod and to say so.
_REPORTING_TIME = timedelta(seconds=10)


def _silent_since(draft: Draft, pod: Pod) -> datetime | None:
    if not pod.live:
        return None
    overdue = pod.must_end_by + _REPORTING_TIME if pod.must_end_by else None
    return pod.silent_since or (overdue if overdue and draft.reached_or_wake_at(overdue) else None)


def is_silent(draft: Draft, pod: Pod) -> bool:
    """Whether the pod's node has stopped reporting, or the pod outstays its grace period."""
    return _silent_since(draft, pod) is not None


def running_out_at(draft: Draft, job: Job | None, pods: Sequence[Pod]) -> datetime | None:
    """When the lease ends, if it is no longer being renewed."""
    silences = [since for pod in pods if (since := _silent_since(draft, pod))]
    if not silences:
        return None
    # A renewed lease always has half its life left. Granting that much keeps a time without an
    # operator from counting against the attempt.
    earliest = min(silences) + draft.spec.lease.duration / 2
    return max(earliest, job.lease_expiry) if job and job.lease_expiry else earliest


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
