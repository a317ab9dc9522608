"""How far apart the slots of cron expressions are, by the wall clock."""

from datetime import date, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ontick.core.schedule.cron import Cron
from ontick.core.schedule.cron_set import cron_set
from ontick.core.schedule.minutes import Minutes, day_of, rows

# In these 28 years, each date falls on each weekday.
_FIRST, _LAST = day_of(date(2024, 1, 1)), day_of(date(2052, 3, 1))


class Intervals(NamedTuple):
    shortest: timedelta
    longest: timedelta


@lru_cache(maxsize=4096)
def intervals_of(crons: tuple[Cron, ...]) -> Intervals | None:
    """None if they hardly ever fire."""
    days = cron_set(crons).by_day(_FIRST, _LAST)
    active = [(number, minutes) for number, minutes in enumerate(days) if minutes]
    turns = {(later - day, before, after) for (day, before), (later, after) in pairwise(active)}
    gaps = {1440 * apart + _first(after) - _last(before) for apart, before, after in turns}
    for minutes in set(days):
        gaps |= {1 for first, last in rows(minutes) if last - first > 60}
        gaps |= {(begin - end) // 60 + 1 for (_, end), (begin, _) in pairwise(rows(minutes))}
    return Intervals(timedelta(minutes=min(gaps)), timedelta(minutes=max(gaps))) if gaps else None


def _first(minutes: Minutes) -> int:
    return (minutes & -minutes).bit_length()


def _last(minutes: Minutes) -> int:
    return minutes.bit_length()
