"""The minutes that several cron expressions name together, for a whole range of days at once."""

from calendar import monthrange
from collections import defaultdict
from functools import cached_property, lru_cache
from operator import or_

from ontick.core.schedule.cron import LAST, LAST_WEEKDAY, Cron
from ontick.core.schedule.minutes import ALL_DAY, Minutes, date_of

# Bit n is set if expression n is meant.
_Lines = int


class CronSet:
    """The cost of a day hardly grows with the expressions, which are all matched at once.

    And a month is known by its name, its length and its first weekday. So however many years are
    asked for, at most 91 months are worked out.
    """

    def __init__(self, crons: tuple[Cron, ...], *, inverse: bool = False) -> None:
        """With `inverse`, it holds the minutes that none of them names."""
        self._crons, self._inverse = crons, inverse
        self._by_month: dict[int, _Lines] = defaultdict(int)
        self._by_date: dict[int, _Lines] = defaultdict(int)
        self._by_weekday: dict[tuple[int, int], _Lines] = defaultdict(int)
        self._either_day: _Lines = 0
        # For each eight expressions, the minutes of every choice among them.
        self._unions: list[list[Minutes]] = [[0] for _ in range(0, len(crons) or 1, 8)]
        self._lines: dict[tuple[int, int], list[_Lines]] = {}
        self._months: dict[tuple[int, int, int], list[Minutes]] = {}
        for index, cron in enumerate(crons):
            line, unions = 1 << index, self._unions[index // 8]
            unions += list(map(cron.minutes.__or__, unions))
            self._either_day |= line if cron.either_day else 0
            for month in cron.months:
                self._by_month[month] |= line
            for number in cron.dates:
                self._by_date[number] |= line
            for weekday in cron.weekdays:
                self._by_weekday[weekday] |= line

    @cached_property
    def fixed(self) -> "CronSet":
        """The expressions that name times of day."""
        return self._only(fixed=True)

    @cached_property
    def not_fixed(self) -> "CronSet":
        return self._only(fixed=False)

    def by_day(self, first: int, last: int) -> list[Minutes]:
        """The minutes of each day from `first` to `last`."""
        days: list[Minutes] = []
        start = date_of(first)
        begin, end = start.day - 1, start.day + last - first
        month = 12 * start.year + start.month - 1
        while len(days) < end:
            shape = _shape(month)
            days += self._months.get(shape) or self._add_month(*shape)
            month += 1
        return days[begin:end]

    def _only(self, *, fixed: bool) -> "CronSet":
        return cron_set(tuple(cron for cron in self._crons if cron.fixed == fixed))

    def _add_month(self, month: int, first_weekday: int, length: int) -> list[Minutes]:
        if (first_weekday, length) not in self._lines:
            self._lines[first_weekday, length] = self._match_days(first_weekday, length)
        lines = list(map(self._by_month[month].__and__, self._lines[first_weekday, length]))
        days = [self._unions[0][each & 255] for each in lines]
        for byte, unions in enumerate(self._unions[1:], 1):
            days = list(map(or_, days, [unions[each >> 8 * byte & 255] for each in lines]))
        if self._inverse:
            days = list(map(ALL_DAY.__xor__, days))
        self._months[month, first_weekday, length] = days
        return days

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


cron_set = lru_cache(maxsize=128)(CronSet)


@lru_cache(maxsize=1024)
def _shape(months_since_year_0: int) -> tuple[int, int, int]:
    year, month = divmod(months_since_year_0, 12)
    return month + 1, *monthrange(year, month + 1)
