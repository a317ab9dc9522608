"""What a route can be told of."""

from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel


class Event(StrEnum):
    """In the order in which they are sent, so that a recovery comes after its failure."""

    FAILED = "Failed"
    RECOVERED = "Recovered"
    MISSED = "Missed"
    STALLED = "Stalled"
    EXPECTATION_MISSED = "ExpectationMissed"
    OVERDUE = "Overdue"


class Detail(BaseModel, frozen=True):
    """This is stored in the outbox: give each new field a default."""

    reason: str | None = None
    message: str | None = None
    run: int | None = None
    attempt: int | None = None
    attempt_reason: str | None = None
    exit_code: int | None = None
    output: str | None = None
    """The attempt's message. It is the end of a log, so it goes only where a route asks for it."""


@dataclass(frozen=True)
class News:
    event: Event
    detail: Detail
    count: int = 1
