"""Sets of wall-clock minutes, as the bits of integers, so that a whole day is one operation.

In this package an instant is in Unix seconds. A wall time is an instant plus its zone's offset,
and a day is a wall time divided by `DAY`.
"""

from datetime import date
from functools import lru_cache

DAY = 86400

# Bit n is set if minute n of the day is meant.
Minutes = int
ALL_DAY: Minutes = (1 << 1440) - 1

_EPOCH = date(1970, 1, 1).toordinal()


def day_of(written: date) -> int:
    return written.toordinal() - _EPOCH


def date_of(day: int) -> date:
    return date.fromordinal(day + _EPOCH)


def weekday_of(day: int) -> int:
    """0 for Monday."""
    return (day + 3) % 7


def clear(days: list[Minutes], start: int, end: int) -> None:
    """Remove each minute that begins from `start` until before `end`, in seconds into `days`."""
    first, low = divmod(max(-(-start // 60), 0), 1440)
    last, high = divmod(min(-(-end // 60), 1440 * len(days)) - 1, 1440)
    before, after = (1 << low) - 1, -2 << high
    if first == last and low <= high:
        days[first] &= before | after
    elif first < last:
        days[first] &= before
        days[first + 1 : last] = [0] * (last - first - 1)
        days[last] &= after


def keep(days: list[Minutes], start: int, end: int) -> None:
    """Remove all the minutes that `clear` would leave."""
    clear(days, 0, start)
    clear(days, end, DAY * len(days))


@lru_cache(maxsize=64)
def rows(minutes: Minutes) -> tuple[tuple[int, int], ...]:
    """The first and last second of each unbroken row of minutes."""
    found = []
    while minutes:
        minutes += (first := minutes & -minutes)  # The carry clears the row, and sets the next bit.
        minutes ^= (after := minutes & -minutes)
        found.append((60 * first.bit_length() - 60, 60 * after.bit_length() - 61))
    return tuple(found)
