"""The marks in a task's plots. There are hundreds, which a template draws too slowly."""

from collections.abc import Iterable

from markupsafe import Markup

from ontick.api.reasons import RunState
from ontick.console.web.display.axes import TimeAxis, ValueAxis
from ontick.console.web.display.clock import Clock, duration
from ontick.console.web.reading.history import ResultGroup
from ontick.views.words import counted

_SHAPES = {
    RunState.SUCCEEDED.value: ("good", '<circle class="dot" cx="{}" cy="{}" r="3"/>'),
    RunState.FAILED.value: ("bad", '<text class="cross" x="{}" y="{}">\u00d7</text>'),
}

Point = tuple[ResultGroup, float | None, float | None]
"""A group, with the mean and the highest of the values to plot."""


def marks(points: Iterable[Point], x: TimeAxis, y: ValueAxis, clock: Clock) -> Markup:
    """A mark at each mean, and a line up to the highest. It holds no text that a user wrote."""
    drawn = []
    for group, mean, highest in points:
        if mean is None or highest is None or group.state not in _SHAPES:
            continue
        (tone, shape), left, top = _SHAPES[group.state], x.at(group.time), y.at(mean)
        runs = f"{counted(group.runs, 'run')} {group.state.lower()}"
        title, line = f"{clock.text(group.time)}: {runs}, {duration(mean)}", ""
        if highest > mean:
            title += f" on average, at most {duration(highest)}"
            ends = f'x1="{left}" x2="{left}" y1="{top}" y2="{y.at(highest)}"'
            line = f'<line class="range {tone}" {ends}/>'
        drawn.append(f"<g><title>{title}</title>{line}{shape.format(left, top)}</g>")
    return Markup("".join(drawn))
