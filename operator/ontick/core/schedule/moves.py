"""`onExcept`: moving the slots that `except` covers to the nearest free weekday."""

from datetime import date
from operator import and_, or_, xor
from typing import NamedTuple

from ontick.core.schedule.calendar import Calendar
from ontick.core.schedule.cron_set import CronSet
from ontick.core.schedule.minutes import ALL_DAY, Minutes, date_of, day_of, keep, weekday_of


class _Year(NamedTuple):
    """One year's days, in the order in which slots move through them."""

    covered: list[Minutes]
    free: list[Minutes]
    """Where a slot can land."""


class Moves:
    """Where the covered slots land. It remembers the years that it has worked out.

    A slot goes no further than the neighbouring calendar year, which bounds the search.
    """

    def __init__(self, calendar: Calendar, crons: CronSet, step: int, start: int, end: int) -> None:
        """`step` is 1 for later days and -1 for earlier. Only slots in `start` to `end` move."""
        self._calendar, self._crons, self._step = calendar, crons, step
        self._start, self._end = start, end
        self._years: dict[int, _Year] = {}
        self._landed: dict[int, list[Minutes]] = {}

    def added_to(self, days: list[Minutes], first: int) -> list[Minutes]:
        """`days`, which begin on `first`, with the slots that land on them."""
        year = date_of(first).year
        skipped = first - _new_year(year)
        landed = self._landed_in(year)[skipped : skipped + len(days)]
        while len(landed) < len(days):
            landed += self._landed_in(year := year + 1)
        return list(map(or_, days, landed)) if any(landed) else days

    def origins(self, day: int, minute: int) -> list[int]:
        """The days whose slot at `minute` lands on `day`, nearest first."""
        year, found = date_of(day).year, []
        before, own = self._year(year - self._step), self._year(year)
        covered, free = before.covered + own.covered, before.free + own.free
        into_year = day - _new_year(year) if self._step > 0 else _new_year(year + 1) - 1 - day
        target = len(before.free) + into_year
        for index in reversed(range(target)) if free[target] >> minute & 1 else ():
            if free[index] >> minute & 1:
                break
            if covered[index] >> minute & 1:
                found.append(day - self._step * (target - index))
        return found

    def _landed_in(self, year: int) -> list[Minutes]:
        if year not in self._landed:
            own, landed = self._year(year), []
            waiting = self._left_over(year - self._step) if any(own.free) else 0
            if not (waiting or (any(own.covered) and any(own.free))):
                return self._landed.setdefault(year, [0] * len(own.free))
            for covered, free in zip(*own, strict=True):
                landed.append(landing := waiting & free)
                waiting = waiting ^ landing | covered
            self._landed[year] = landed[:: self._step]
        return self._landed[year]

    def _left_over(self, year: int) -> Minutes:
        """The covered slots that find no free day in their own year."""
        covered, free = self._year(year)
        waiting, blocked = 0, ALL_DAY
        if any(covered):
            for day in reversed(range(len(free))):
                waiting |= covered[day] & blocked
                if not (blocked := blocked ^ blocked & free[day]):
                    break
        return waiting

    def _year(self, year: int) -> _Year:
        if year not in self._years:
            calendar, first, last = self._calendar, _new_year(year), _new_year(year + 1) - 1
            named = calendar.in_chosen_weeks(self._crons.by_day(first, last), first)
            keep(named, *calendar.seconds_into(first, self._start, self._end + 1))
            free = calendar.uncovered(first, last)
            covered = list(map(xor, named, map(and_, named, free)))
            for weekend in (5, 6):
                days = slice((weekend - weekday_of(first)) % 7, None, 7)
                free[days] = [0] * len(free[days])
            self._years[year] = _Year(covered[:: self._step], free[:: self._step])
        return self._years[year]


def _new_year(year: int) -> int:
    return day_of(date(year, 1, 1))
