"""The distribution of lateness, with a panel for each scenario that measures it."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from devtools.bench.report.markdown import Stored

_TITLES = {
    "lone": "One at a time",
    "crowd": "{count:,} at once, default limits",
    "lifted": "{count:,} at once, limits lifted",
    "jitter": "{count:,} with jitter, from each one's own time",
}
_LINES = {
    "cronjob": ("CronJob", "#d55e00", "--"),
    "ontick": ("ontick", "#0072b2", "-"),
    "direct": ("ontick, direct", "#cc79a7", "-"),
    "staged": ("ontick, staged", "#009e73", "-"),
    "released": ("last release", "#0072b2", ":"),
    "released-direct": ("last release, direct", "#cc79a7", ":"),
}


def plot_lateness(stored: Stored, path: Path) -> bool:
    """Draw the samples of all repeats together. Return whether there was anything to draw."""
    scenarios = [name for name in _TITLES if stored.get(name)]
    if not scenarios:
        return False
    columns, rows = min(len(scenarios), 2), (len(scenarios) + 1) // 2
    figure = Figure(figsize=(4.5 * columns, 2.9 * rows), layout="constrained")
    for position, scenario in enumerate(scenarios, start=1):
        repeats = [result.measured for result in stored[scenario]]
        axes = figure.add_subplot(rows, columns, position)
        for turn, (label, colour, style) in _LINES.items():
            if turns := [repeat[turn] for repeat in repeats if turn in repeat]:
                samples = [seconds for each in turns for seconds in each["pod"]]
                axes.ecdf(samples, label=label, color=colour, linestyle=style)
                count = len(samples) // len(turns)
        axes.set_title(_TITLES[scenario].format(count=count), fontsize="medium")
        axes.set(xlabel="seconds after the due time", ylabel="pods bound", ylim=(0, 1.03))
        axes.set_xlim(left=0)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.legend(loc="best", fontsize="small")
    figure.savefig(path, dpi=100)
    return True
