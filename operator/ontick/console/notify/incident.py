"""One problem of one task, and what one URL has been told of it. No I/O and no clock.

The next message is whatever brings the receiver's belief in line with the facts. So news may
come in at any time, also while a message is on its way, and none is left over or out of order.
"""

from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel, Field

from ontick.console.notify import pacing
from ontick.console.notify.events import DELETED, Detail


class Wishes(BaseModel, frozen=True):
    """What the routes to one URL ask for."""

    start: bool = True
    end: bool = True
    output: bool = False
    pages: bool = False
    """The receiver keeps incidents by key, so it must know of each start and end at once."""


class Update(NamedTuple):
    """What to say next."""

    due: datetime
    ends: bool
    detail: Detail
    times: int
    """How often the problem has happened since the last message."""


class Incident(BaseModel):
    """This is stored in the outbox: give each new field a default."""

    wishes: Wishes
    detail: Detail
    """The last time that it happened."""
    open: bool = False
    end: Detail | None = None
    unsent: int = 0

    announced: bool = False
    """Whether the receiver believes that the problem is open."""
    reasons: list[str] = Field(default_factory=list)
    """Those that the receiver has heard since the last all-clear. Any other is sent at once."""
    repeats: int = 0
    quiet_until: datetime | None = None
    endings: int = 0
    no_end_until: datetime | None = None
    """This holds back the all-clear of a problem that comes and goes."""

    def begin(self, detail: Detail, times: int) -> None:
        if detail.time - (self.end or self.detail).time > pacing.FORGET_AFTER:
            self.reasons, self.repeats, self.endings = [], 0, 0
        if detail.listed:
            if self.wishes.pages and not self.open:  # The end may have arrived unrecorded.
                self.announced = False
            self.open, self.end = True, None
        if not (times and self.wishes.start):
            self.announced |= detail.listed and not self.unsent
        if detail.listed or not (self.unsent and self.detail.listed):
            self.detail = detail
        self.unsent += times if self.wishes.start else 0

    def finish(self, end: Detail) -> None:
        if self.open:
            self.open, self.end = False, end

    def next_update(self) -> Update | None:
        if self.end and self.announced and self.wishes.end:
            at_once = self.wishes.pages or self.end.reason == DELETED
            due = self.end.time if at_once else _later(self.end.time, self.no_end_until)
            return Update(due, True, self.end, self.unsent)
        unknown = self.detail.listed and not self.announced
        if not (self.unsent or (self.open and unknown and self.wishes.start)):
            return None
        at_once = unknown or self.detail.reason not in self.reasons
        due = self.detail.time if at_once else _later(self.detail.time, self.quiet_until)
        return Update(due, False, self.detail, self.unsent)

    def count_sent(self, update: Update, now: datetime) -> None:
        self.unsent = max(self.unsent - update.times, 0)  # More may have come in meanwhile.
        if update.ends:
            self.announced, self.reasons, self.repeats = False, [], 0
            self.endings += 1
            self.no_end_until = now + pacing.quiet_after(self.endings)
        else:
            self.announced |= update.detail.listed
            self.reasons = sorted({*self.reasons, update.detail.reason})
            self.repeats += 1
            quiet = pacing.LONGEST_QUIET if self.wishes.pages else pacing.quiet_after(self.repeats)
            self.quiet_until = now + quiet

    @property
    def over_since(self) -> datetime | None:
        """When the problem, and the quiet after its messages, ended."""
        last = (self.end or self.detail).time
        return None if self.open else _later(_later(last, self.quiet_until), self.no_end_until)


def _later(time: datetime, other: datetime | None) -> datetime:
    return max(time, other or time)
