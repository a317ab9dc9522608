"""A trigger's `except` list."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from ontick.core.schedule.cron import Cron, parse_cron
from ontick.core.schedule.zones import instant_of, parse_time

_FORMS = (
    "a day (2027-12-25), a range of days (2027-12-30/2028-01-02), "
    "a range of times (2027-06-05T01:00/2027-06-05T03:00) or a cron expression"
)
_EARLIEST, _LATEST = date(1969, 1, 1), date(9001, 1, 1)


class Gap(NamedTuple):
    """Time without slots, from `start` until before `end`."""

    start: int
    end: int


class Exclusions(NamedTuple):
    recurring: tuple[Cron, ...] = ()
    gaps: tuple[Gap, ...] = ()
    """In order. None touches another."""

    def gaps_within(self, start: int, end: int) -> Iterator[Gap]:
        """The gaps that cover anything from `start` to `end`."""
        for gap in self.gaps[bisect_right(self.gaps, start, key=lambda gap: gap.end) :]:
            if gap.start > end:
                return
            yield gap

    def between_gaps(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """What the gaps leave from `start` to `end`, each as its first and last second."""
        for gap in self.gaps_within(start, end):
            if start < gap.start:
                yield start, gap.start - 1
            start = gap.end
        if start <= end:
            yield start, end


def join_exclusions(parsed: list[Cron | Gap]) -> Exclusions:
    gaps: list[Gap] = []
    for gap in sorted(each for each in parsed if isinstance(each, Gap)):
        if gaps and gap.start <= gaps[-1].end:
            gaps[-1] = Gap(gaps[-1].start, max(gap.end, gaps[-1].end))
        else:
            gaps.append(gap)
    return Exclusions(tuple(each for each in parsed if isinstance(each, Cron)), tuple(gaps))


@lru_cache(maxsize=4096)
def parse_exclusion(text: str, zone: ZoneInfo) -> Cron | Gap:
    """Raises ValueError, with the cause and the cure."""
    text = text.strip()
    if text.startswith("@") or (len(text.split()) > 1 and not re.match("[0-9]{4}-", text)):
        return parse_cron(text)
    ends = [end.strip() for end in text.split("/")]
    if len(ends) == 2 and ":" in text:
        return _range_of_times(text, *ends, zone=zone)
    try:
        first, last = map(date.fromisoformat, ends if len(ends) > 1 else ends * 2)
    except ValueError:
        raise ValueError(f'"{text}" is not {_FORMS}') from None
    if last < first:
        raise ValueError(f'"{text}" ends before it begins; put the earlier day first')
    return Gap(_midnight(first, zone), _midnight(min(last, _LATEST) + timedelta(days=1), zone))


def _range_of_times(text: str, start: str, end: str, *, zone: ZoneInfo) -> Gap:
    if not all(re.match("[0-9]{4}-.*:", each) for each in (start, end)):
        raise ValueError(
            f'"{text}" needs a day and a time at both ends, as in '
            '2027-06-05T01:00/2027-06-05T03:00; for the same hours each day, write "* 1-2 * * *"'
        )
    gap = Gap(*(int(parse_time(each, zone).timestamp()) for each in (start, end)))
    if gap.end < gap.start:
        raise ValueError(f'"{text}" ends before it begins; put the earlier time first')
    if gap.end == gap.start:
        raise ValueError(f'"{text}" covers no time, since the end does not count; end it later')
    return gap


def _midnight(day: date, zone: ZoneInfo) -> int:
    return instant_of(datetime.combine(min(max(day, _EARLIEST), _LATEST), time()), zone)
