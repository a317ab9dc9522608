"""Time zones from the bundled database, and how a zone's clock maps to real time."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from importlib import resources
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

from ontick.api.scalars import IS_TIME
from ontick.core.schedule.minutes import DAY
from ontick.core.schedule.zone_hints import zone_hint

_EPOCH, _NO_OFFSET = datetime.fromisoformat("1970-01-01"), timedelta(0)
_YEARS = range(1970, 9000)
_PROBE = 6 * DAY  # No zone changes its clocks twice within this.
_BLOCK = 61 * _PROBE


@cache
def _zone_names() -> frozenset[str]:
    return frozenset(resources.files("tzdata").joinpath("zones").read_text("utf-8").split())


@cache
def load_zone(name: str) -> ZoneInfo:
    """The zone from the `tzdata` package, never the host's. Raises ValueError."""
    if name not in _zone_names():
        raise ValueError(f'unknown zone "{name}"; {zone_hint(name, _zone_names())}')
    with resources.files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as file:
        return ZoneInfo.from_file(file, key=name)


def parse_time(text: str, zone: ZoneInfo, *, end_of_day: bool = False) -> datetime:
    """The instant that `text` names, in UTC and to the second. Raises ValueError.

    Without an offset it is read in `zone`: in a missing hour as the first valid instant, in a
    repeated hour as the first. A bare date is that day's first second, or its last.
    """
    IS_TIME.check(text)
    try:
        written = datetime.fromisoformat(text.upper()).replace(microsecond=0)
    except ValueError as error:
        raise ValueError(f'"{text}" is not a real time: {error}') from None
    if written.year not in _YEARS:
        raise ValueError(f'"{text}" is outside the years {_YEARS[0]} to {_YEARS[-1]}')
    if written.tzinfo:
        return written.astimezone(UTC)
    if end_of_day and ":" not in text:
        return datetime.fromtimestamp(instant_of(written + timedelta(days=1), zone) - 1, UTC)
    return datetime.fromtimestamp(instant_of(written, zone), UTC)


def instant_of(wall: datetime, zone: ZoneInfo) -> int:
    """The first instant at which the zone's clock shows `wall`, or has jumped over it."""
    offset = zone.utcoffset(wall) or _NO_OFFSET
    instant = int((wall - _EPOCH - offset).total_seconds())
    jump = _offset(zone, instant) - int(offset.total_seconds())
    return _change_between(zone, instant - jump, instant) if jump else instant


def wall_reached(zone: ZoneInfo, at: int) -> int:
    """The earliest wall time that the clock has neither shown nor jumped over before `at`."""
    if datetime.fromtimestamp(at - 1, zone).fold:
        at = _change_between(zone, at - _PROBE, at - 1)
    return at + _offset(zone, at - 1)


class Stretch(NamedTuple):
    """Time through which the wall clock runs evenly. Both ends count."""

    start: int
    end: int
    offset: int
    shift: int = 0
    """Below 0 while the clock repeats itself. In the first second after a jump, the jump."""


def stretches(zone: ZoneInfo, start: int, end: int) -> Iterator[Stretch]:
    """The time from `start` to `end`, in order. No stretch is much longer than a year."""
    for block in range(start // _BLOCK, end // _BLOCK + 1):
        for first, last, offset, shift in _stretches_of_block(zone, block):
            if first <= end and last >= start:
                yield Stretch(max(first, start), min(last, end), offset, shift)


@lru_cache(maxsize=4096)
def _stretches_of_block(zone: ZoneInfo, block: int) -> tuple[Stretch, ...]:
    start, end = block * _BLOCK, (block + 1) * _BLOCK - 1
    probes = [(at, _offset(zone, at)) for at in range(start - 1 - _PROBE, end + 1, _PROBE)]
    begins = [(start, probes[0][1], 0)]
    for (early, before), (late, after) in pairwise(probes):
        if before != after:
            change, shift = _change_between(zone, early, late), after - before
            begins += [(change, after, shift), (change + max(-shift, 1), after, 0)]
    found = (
        Stretch(max(first, start), min(following - 1, end), offset, shift)
        for (first, offset, shift), (following, _, _) in pairwise([*begins, (end + 1, 0, 0)])
    )
    return tuple(stretch for stretch in found if stretch.start <= stretch.end)


def _change_between(zone: ZoneInfo, early: int, late: int) -> int:
    """The first instant with the offset that `late` has, and `early` has not."""
    offset = _offset(zone, late)
    return early + bisect_left(range(early, late), True, key=lambda t: _offset(zone, t) == offset)


def _offset(zone: ZoneInfo, at: int) -> int:
    return int((zone.utcoffset(datetime.fromtimestamp(at, zone)) or _NO_OFFSET).total_seconds())
