"""The parts of a task that metrics are made from."""

from typing import NamedTuple

from ontick.api.model import Json
from ontick.api.reasons import ConditionType, ProblemType
from ontick.core.workload.fields import time_of
from ontick.views.about import about
from ontick.views.problems import Health

_EXPECTATIONS = (ProblemType.NO_RECENT_SUCCESS, ProblemType.RUN_TOO_LONG)


class Figures(NamedTuple):
    """Times are Unix timestamps."""

    succeeded: int
    failed: int
    cancelled: int
    missed: int
    dead_letters: int
    problems: tuple[ProblemType, ...]
    has_expectations: bool
    allows_failures: bool
    """Whether expect.failuresInARow says that one failed run is no cause for alarm."""
    waiting_reason: str | None
    last_success: float | None
    last_run_seconds: float | None
    running_since: float | None
    """When the oldest run that has not ended started."""
    contacts: tuple[tuple[str, str], ...]
    """The owner and the runbook, as labels of a series."""

    @property
    def failing(self) -> bool:
        return ProblemType.FAILING in self.problems

    @property
    def expectation_missed(self) -> bool | None:
        return any(p in _EXPECTATIONS for p in self.problems) if self.has_expectations else None

    @property
    def awaits_replay(self) -> bool:
        """Whether it has a dead letter that no problem draws attention to."""
        return bool(self.dead_letters) and not (self.failing or self.allows_failures)


def read_figures(task: Json) -> Figures:
    status = task.get("status") or {}
    counts, conditions = status.get("counts", {}), status.get("conditions", ())
    starts = (_timestamp(run, "startTime") for run in status.get("active", ()))
    return Figures(
        succeeded=counts.get("succeeded", 0),
        failed=counts.get("failed", 0),
        cancelled=counts.get("cancelled", 0),
        missed=counts.get("missed", 0),
        dead_letters=len(status.get("deadLetters", ())),
        problems=tuple(dict.fromkeys(problem.type for problem in Health.of(task).listed)),
        has_expectations=any(c["type"] == ConditionType.MEETS_EXPECTATIONS for c in conditions),
        allows_failures=_allows_failures(task["spec"], status),
        waiting_reason=status.get("waitingReason"),
        last_success=_timestamp(status, "lastSuccessfulTime"),
        last_run_seconds=status.get("lastRunSeconds"),
        running_since=min(filter(None, starts), default=None),
        contacts=_contacts(task),
    )


def _allows_failures(spec: Json, status: Json) -> bool:
    inherited = {each["field"]: each["value"] for each in status.get("inherited", ())}
    own = (spec.get("expect") or {}).get("failuresInARow")
    return str(own or inherited.get("expect.failuresInARow", 1)) != "1"


def _contacts(task: Json) -> tuple[tuple[str, str], ...]:
    found = about(task)
    labels = {"owner": found.owner, "runbook": found.runbook, "runbook_url": found.runbook_link}
    return tuple((name, text) for name, text in labels.items() if text)


def _timestamp(section: Json, field: str) -> float | None:
    time = time_of(section, field)
    return time.timestamp() if time else None
