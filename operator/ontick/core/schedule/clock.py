"""A clock that stands still in the time that a trigger's `except` covers."""

from bisect import bisect_left
from datetime import datetime, timedelta

from ontick.core.schedule.batches import Grid
from ontick.core.schedule.slots import Schedule

_SECOND = timedelta(seconds=1)


class Clock:
    def __init__(self, schedule: Schedule | None) -> None:
        self._seconds: Schedule | None = None
        """With a slot in each second that counts. None if all do."""
        if schedule and any(schedule.exclusions):
            self._seconds = Schedule(Grid(0, 1), schedule.zone, exclusions=schedule.exclusions)

    def between(self, start: datetime, end: datetime) -> timedelta:
        """How far it moves from `start` to `end`."""
        if not self._seconds:
            return max(end - start, timedelta(0))
        span = self._seconds.span(start - _SECOND, end - _SECOND)
        return span.size * _SECOND if span else timedelta(0)

    def runs_from(self, time: datetime) -> datetime | None:
        """The first whole second from about `time` on in which it runs, if there is one."""
        return self._seconds.next_after(time - _SECOND) if self._seconds else time

    def before(self, end: datetime, duration: timedelta, *, not_before: datetime) -> datetime:
        """The time from which it moves by `duration` until `end`."""
        if not self._seconds:
            return end - duration
        steps = range((end - not_before) // _SECOND + 1)
        back = bisect_left(steps, duration, key=lambda n: self.between(end - n * _SECOND, end))
        return end - back * _SECOND
