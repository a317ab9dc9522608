"""The one function that yields slots, `Schedule._batches`, and the questions built on it.

No question visits each slot or each day. Slots come up to a year at a time, cut only where the
clocks change or `except` leaves a gap, so the cost grows with those alone.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from ontick.core.schedule.batches import Batch, FilteredBatch, Grid
from ontick.core.schedule.calendar import Calendar, Weeks
from ontick.core.schedule.cron import Cron
from ontick.core.schedule.cron_set import CronSet, cron_set
from ontick.core.schedule.exclusions import Exclusions
from ontick.core.schedule.minutes import DAY, date_of, day_of, keep
from ontick.core.schedule.moves import Moves
from ontick.core.schedule.zones import Stretch, stretches

EPOCH = datetime.fromtimestamp(0, UTC)
END_OF_TIME = int(datetime(9000, 1, 1, tzinfo=UTC).timestamp())
# The rarest expression, a fifth Monday in February, recurs within 40 years.
_HORIZON = 41 * 366 * DAY
# Most next slots are near, and a short batch costs less than a long one.
_SEARCHES = (2 * DAY, 40 * DAY, _HORIZON)


class Span(NamedTuple):
    """The slots in some range of time."""

    size: int
    first: datetime
    last: datetime


@dataclass(frozen=True)
class Successes:
    """The slots that another task has succeeded for, as far as they are known."""

    task: str
    slots: tuple[int, ...] = ()


@dataclass(frozen=True)
class Schedule:
    """All slots of a trigger. Two schedules are equal if they are written to the same effect."""

    source: tuple[Cron, ...] | Grid | Successes
    zone: ZoneInfo
    start: int = 0
    end: int = END_OF_TIME
    exclusions: Exclusions = Exclusions()  # noqa: RUF009 (it is a tuple)
    weeks: Weeks | None = None
    move: int = 0
    """Where a cron slot goes that `except` covers: 1 for later days, -1 for earlier, 0 nowhere."""
    cut_out: Exclusions = Exclusions()  # noqa: RUF009
    """Gaps that are no part of the trigger. Their slots are gone, and do not move."""
    by_wall_clock: bool = False
    """As a CronJob: a time that a clock change leaves out has no slot, and a repeated one two."""

    def of_cron_job(self) -> "Schedule":
        """The slots that a CronJob has, which knows nothing of the rest of the trigger."""
        return Schedule(self.source, self.zone, by_wall_clock=True) if self.crons else self

    def has(self, slot: datetime) -> bool:
        return self.next_after(slot - timedelta(seconds=1)) == slot

    @property
    def crons(self) -> tuple[Cron, ...]:
        return self.source if isinstance(self.source, tuple) else ()

    def with_successes(self, slots: Sequence[datetime]) -> "Schedule":
        """For afterTask: the schedule with these slots, where the rest of the trigger allows."""
        if not (slots and isinstance(self.source, Successes)):
            return self
        known = tuple(int(slot.timestamp()) for slot in slots)
        source = Successes(self.source.task, known)
        return replace(self, source=source, start=max(self.start, known[0]))

    def next_after(self, after: datetime) -> datetime | None:
        """The first slot later than `after`, if there is one."""
        return _next_after(self, math.floor(after.timestamp()))

    def slots_after(self, after: datetime) -> Iterator[datetime]:
        while slot := self.next_after(after):
            start = int(slot.timestamp())
            for slots in self.ranges(start, start + _SEARCHES[1]):
                yield from map(_instant, slots)
            after = _instant(start + _SEARCHES[1])

    def span(self, after: datetime, until: datetime) -> Span | None:
        """The slots later than `after` and not later than `until`, if there are any."""
        first = self.next_after(after)
        if first is None or first > until:
            return None
        return _span(self, int(first.timestamp()), math.floor(until.timestamp()))

    def ranges(self, start: int, end: int) -> Iterator[range]:
        """Each slot from `start` to `end` inclusive, in order, all in Unix seconds."""
        for batch in self._batches(start, end):
            yield from batch.ranges()

    def naming(self, slot: datetime) -> list[Cron]:
        """The cron expressions that name the time which the clock shows at `slot`."""
        day, minute = self._day_and_minute(slot)
        return [cron for cron in self.crons if cron_set((cron,)).by_day(day, day)[0] >> minute & 1]

    def moved_from(self, slot: datetime) -> list[date]:
        """The days from which `onExcept` has moved a slot to `slot`, in order."""
        moves = _moves(self) if self.move else None
        return sorted(map(date_of, moves.origins(*self._day_and_minute(slot)))) if moves else []

    def _batches(self, start: int, end: int) -> Iterator[Batch]:
        """The slots from `start` to `end` inclusive, in order, in batches that are not empty."""
        source, calendar = self.source, Calendar(self.zone, self.exclusions, self.weeks)
        left = self.cut_out.between_gaps(max(start, self.start), min(end, self.end))
        times = (time for each in left for time in self.exclusions.between_gaps(*each))
        if isinstance(source, Successes):
            known = (at for low, high in times for at in source.slots if low <= at <= high)
            seconds = (part for at in known for part in stretches(self.zone, at, at))
            return filter(None, (_grid_batch(Grid(0, 1), part, calendar) for part in seconds))
        if isinstance(source, Grid) and not (self.exclusions.recurring or self.weeks):
            return filter(None, (Batch(source.between(*each)) for each in times))
        parts = (part for each in times for part in stretches(self.zone, *each))
        if isinstance(source, Grid):
            return filter(None, (_grid_batch(source, part, calendar) for part in parts))
        if self.by_wall_clock:
            parts = (part._replace(shift=0) for part in parts)
        crons, moves = cron_set(source), _moves(self) if self.move else None
        return filter(None, (_cron_batch(crons, part, calendar, moves) for part in parts))

    def _day_and_minute(self, slot: datetime) -> tuple[int, int]:
        wall = slot.astimezone(self.zone)
        return day_of(wall), 60 * wall.hour + wall.minute


@lru_cache(maxsize=1024)
def _next_after(schedule: Schedule, after: int) -> datetime | None:
    start = searched = max(after + 1, schedule.start)
    for length in _SEARCHES:
        for batch in schedule._batches(searched, start + length):
            return _instant(batch.first())
        searched = start + length + 1
    return None


@lru_cache(maxsize=16)  # One decision may ask the same several times.
def _span(schedule: Schedule, first: int, end: int) -> Span:
    batches = list(schedule._batches(first, end))
    return Span(sum(each.size() for each in batches), _instant(first), _instant(batches[-1].last()))


@lru_cache(maxsize=8)
def _moves(schedule: Schedule) -> Moves:
    calendar = Calendar(schedule.zone, schedule.exclusions, schedule.weeks)
    return Moves(calendar, cron_set(schedule.crons), schedule.move, schedule.start, schedule.end)


def _grid_batch(grid: Grid, stretch: Stretch, calendar: Calendar) -> Batch:
    if not (ticks := grid.between(stretch.start, stretch.end)):
        return Batch(ticks)
    first, last = (ticks[0] + stretch.offset) // DAY, (ticks[-1] + stretch.offset) // DAY
    days = calendar.in_chosen_weeks(calendar.allowed(first, last), first)
    return FilteredBatch(ticks, first * DAY - stretch.offset, days)


def _cron_batch(crons: CronSet, stretch: Stretch, calendar: Calendar, moves: Moves | None) -> Batch:
    if not (ticks := Grid(-stretch.offset, 60).between(stretch.start, stretch.end)):
        return Batch(ticks)
    first, last = (ticks[0] + stretch.offset) // DAY, (ticks[-1] + stretch.offset) // DAY
    if stretch.shift < 0:  # Fixed times of day, moved ones too, have fired the first time round.
        crons, moves = crons.not_fixed, None
    if stretch.shift > 0 and _jumps_over_a_slot(crons, stretch, calendar, moves):
        days = calendar.allowed(first, last)
    else:
        named = calendar.in_chosen_weeks(crons.by_day(first, last), first)
        days = calendar.only_allowed(named, first)
        days = moves.added_to(days, first) if moves else days
    return (
        FilteredBatch(ticks, first * DAY - stretch.offset, days) if any(days) else Batch(range(0))
    )


def _jumps_over_a_slot(
    crons: CronSet, stretch: Stretch, calendar: Calendar, moves: Moves | None
) -> bool:
    """Whether the clock has just left out a fixed time of day, which then fires at once."""
    wall = stretch.start + stretch.offset
    first, last = (wall - stretch.shift) // DAY, wall // DAY
    days = calendar.in_chosen_weeks(crons.fixed.by_day(first, last), first)
    if moves:  # What has moved away does not fire here as well.
        days = moves.added_to(calendar.only_allowed(days, first), first)
    keep(days, wall - stretch.shift - first * DAY, wall - first * DAY)
    return any(days)


def _instant(at: int) -> datetime:
    return datetime.fromtimestamp(at, UTC)
