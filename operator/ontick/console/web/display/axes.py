"""Scales for the charts. A position is a percentage of the width, or of the height from the top."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

from ontick.console.web.display.clock import duration

_HOUR, _DAY = 3600, 86400
_ROUND_SECONDS = (
    *(size * unit for unit in (1, 60) for size in (1, 2, 3, 5, 10, 15, 20, 30)),
    *(hours * _HOUR for hours in (1, 2, 3, 6, 12)),
    *(days * _DAY for days in (1, 2, 4, 7, 14, 28, 91, 364)),
)
_MOST_TICKS = 8


class Tick(NamedTuple):
    position: str
    label: str


def percent(share: float) -> str:
    return f"{100 * min(max(share, 0), 1):.2f}%"


@dataclass(frozen=True)
class TimeAxis:
    start: datetime
    end: datetime
    zone: ZoneInfo

    @property
    def seconds(self) -> float:
        return max((self.end - self.start).total_seconds(), 1)

    def at(self, instant: datetime) -> str:
        return percent((instant - self.start).total_seconds() / self.seconds)

    def width(self, span: timedelta, at_least: float = 0) -> str:
        return percent(max(span.total_seconds() / self.seconds, at_least))

    def ticks(self) -> Iterator[Tick]:
        """At round times on the viewer's clock."""
        step = _round_seconds(self.seconds / _MOST_TICKS)
        local = self.start.astimezone(self.zone)
        midnight = local.replace(hour=0, minute=0, second=0, microsecond=0)
        first = math.ceil((local - midnight).total_seconds() / step)
        for number in range(first, first + _MOST_TICKS + 1):
            tick = midnight + timedelta(seconds=number * step)
            if tick > self.end:
                return
            if step >= _DAY or (step >= _HOUR and tick.hour == 0):
                yield Tick(self.at(tick), f"{tick.day} {tick:%b}")
            else:
                yield Tick(self.at(tick), f"{tick:%H:%M:%S}" if step < 60 else f"{tick:%H:%M}")


@dataclass(frozen=True)
class ValueAxis:
    """From zero to twice a round value, so that there are three lines."""

    half: float
    label: Callable[[float], str]

    @classmethod
    def of_seconds(cls, largest: float) -> Self:
        small = (step for step in (0.025, 0.05, 0.1, 0.25, 0.5) if 2 * step >= largest)
        return cls(next(small, _round_seconds(largest / 2)), duration)

    @classmethod
    def of_counts(cls, largest: int) -> Self:
        unit = 10 ** max(len(str(largest // 2)) - 1, 0)
        return cls(max(math.ceil(largest / 2 / unit), 1) * unit, "{:,.0f}".format)

    def at(self, value: float) -> str:
        return percent(1 - value / (2 * self.half))

    def height(self, value: float) -> str:
        return percent(value / (2 * self.half))

    def ticks(self) -> Iterator[Tick]:
        for value in (0, self.half, 2 * self.half):
            yield Tick(self.at(value), self.label(value))


def _round_seconds(at_least: float) -> int:
    return next((step for step in _ROUND_SECONDS if step >= at_least), math.ceil(at_least))
