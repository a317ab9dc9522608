"""The minutes that several cron expressions name together, for a whole range of days at once."""

from calendar import monthrange
from collections import defaultdict
from functools import lru_cache

from ontick.core.schedule.cron import LAST, LAST_WEEKDAY, Cron
from ontick.core.schedule.minutes import Minutes, date_of

# Bit n is set if expression n is meant.
_Lines = int


class CronSet:
    """The cost of a day does not grow with the expressions, which are all matched at once.

    And a month is known by its name, its length and its first weekday. So however many years are
    asked for, at most 91 months are worked out.
    """

    def __init__(self, crons: tuple[Cron, ...]) -> None:
        self._by_month: dict[int, _Lines] = defaultdict(int)
        self._by_date: dict[int, _Lines] = defaultdict(int)
        self._by_weekday: dict[tuple[int, int], _Lines] = defaultdict(int)
        self._either_day: _Lines = 0
        self._unions: dict[_Lines, Minutes] = {0: 0}
        self._lines: dict[tuple[int, int], list[_Lines]] = {}
        self._months: dict[tuple[int, int, int], list[Minutes]] = {}
        for index, cron in enumerate(crons):
            line = 1 << index
            self._unions[line] = cron.minutes
            self._either_day |= line if cron.either_day else 0
            for month in cron.months:
                self._by_month[month] |= line
            for number in cron.dates:
                self._by_date[number] |= line
            for weekday in cron.weekdays:
                self._by_weekday[weekday] |= line

    def by_day(self, first: int, last: int) -> list[Minutes]:
        """The minutes of each day from `first` to `last`."""
        days: list[Minutes] = []
        start = date_of(first)
        begin, end = start.day - 1, start.day + last - first
        month = 12 * start.year + start.month - 1
        while len(days) < end:
            days += self._month(month // 12, month % 12 + 1)
            month += 1
        return days[begin:end]

    def _month(self, year: int, month: int) -> list[Minutes]:
        shape = _shape(year, month)
        if (month, *shape) not in self._months:
            if shape not in self._lines:
                self._lines[shape] = self._match_days(*shape)
            in_month = self._by_month[month]
            self._months[month, *shape] = [self._union(in_month & on) for on in self._lines[shape]]
        return self._months[month, *shape]

    def _match_days(self, first_weekday: int, length: int) -> list[_Lines]:
        """For each day of such a month, the expressions whose two day fields let it through."""
        dates, weekdays, found = self._by_date, self._by_weekday, []
        last_weekday = length - max((first_weekday + length - 1) % 7 - 4, 0)
        for number in range(1, length + 1):
            weekday = (first_weekday + number - 1) % 7
            by_date = dates[number] | (dates[LAST] if number == length else 0)
            by_date |= dates[LAST_WEEKDAY] if number == last_weekday else 0
            by_weekday = weekdays[weekday, 0] | weekdays[weekday, (number + 6) // 7]
            by_weekday |= weekdays[weekday, LAST] if number + 7 > length else 0
            found.append(by_date & by_weekday | self._either_day & (by_date | by_weekday))
        return found

    def _union(self, lines: _Lines) -> Minutes:
        if lines not in self._unions:
            # Split at a whole byte where there are several, so that the parts have been seen.
            low = lines % (1 << (lines.bit_length() - 1) // 8 * 8) or lines & -lines
            self._unions[lines] = self._union(low) | self._union(lines ^ low)
        return self._unions[lines]


cron_set = lru_cache(maxsize=256)(CronSet)
_shape = lru_cache(maxsize=1024)(monthrange)
