"""What a decision has to tell, for Events, logs and metrics."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from ontick.api.reasons import AttemptReason, EventReason, RunState, SkipReason


@dataclass(frozen=True)
class Notice:
    """Something to tell people, by Event and by log."""

    reason: EventReason
    message: str
    run: int | None = None
    attempt: int | None = None
    detail: str | None = None
    """Text from a pod, a user or the API server. It may quote secrets, so logs leave it out."""


@dataclass(frozen=True)
class SlotClaimed:
    due: datetime


@dataclass(frozen=True)
class SlotsSkipped:
    reason: SkipReason
    count: int
    lateness: timedelta


@dataclass(frozen=True)
class AttemptEnded:
    reason: AttemptReason


@dataclass(frozen=True)
class RunEnded:
    run: int
    attempt: int | None
    result: RunState
    duration: timedelta | None


Report = Notice | SlotClaimed | SlotsSkipped | AttemptEnded | RunEnded
