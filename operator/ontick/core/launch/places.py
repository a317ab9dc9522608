"""The places in pools and mutexes that a task holds: each from its claim until its pods have ended.

The status usually tells. Jobs and pods tell when the task or its status is gone, or when the
operator cannot read the task and so records no outcome.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from ontick.api.model import Json
from ontick.api.reasons import ConditionType, StallReason
from ontick.core.stored_task import running_attempts
from ontick.core.workload.fields import Place
from ontick.core.workload.job import Job
from ontick.core.workload.pod import Pod

_UNREADABLE = (StallReason.INVALID_SPEC, StallReason.INVALID_STATUS, StallReason.INTERNAL_ERROR)


class Claim(NamedTuple):
    """A running attempt, as the status has it."""

    job: str
    job_seen: bool
    place: Place
    observed: bool
    """Whether its end will be recorded."""


class Holdings(NamedTuple):
    places: list[Place]
    review_at: datetime | None
    """When one of them may be given up, although nothing changes in the cluster."""


def read_claims(status: Json) -> tuple[Claim, ...]:
    observed = not any(
        each["type"] == ConditionType.STALLED and each.get("reason") in _UNREADABLE
        for each in status.get("conditions", ())
    )
    return tuple(
        Claim(each["job"], "jobUID" in each, Place(each.get("pool"), each.get("mutex")), observed)
        for each in running_attempts(status)
    )


def holdings(
    claims: Sequence[Claim],
    jobs: Sequence[Job],
    pods: Sequence[Pod],
    *,
    lost_status_of: str | None,
    shard: str | None,
    now: datetime,
) -> Holdings:
    """`lost_status_of` is the task's UID while it has no status, which its Jobs will rebuild."""
    held = {c.job: c.place for c in claims if c.observed or not _has_ended(c, jobs, pods)}
    for job in jobs if lost_status_of else ():
        if job.place and job.owner_uid == lost_status_of and not (job.ending or job.gated):
            held[job.name] = job.place
    ends = []
    for pod in pods:
        if pod.place and pod.place.shard == shard and pod.job not in held and _may_run(pod, now):
            held[pod.job] = pod.place
            ends.append(pod.overdue_at)
    return Holdings(list(held.values()), min(filter(None, ends), default=None))


def _may_run(pod: Pod, now: datetime) -> bool:
    """A pod on a silent node may never be seen to end, so it holds nothing by itself."""
    silent = pod.silent_since or (pod.overdue_at and pod.overdue_at <= now)
    return pod.live and not (pod.gated or silent)


def _has_ended(claim: Claim, jobs: Sequence[Job], pods: Sequence[Pod]) -> bool:
    own = [pod for pod in pods if pod.job == claim.job]
    if any(pod.live for pod in own):
        return False
    job = next((job for job in jobs if job.name == claim.job), None)
    return bool(job.ending or (job.simple and own)) if job else claim.job_seen
