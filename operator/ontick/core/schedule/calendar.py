"""The wall-clock minutes that may have a slot, after `except` and `weekInterval`.

Days come as a list with an entry for each, so that a year takes a few operations.
"""

from collections.abc import Iterator
from typing import NamedTuple
from zoneinfo import ZoneInfo

from ontick.core.schedule.cron import Cron
from ontick.core.schedule.cron_set import cron_set
from ontick.core.schedule.exclusions import Exclusions
from ontick.core.schedule.minutes import (
    ALL_DAY,
    DAY,
    Minutes,
    clear,
)
from ontick.core.schedule.zones import wall_reached


class Weeks(NamedTuple):
    """Every nth week, Monday to Sunday."""

    monday: int
    """The first day of one of them."""
    interval: int

    def select(self, first: int, days: list[Minutes]) -> list[Minutes]:
        cycle, numbered = 7 * self.interval, enumerate(days, first - self.monday)
        return [minutes if day % cycle < 7 else 0 for day, minutes in numbered]


class Calendar:
    """What a trigger says of days and minutes, apart from its kind."""

    def __init__(self, zone: ZoneInfo, exclusions: Exclusions, weeks: Weeks | None) -> None:
        self._zone, self._exclusions, self._weeks = zone, exclusions, weeks

    def named(self, crons: tuple[Cron, ...] | None, first: int, last: int) -> list[Minutes]:
        """What `crons` name in the chosen weeks. None names every minute."""
        if crons is None:
            days = [ALL_DAY] * (last - first + 1)
        else:
            days = cron_set(crons).by_day(first, last)
        return self._weeks.select(first, days) if self._weeks else days

    def allowed(self, days: list[Minutes], first: int) -> list[Minutes]:
        """`days`, which begin on `first`, without what a cron expression in `except` covers."""
        if not self._exclusions.recurring or not any(days):
            return days
        excluded = cron_set(self._exclusions.recurring).by_day(first, first + len(days) - 1)
        return [minutes ^ minutes & taken for minutes, taken in zip(days, excluded, strict=True)]

    def uncovered(self, first: int, last: int) -> list[Minutes]:
        """What no entry of `except` covers. A repeated minute is judged by its first time."""
        days = self.allowed([ALL_DAY] * (last - first + 1), first)
        for gap in self._exclusions.gaps_within((first - 1) * DAY, (last + 2) * DAY):
            clear(days, *self.seconds_into(first, *gap))
        return days

    def seconds_into(self, day: int, *instants: int) -> Iterator[int]:
        """Where the wall clock stands at each instant, counted from the start of `day`."""
        return (wall_reached(self._zone, at) - day * DAY for at in instants)
