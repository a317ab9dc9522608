"""A task's plots. They have hundreds of marks, which a template draws too slowly."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from markupsafe import Markup

from ontick.api.reasons import RunState
from ontick.console.web.display.axes import TimeAxis, ValueAxis
from ontick.console.web.display.clock import Clock, duration
from ontick.console.web.reading.figures import Figures, ImageChange, ResultGroup
from ontick.views.words import counted

_SHAPES = {
    RunState.SUCCEEDED.value: ("good", '<circle class="dot" cx="{}" cy="{}" r="3"/>'),
    RunState.FAILED.value: ("bad", '<text class="cross" x="{}" y="{}">\u00d7</text>'),
}
_OUTLIER_FACTOR = 3
_USUAL_SHARE = 0.9

_Point = tuple[ResultGroup, float | None, float | None]
"""A group, with the mean and the highest of the values to plot."""


class Chart(NamedTuple):
    y: ValueAxis
    marks: Markup
    has_outliers: bool


class Plot(NamedTuple):
    x: TimeAxis
    duration: Chart
    lateness: Chart
    image_changes: list[ImageChange]


def plot_of(figures: Figures, clock: Clock) -> Plot:
    groups = figures.groups
    first = min(groups[0].time, clock.now - timedelta(minutes=1))
    x = TimeAxis(first - (clock.now - first) / 50, clock.now, clock.zone)
    durations = [(each, each.mean_duration, each.longest_duration) for each in groups]
    delays = [(each, each.mean_lateness, each.worst_lateness) for each in groups]
    return Plot(x, _chart(durations, x, clock), _chart(delays, x, clock), figures.image_changes)


def _chart(points: Sequence[_Point], x: TimeAxis, clock: Clock) -> Chart:
    """A mark at each mean, and a line up to the highest. It holds no text that a user wrote.

    The axis leaves out values far above the usual ones, which would flatten all others.
    """
    known = [
        (group, mean, highest)
        for group, mean, highest in points
        if mean is not None and highest is not None and group.state in _SHAPES
    ]
    values = sorted(highest for _, _, highest in known) or [0]
    most = max(_OUTLIER_FACTOR * values[int(_USUAL_SHARE * (len(values) - 1))], 1)
    y = ValueAxis.of_seconds(max(value for value in values if value <= most))
    drawn = []
    for group, mean, highest in known:
        (tone, shape), left, top = _SHAPES[group.state], x.at(group.time), y.at(mean)
        runs = f"{counted(group.runs, 'run')} {group.state.lower()}"
        title, mark = f"{clock.text(group.time)}: {runs}, {duration(mean)}", shape.format(left, top)
        if highest > mean:
            title += f" on average, at most {duration(highest)}"
            ends = f'x1="{left}" x2="{left}" y1="{top}" y2="{y.at(highest)}"'
            mark = f'<line class="range {tone}" {ends}/>{mark}'
        if highest > 2 * y.half:
            label = f" {duration(highest)}" if highest == values[-1] else ""
            mark += f'<text class="outlier {tone}" x="{left}" y="-10">\u25b2{label}</text>'
        drawn.append(f"<g><title>{title}</title>{mark}</g>")
    return Chart(y, Markup("".join(drawn)), values[-1] > 2 * y.half)
