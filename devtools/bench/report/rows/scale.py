"""The operator with many tasks."""

from statistics import median

from devtools.bench.report.figures import Unit
from devtools.bench.report.rows.row import Figure, Row, alone, growth
from devtools.bench.report.verdicts import Target
from devtools.cluster.client import Object


def _worse_start(key: str) -> Figure:
    return lambda fleet: float(max(start[key] for start in fleet["starts"]))


def _fleet_writes(fleet: Object) -> float:
    return float(sum(sum(start["writes"].values()) for start in fleet["starts"]))


def _fleet_lateness(fleet: Object) -> float:
    return float(median(fleet["lone"]["pod"]))


_NO_GROWTH = Target("none, within 20% for noise", lambda r: r.ontick <= 1.2)
_LINEAR = Target("10 times or less", lambda r: r.ontick <= 10)

ROWS = (
    Row(
        "fleet",
        "10,000 tasks: until `/readyz`",
        Unit.SECONDS,
        alone("large", _worse_start("ready")),
        Target("20 s or less", lambda r: r.ontick <= 20),
    ),
    Row(
        "fleet",
        "10,000 tasks: until it has looked at every task",
        Unit.SECONDS,
        alone("large", _worse_start("looked")),
    ),
    Row(
        "fleet",
        "10,000 tasks: peak resident memory, a scrape included",
        Unit.MEGABYTES,
        alone("large", _worse_start("peak_megabytes")),
        Target("250 MB or less", lambda r: r.ontick <= 250),
    ),
    Row(
        "fleet",
        "10,000 tasks: share of a core when idle",
        Unit.PERCENT,
        alone("large", lambda fleet: fleet["idle_cpu"]),
        Target("under 1%", lambda r: r.ontick < 0.01),
    ),
    Row(
        "fleet",
        "10,000 tasks: writes other than the Lease's, a restart included",
        Unit.NUMBER,
        alone("large", _fleet_writes),
        Target("none", lambda r: r.ontick == 0),
    ),
    Row(
        "fleet",
        "10,000 tasks: one more task's lateness, median",
        Unit.MILLISECONDS,
        alone("large", _fleet_lateness),
    ),
    Row(
        "fleet",
        "1,000 to 10,000 tasks: growth of the time until `/readyz`",
        Unit.NUMBER,
        growth(_worse_start("ready")),
        _LINEAR,
    ),
    Row(
        "fleet",
        "1,000 to 10,000 tasks: growth of the time to look at every task",
        Unit.NUMBER,
        growth(_worse_start("looked")),
        _LINEAR,
    ),
    Row(
        "fleet",
        "1,000 to 10,000 tasks: growth of peak memory",
        Unit.NUMBER,
        growth(_worse_start("peak_megabytes")),
        _LINEAR,
    ),
    Row(
        "fleet",
        "1,000 to 10,000 tasks: growth of one more task's lateness",
        Unit.NUMBER,
        growth(_fleet_lateness),
        _NO_GROWTH,
    ),
    Row(
        "huge",
        "100,000 idle tasks: time to become ready",
        Unit.SECONDS,
        alone("large", _worse_start("ready")),
    ),
    Row(
        "huge",
        "100,000 idle tasks: peak memory",
        Unit.MEGABYTES,
        alone("large", _worse_start("peak_megabytes")),
    ),
    Row(
        "huge",
        "100,000 idle tasks: times that the Lease was lost",
        Unit.NUMBER,
        alone("large", _worse_start("leases_lost")),
        Target("none", lambda r: r.ontick == 0),
    ),
    Row(
        "huge",
        "10,000 to 100,000 idle tasks: how the time to become ready grows",
        Unit.NUMBER,
        growth(_worse_start("ready")),
        _LINEAR,
    ),
    Row(
        "huge",
        "10,000 to 100,000 idle tasks: how peak memory grows",
        Unit.NUMBER,
        growth(_worse_start("peak_megabytes")),
        _LINEAR,
    ),
    Row(
        "huge",
        "10,000 to 100,000 idle tasks: how a lone task's lateness grows",
        Unit.NUMBER,
        growth(_fleet_lateness),
        _NO_GROWTH,
    ),
    Row(
        "heap",
        "Heap of 1,000,000: comparisons for one change",
        Unit.NUMBER,
        alone("large", lambda heap: heap["comparisons_per_change"]),
        Target("O(log n): 2 log₂ n, which is 40, or less", lambda r: r.ontick <= 40),
    ),
    Row(
        "heap",
        "Heap of 1,000,000: time for one change",
        Unit.MICROSECONDS,
        alone("large", lambda heap: heap["seconds_per_change"]),
    ),
    Row(
        "heap",
        "Heap of 1,000 to 1,000,000: growth of the time for one change",
        Unit.NUMBER,
        growth(lambda heap: heap["seconds_per_change"]),
        Target("10 times or less: log n doubles, and caches miss", lambda r: r.ontick <= 10),
    ),
    Row(
        "heap",
        "100,000 of them due at one instant: time to drain",
        Unit.SECONDS,
        alone("drain", lambda drain: drain["seconds"]),
    ),
    Row(
        "heap",
        "100,000 of them due at one instant: longest stall of the event loop",
        Unit.MILLISECONDS,
        alone("drain", lambda drain: drain["longest_stall"]),
        Target("under 100 ms", lambda r: r.ontick < 0.1),
    ),
)
