"""What a route can be told of."""

from collections.abc import Set
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple, assert_never

from pydantic import BaseModel

from ontick.api.reasons import ProblemType
from ontick.views.about import About


class Event(StrEnum):
    OVERDUE = "Overdue"
    STALLED = "Stalled"
    CANNOT_START = "CannotStart"
    FAILED = "Failed"
    MISSED = "Missed"
    BYPASSED = "Bypassed"
    LATE = "Late"
    EXPECTATION_MISSED = "ExpectationMissed"
    RECOVERED = "Recovered"
    RESOLVED = "Resolved"


def opening_event(problem: ProblemType) -> Event:
    match problem:
        case ProblemType.FAILING:
            return Event.FAILED
        case ProblemType.MISSING_SLOTS:
            return Event.MISSED
        case ProblemType.NO_RECENT_SUCCESS | ProblemType.RUN_TOO_LONG:
            return Event.EXPECTATION_MISSED
        case (
            ProblemType.OVERDUE
            | ProblemType.STALLED
            | ProblemType.CANNOT_START
            | ProblemType.BYPASSED
            | ProblemType.LATE
        ):
            return Event(problem)
    assert_never(problem)


def closing_event(problem: ProblemType) -> Event:
    return Event.RECOVERED if problem == ProblemType.FAILING else Event.RESOLVED


def asks_for_end(events: Set[Event], problem: ProblemType) -> bool:
    """With [Stalled, Resolved], only stalls are resolved. With [Resolved] alone, all are."""
    closing = closing_event(problem)
    chosen = events & {
        opening_event(each) for each in ProblemType if closing_event(each) == closing
    }
    return closing in events and (not chosen or opening_event(problem) in chosen)


class Detail(BaseModel, frozen=True):
    """This is stored in the outbox: give each new field a default."""

    time: datetime
    reason: str
    message: str
    listed: bool = True
    """False for what opens no problem: a partial run, or missed slots with a later one started."""
    task_uid: str | None = None
    about: About = About()
    run: int | None = None
    slot: str | None = None
    """The run's scheduledTime. It tells apart runs that had the same id."""
    attempt: int | None = None
    """The attempt that failed."""
    output: str | None = None
    """What that attempt's container wrote. It goes only where a route asks for it."""


class Began(NamedTuple):
    """A problem has begun, has happened again, or has another reason."""

    problem: ProblemType
    detail: Detail
    times: int = 1
    """With 0 it is old news, so only its end is announced."""


class Ended(NamedTuple):
    problem: ProblemType
    detail: Detail


News = Began | Ended

DELETED = "Deleted"
"""The reason of an end, when the task has gone."""
