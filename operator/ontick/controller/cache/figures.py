"""The numbers in a task's status that metrics are made from."""

from typing import NamedTuple

from ontick.api.model import Json
from ontick.api.reasons import ConditionType, RunState
from ontick.core.workload.fields import time_of


class Figures(NamedTuple):
    """Times are Unix timestamps."""

    succeeded: int
    failed: int
    cancelled: int
    missed: int
    dead_letters: int
    failing: bool
    """Whether a run has failed since one last succeeded."""
    expectation_missed: bool | None
    waiting_reason: str | None
    last_success: float | None
    last_run_seconds: float | None
    running_since: float | None
    """When the oldest run that has not ended started."""


def read_figures(status: Json) -> Figures:
    counts = status.get("counts", {})
    conditions = {each["type"]: each["status"] for each in status.get("conditions", ())}
    meets = conditions.get(ConditionType.MEETS_EXPECTATIONS)
    starts = (_timestamp(run, "startTime") for run in status.get("active", ()))
    return Figures(
        succeeded=counts.get("succeeded", 0),
        failed=counts.get("failed", 0),
        cancelled=counts.get("cancelled", 0),
        missed=counts.get("missed", 0),
        dead_letters=len(status.get("deadLetters", ())),
        failing="consecutiveFailures" in status or status.get("lastResult") == RunState.FAILED,
        expectation_missed=None if meets is None else meets == "False",
        waiting_reason=status.get("waitingReason"),
        last_success=_timestamp(status, "lastSuccessfulTime"),
        last_run_seconds=status.get("lastRunSeconds"),
        running_since=min(filter(None, starts), default=None),
    )


def _timestamp(section: Json, field: str) -> float | None:
    time = time_of(section, field)
    return time.timestamp() if time else None
