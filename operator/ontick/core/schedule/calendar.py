"""The wall-clock minutes that may have a slot, after `except` and `weekInterval`.

Days come as a list with an entry for each, so that a year takes a few operations.
"""

from operator import and_
from typing import NamedTuple
from zoneinfo import ZoneInfo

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

    def select(self, days: list[Minutes], first: int) -> list[Minutes]:
        selected, cycle = [0] * len(days), 7 * self.interval
        for monday in range(-((first - self.monday) % cycle), len(days), cycle):
            week = slice(max(monday, 0), max(monday + 7, 0))
            selected[week] = days[week]
        return selected


class Calendar:
    """What a trigger says of days and minutes, apart from its kind."""

    def __init__(self, zone: ZoneInfo, exclusions: Exclusions, weeks: Weeks | None) -> None:
        self._zone, self._exclusions, self._weeks = zone, exclusions, weeks
        recurring = exclusions.recurring
        self._allowed = cron_set(recurring, inverse=True) if recurring else None

    def in_chosen_weeks(self, days: list[Minutes], first: int) -> list[Minutes]:
        """`days`, which begin on `first`, without the weeks that `weekInterval` leaves out."""
        return self._weeks.select(days, first) if self._weeks else days

    def allowed(self, first: int, last: int) -> list[Minutes]:
        """What no cron expression in `except` covers."""
        if self._allowed:
            return self._allowed.by_day(first, last)
        return [ALL_DAY] * (last - first + 1)

    def only_allowed(self, days: list[Minutes], first: int) -> list[Minutes]:
        """What is allowed of `days`, which begin on `first`."""
        if not self._allowed or not any(days):
            return days
        return list(map(and_, days, self.allowed(first, first + len(days) - 1)))

    def uncovered(self, first: int, last: int) -> list[Minutes]:
        """What no entry of `except` covers. A repeated minute is judged by its first time."""
        days = self.allowed(first, last)
        gaps = self._exclusions.gaps_within((first - 1) * DAY, (last + 2) * DAY)
        for gap in gaps if any(days) else ():
            clear(days, *self.seconds_into(first, *gap))
        return days

    def seconds_into(self, day: int, start: int, end: int) -> tuple[int, int]:
        """Where the wall clock stands at two instants, counted from the start of `day`."""
        zone, midnight = self._zone, day * DAY
        return wall_reached(zone, start) - midnight, wall_reached(zone, end) - midnight
