"""A column chart over time."""

from collections.abc import Sequence
from math import ceil

from ontick.cli.terminal.output import console, say

_HEIGHT = 8


def column_chart(values: Sequence[int], labels: dict[int, str]) -> None:
    """One character's width for each value, the highest in red; `labels` go under their columns."""
    plain = console().options.ascii_only
    blocks = " ...:::|#" if plain else " ▁▂▃▄▅▆▇█"
    side, tick, corner, floor, mark = "|++-+" if plain else "│┤└─┬"
    peak = max(values)
    height, margin = min(_HEIGHT, peak), len(str(peak))
    eighths = [ceil(8 * height * value / peak) for value in values]
    for row in reversed(range(height)):
        level, rest = divmod(peak * (row + 1), height)
        axis = f"{'':>{margin}} {side}" if rest else f"{level:>{margin}} {tick}"
        cells = (
            (blocks[min(max(size - 8 * row, 0), 8)], "red" if value == peak > 1 else "cyan")
            for value, size in zip(values, eighths, strict=True)
        )
        say((axis, "dim"), *cells)

    ruler = "".join(mark if column in labels else floor for column in range(len(values)))
    say((f"{0:>{margin}} {corner}{ruler}", "dim"))
    legend = ""
    for column, label in labels.items():
        legend = legend.ljust(column) + label
    say((" " * (margin + 2) + legend, "dim"))
