"""The slots that two schedules share."""

import math
from dataclasses import replace
from datetime import datetime
from itertools import chain, groupby, islice

from ontick.core.schedule.exclusions import Exclusions, Gap
from ontick.core.schedule.slots import Schedule

_MOST_COMPARED = 10_000


def unshared_gaps(
    old: Schedule, new: Schedule, after: datetime, until: datetime, *, limit: int
) -> list[Gap]:
    """The gaps to cut out of `new` from `after` to `until`, to leave only slots that `old` has too.

    Where the schedules differ in that time, only about the last 10,000 slots are compared. Those
    before them are cut out whole, and so are those that would need more than `limit` gaps.
    """
    start, end = math.floor(after.timestamp()) + 1, math.floor(until.timestamp())
    if _within(old, start, end) == _within(new, start, end):
        return []
    size = max(span.size if (span := each.span(after, until)) else 1 for each in (old, new))
    compared_from = max(start, end - (end - start) * _MOST_COMPARED // size)
    named, slots = (_listed(each, compared_from, end) for each in (old, new))
    if named is None or slots is None:
        return [Gap(start, end + 1)]

    gaps = [Gap(start, compared_from)] if start < compared_from else []
    for shared, group in groupby(slots, key=set(named).__contains__):
        if not shared:
            unshared = list(group)
            gaps.append(Gap(unshared[0], unshared[-1] + 1))
    if len(gaps) > limit:
        gaps = [Gap(start, gaps[-limit].end), *gaps[len(gaps) - limit + 1 :]]
    return gaps


def _within(schedule: Schedule, start: int, end: int) -> Schedule:
    """The schedule without what plays no part from `start` to `end`."""
    if schedule.move:  # A slot may move here from any other day.
        return schedule
    gaps = tuple(schedule.exclusions.gaps_within(start, end))
    return replace(
        schedule,
        start=max(schedule.start, start),
        end=min(schedule.end, end),
        exclusions=Exclusions(schedule.exclusions.recurring, gaps),
    )


def _listed(schedule: Schedule, start: int, end: int) -> list[int] | None:
    """None if the slots are far denser here than they are on average."""
    slots = list(islice(chain.from_iterable(schedule.ranges(start, end)), 2 * _MOST_COMPARED))
    return slots if len(slots) < 2 * _MOST_COMPARED else None
