"""Slots in bulk: counted, and searched for their first and last, without visiting each."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress, cycle
from math import gcd
from operator import and_

from ontick.core.schedule.minutes import DAY, Minutes, keep, rows


@dataclass(frozen=True)
class Grid:
    """Slots at anchor + n x period."""

    anchor: int
    period: int

    def between(self, start: int, end: int) -> range:
        return range(start + (self.anchor - start) % self.period, end + 1, self.period)


class Batch:
    """Evenly spaced slots. `first` and `last` mean nothing if it is false, which is empty."""

    def __init__(self, ticks: range) -> None:
        self._ticks = ticks

    def __bool__(self) -> bool:
        return bool(self._ticks)

    def size(self) -> int:
        return len(self._ticks)

    def first(self) -> int:
        return self._ticks[0]

    def last(self) -> int:
        return self._ticks[-1]

    def ranges(self) -> Iterator[range]:
        """All the slots, in order."""
        yield self._ticks


class FilteredBatch(Batch):
    """Those of some evenly spaced ticks that fall in given minutes."""

    def __init__(self, ticks: range, midnight: int, days: list[Minutes]) -> None:
        """`days` begins at the instant `midnight`, and is changed. `ticks` is not empty."""
        super().__init__(ticks)
        keep(days, (ticks[0] - midnight) // 60 * 60, ticks[-1] - midnight + 1)
        self._grid, self._midnight, self._days = Grid(ticks.start, ticks.step), midnight, days
        if ticks.step > 60 and any(days):  # From here on, each minute in `_days` has a slot.
            self._days = list(self._with_a_spare_tick())

    def __bool__(self) -> bool:
        return any(self._days)

    def size(self) -> int:
        ticks, grid = self._ticks, self._grid
        size = sum(map(int.bit_count, self._days))
        if ticks.step < 60:
            size = size * (60 // ticks.step) + sum(map(int.bit_count, self._with_a_spare_tick()))
            # The first and the last minute were counted whole, and the ticks may not fill them.
            first, last = self._first_minute(), self._last_minute()
            size -= len(grid.between(first, ticks[0] - 1))
            size -= len(grid.between(ticks[-1] + 1, last + 59))
        return size

    def first(self) -> int:
        return self._within(minute := self._first_minute(), minute + 59)[0]

    def last(self) -> int:
        return self._within(minute := self._last_minute(), minute + 59)[-1]

    def ranges(self) -> Iterator[range]:
        ticks, step = self._ticks, self._ticks.step
        for day, minutes in compress(enumerate(self._days), self._days):
            lead = ticks.start - self._midnight - day * DAY
            for start, end in rows(minutes):
                yield ticks[max(-((lead - start) // step), 0) : (end - lead) // step + 1]

    def _within(self, start: int, end: int) -> range:
        return self._grid.between(max(start, self._ticks[0]), min(end, self._ticks[-1]))

    def _first_minute(self) -> int:
        day, minutes = next(compress(enumerate(self._days), self._days))
        return self._midnight + day * DAY + 60 * ((minutes & -minutes).bit_length() - 1)

    def _last_minute(self) -> int:
        day = max(compress(range(len(self._days)), self._days))
        return self._midnight + day * DAY + 60 * (self._days[day].bit_length() - 1)

    def _with_a_spare_tick(self) -> Iterator[Minutes]:
        """By day, the minutes that hold one tick more than 60 // period, which they all hold."""
        period, phase = self._grid.period, self._grid.anchor - self._midnight
        different_days = min(period // gcd(period, DAY), len(self._days))
        firsts = ((phase - day * DAY) % period for day in range(different_days))
        spare = [_spare_ticks(period, at % 60) << at // 60 if at < DAY else 0 for at in firsts]
        return map(and_, self._days, cycle(spare))


@lru_cache(maxsize=1024)
def _spare_ticks(period: int, first: int) -> Minutes:
    """Those minutes for a day whose first tick is `first` seconds into its first minute."""
    if period > 60:
        minutes = [at // 60 for at in range(first, min(DAY, 60 * period), period)]
    else:
        minutes = [n for n in range(period) if (first - 60 * n) % period < 60 % period]
    pattern, length = sum(1 << minute for minute in minutes), period
    while length < 1440:  # After 60 ticks, which is `period` minutes, it repeats.
        pattern, length = pattern | pattern << length, 2 * length
    return pattern
