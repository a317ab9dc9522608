"""Each scenario runs one repeat, and returns its raw measurements as JSON values."""

from collections.abc import Callable

from devtools.bench.scenarios import (
    claim,
    cost,
    cron_job_audit,
    crowd,
    fleet,
    following,
    heap,
    jitter,
    lone,
    mutex,
    pages,
    policies,
    recorder,
    soak,
    steady,
    submitted,
    writes,
)
from devtools.bench.trial import Trial
from devtools.cluster.client import Object

SCENARIOS: dict[str, Callable[[Trial], Object]] = {
    "jitter": jitter.measure,
    "writes": writes.measure,
    "crowd": crowd.measure_at_default_limits,
    "lifted": crowd.measure_at_lifted_limits,
    "jitter-direct": jitter.measure_direct,
    "steady": steady.measure,
    "cost": cost.measure,
    "claim": claim.measure,
    "mutex": mutex.measure,
    "lone": lone.measure,
    "fleet": fleet.measure,
    "huge": fleet.measure_huge,
    "policies": policies.measure,
    "heap": heap.measure,
    "audit": cron_job_audit.measure,
    "shared": following.measure_shared_crowd,
    "unrelated": following.measure_unrelated_jobs,
    "submitted": submitted.measure,
    "recorder": recorder.measure,
    "pages": pages.measure,
    "soak": soak.measure,
}
