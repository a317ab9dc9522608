"""All that is wrong with a task: what its status lists, and whether an operator is at work on it.

The command line, the pages and the notifications read this, and have no rules of their own.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import ValidationError

from ontick.api.model import Json
from ontick.api.reasons import Phase, ProblemType
from ontick.api.status import Problem
from ontick.core.workload.fields import time_of
from ontick.views.run_words import stamp

OVERDUE_AFTER = timedelta(minutes=2)

# For a status with no nextUpdateTime: the field that says when the operator acts next.
_NEXT_ACT = {Phase.SCHEDULED: "nextRunTime", Phase.SUSPENDED: "suspendedUntil"}


@dataclass(frozen=True, slots=True)
class Health:
    """Small enough to keep for each task of a fleet, and to ask again as time passes."""

    listed: tuple[Problem, ...] = ()
    """The entries of status.problems."""
    update_due: datetime | None = None
    """When a working operator would have changed the status."""
    seen: bool = True

    @classmethod
    def of(cls, task: Json) -> "Health":
        """From a task as the API server gives it. One that is being deleted has no problems."""
        metadata, status = task["metadata"], task.get("status") or {}
        if metadata.get("deletionTimestamp"):
            return cls()
        if "phase" not in status:
            return cls(update_due=time_of(metadata, "creationTimestamp"), seen=False)
        listed = filter(None, map(_read_problem, status.get("problems") or ()))
        return cls(tuple(listed), _update_due(status))

    def problems(self, now: datetime) -> tuple[Problem, ...]:
        """The most urgent first. `now` is the last time at which the task was known to be so."""
        if not self.update_due or now <= self.update_due + OVERDUE_AFTER:
            return self.listed
        what = "was due to act on the task at" if self.seen else "has not seen the task since"
        overdue = Problem(
            type=ProblemType.OVERDUE,
            reason="NoOperator",
            since=self.update_due,
            message=f"The operator {what} {stamp(self.update_due)}; "
            "check that one is running and serves this namespace",
        )
        return (overdue, *self.listed)


def _read_problem(entry: Json) -> Problem | None:
    try:
        return Problem.model_validate(entry)
    except ValidationError:  # A newer operator may know more types.
        return None


def _update_due(status: Json) -> datetime | None:
    if promised := time_of(status, "nextUpdateTime"):
        return promised
    field = _NEXT_ACT.get(status["phase"])
    waits = status["phase"] == Phase.SCHEDULED and "waitingReason" in status
    return time_of(status, field) if field and not waits else None
