"""What a check of the task's health finds."""

from datetime import datetime
from typing import NamedTuple

from ontick.api.status import Problem


class Cause(NamedTuple):
    reason: str
    message: str
    since: datetime
    """When it began, as far as the status shows. A problem that is open keeps its own time."""
    run: int | None = None

    @classmethod
    def of(cls, problem: Problem | None) -> "Cause | None":
        """The cause that keeps an open problem as it is."""
        return cls(problem.reason, problem.message, problem.since, problem.run) if problem else None
