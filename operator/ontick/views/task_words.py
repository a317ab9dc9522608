"""A task's policy and totals in words, and whether its status can be trusted."""

from ontick.api.scalars import format_duration
from ontick.api.spec import Backoff, TaskSpec
from ontick.api.status import TaskStatus
from ontick.api.task import ScheduledTask
from ontick.views.words import counted


def policy(spec: TaskSpec) -> str:
    retry = spec.retry
    attempts = counted(retry.max_attempts, "attempt")
    if retry.max_attempts > 1:
        growth = " and doubling" if retry.backoff == Backoff.EXPONENTIAL else ""
        attempts += f", {format_duration(retry.delay)} apart{growth}"
    parts = [spec.concurrency_policy.value, attempts]
    if spec.attempt_timeout:
        parts.append(f"at most {format_duration(spec.attempt_timeout)} each")
    if spec.pool:
        parts.append(f"pool {spec.pool}")
    if spec.mutex:
        parts.append(f"mutex {spec.mutex}")
    return "; ".join(parts)


def totals(status: TaskStatus) -> str:
    counts = ((name.replace("_", " "), count) for name, count in status.counts if count)
    return ", ".join(f"{count:,} {name}" for name, count in counts)


def is_observed(task: ScheduledTask) -> bool:
    """Whether the operator has dealt with the task's present spec."""
    return task.status.observed_generation >= task.metadata.generation
