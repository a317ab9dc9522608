"""The overview's chart of coming starts, and its busiest minutes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from ontick.console.web.display.axes import TimeAxis, ValueAxis
from ontick.console.web.display.clock import Clock
from ontick.console.web.reading.fleet import Member
from ontick.console.web.reading.forecast import SPAN, Forecast, minute_of

_BAR_MINUTES = 15
_CROWDS_SHOWN, _NAMES_SHOWN = 5, 3


@dataclass(frozen=True)
class Crowd:
    """The tasks that start together."""

    time: datetime
    repeats: int
    """In how many further minutes the same tasks do."""
    size: int
    names: list[str]


def coming_starts(forecast: Forecast, members: Sequence[Member], clock: Clock) -> dict[str, Any]:
    """Each bar is the busiest minute of a quarter of an hour, as in `ontick timeline`."""
    first = minute_of(clock.now) + 1
    last = first + SPAN // timedelta(minutes=1) - 1
    groups = forecast.starts([member.uid for member in members])
    bars: dict[int, tuple[int, int]] = {}
    crowds = defaultdict(list)  # The same crowd every hour is one line.
    for minute in filter(groups.__contains__, range(first, last + 1)):
        bar, size = minute - minute % _BAR_MINUTES, sum(tasks for _, tasks in groups[minute])
        if size > bars.get(bar, (0, 0))[0]:
            bars[bar] = size, minute
        if size > 1:
            crowds[size, tuple(groups[minute])].append(minute)

    def crowd(size: int, minutes: list[int]) -> Crowd:
        names = (each.full_name for each in members if forecast.starts_in(each.uid, minutes[0]))
        return Crowd(_time(minutes[0]), len(minutes) - 1, size, list(islice(names, _NAMES_SHOWN)))

    busiest = sorted(crowds.items(), key=lambda each: -each[0][0])[:_CROWDS_SHOWN]
    start, end = first - first % _BAR_MINUTES, last - last % _BAR_MINUTES + _BAR_MINUTES
    x, peak = TimeAxis(_time(start), _time(end), clock.zone), max(bars.values(), default=(0,))[0]
    return {
        "complete": forecast.complete,
        "x": x,
        "y": ValueAxis.of_counts(peak),
        "peak": peak,
        "bar_width": x.width(timedelta(minutes=_BAR_MINUTES * 0.72)),
        "bars": [(x.at(_time(at)), size, _time(minute)) for at, (size, minute) in bars.items()],
        "crowds": [crowd(key[0], minutes) for key, minutes in busiest],
    }


def _time(minute: int) -> datetime:
    return datetime.fromtimestamp(minute * 60, UTC)
