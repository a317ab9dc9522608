"""The rows of the table: what each reads from a scenario's results, and its target."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from devtools.bench.report.figures import Unit, percentile
from devtools.bench.report.verdicts import Reading, Target
from devtools.cluster.client import Object

_Figure = Callable[[Object], float]
_Read = Callable[[Object], Reading]


@dataclass(frozen=True)
class Row:
    scenario: str
    work: str
    unit: Unit
    read: _Read
    target: Target | None = None


def _versus(turn: str, figure: _Figure) -> _Read:
    return lambda measured: Reading(figure(measured[turn]), figure(measured["cronjob"]))


def _alone(part: str, figure: _Figure) -> _Read:
    return lambda measured: Reading(figure(measured[part]))


def _growth(figure: _Figure) -> _Read:
    return lambda measured: Reading(figure(measured["large"]) / figure(measured["small"]))


def _p99(turn: Object) -> float:
    return percentile(turn["pod"], 99)


def _control_plane_cpu(turn: Object) -> float:
    return float(sum(used for name, used in turn["cpu_seconds"].items() if name != "operator"))


def _cores_in_last_minute(turn: Object) -> float:
    *_, before, last = (sum(level["cpu_seconds"].values()) for level in turn["levels"])
    return float(last - before) / 60


def _own_writes(turn: Object) -> float:
    return float(sum(turn["writes"][turn["account"]].values()) / turn["runs"])


def _all_writes(turn: Object) -> float:
    return float(sum(sum(each.values()) for each in turn["writes"].values()) / turn["runs"])


def _worse_start(key: str) -> _Figure:
    return lambda fleet: float(max(start[key] for start in fleet["starts"]))


def _fleet_writes(fleet: Object) -> float:
    return float(sum(sum(start["writes"].values()) for start in fleet["starts"]))


def _fleet_lateness(fleet: Object) -> float:
    return float(median(fleet["lone"]["pod"]))


def _late_slots(turn: Object) -> float:
    return float(turn["slots"] - sum(seconds < 60 for seconds in turn["pod"]))


def _last_minutes_growth(turn: Object) -> float:
    *_, before, last = turn["levels"]
    return float(max(last[what] / before[what] for what in ("Job", "Pod", "megabytes")))


def _worst_growth_of_a_request(measured: Object) -> Reading:
    small, large = measured["small"]["seconds"], measured["large"]["seconds"]
    return Reading(max(median(large[kind]) / median(small[kind]) for kind in large))


_A_SIXTH = Target("a sixth of CronJob or less", lambda r: r.ratio <= 1 / 6)
_FEWER = Target("fewer than CronJob", lambda r: r.ratio < 1)
_NO_GROWTH = Target("none, within 20% for noise", lambda r: r.ontick <= 1.2)
_LINEAR = Target("10 times or less", lambda r: r.ontick <= 10)

ROWS = (
    Row(
        "lone",
        "One task on an idle cluster, median",
        Unit.MILLISECONDS,
        _versus("ontick", lambda turn: median(turn["pod"])),
        Target("half of CronJob or less", lambda r: r.ratio <= 1 / 2),
    ),
    Row(
        "lone",
        "The same, until its Job exists",
        Unit.MILLISECONDS,
        _versus("ontick", lambda turn: median(turn["job"])),
        Target("50 ms or less", lambda r: r.ontick <= 0.05),
    ),
    Row(
        "crowd",
        "500 due at once, default limits, direct, p99",
        Unit.SECONDS,
        _versus("direct", _p99),
        _A_SIXTH,
    ),
    Row(
        "crowd",
        "An urgent task due 5 s into that crowd",
        Unit.SECONDS,
        _versus("direct", lambda turn: turn["urgent"]),
        Target("2 s or less", lambda r: r.ontick <= 2),
    ),
    Row(
        "crowd",
        "An unrelated pod, created 5 s into that crowd",
        Unit.SECONDS,
        _versus("direct", lambda turn: turn["unrelated"]),
        Target("2 s or less", lambda r: r.ontick <= 2),
    ),
    Row(
        "crowd",
        "500 due at once, default limits, staged, p99",
        Unit.SECONDS,
        _versus("staged", _p99),
        _A_SIXTH,
    ),
    Row(
        "crowd",
        "500 due at once, default limits, not staged, p99",
        Unit.SECONDS,
        _versus("unstaged", _p99),
        Target("no worse than CronJob, within 5%", lambda r: r.ratio <= 1.05),
    ),
    Row(
        "crowd",
        "A high-priority task due 5 s into that crowd",
        Unit.SECONDS,
        _versus("unstaged", lambda turn: turn["urgent"]),
        Target("2 s or less, or 25 times sooner", lambda r: r.ontick <= 2 or r.ratio <= 1 / 25),
    ),
    Row(
        "crowd",
        "The same, with the task and the crowd staged",
        Unit.SECONDS,
        _versus("staged", lambda turn: turn["urgent"]),
    ),
    Row(
        "steady",
        "1,200 due every minute, direct: runs a minute",
        Unit.NUMBER,
        _versus("direct", lambda turn: turn["runs_a_minute"]),
        Target("5 times CronJob or more", lambda r: r.ratio >= 5),
    ),
    Row(
        "steady",
        "The same: slots that did not start within their minute",
        Unit.NUMBER,
        _alone("direct", _late_slots),
        Target("none", lambda r: r.ontick == 0),
    ),
    Row(
        "steady",
        "The same: the most that Jobs, pods or memory grew in the fifth minute",
        Unit.NUMBER,
        _alone("direct", _last_minutes_growth),
        Target("level, within 5%", lambda r: r.ontick <= 1.05),
    ),
    Row(
        "steady",
        "The same: cores that the control plane and the operator used in that minute",
        Unit.NUMBER,
        _alone("direct", _cores_in_last_minute),
    ),
    Row(
        "lifted",
        "500 due at once, limits lifted, direct, p99",
        Unit.SECONDS,
        _versus("direct", _p99),
        Target("1.25 times CronJob or less", lambda r: r.ratio <= 1.25),
    ),
    Row(
        "lifted",
        "The same: CPU time of the control plane",
        Unit.SECONDS,
        _versus("direct", _control_plane_cpu),
    ),
    Row(
        "lifted",
        "The same: CPU time of the operator",
        Unit.SECONDS,
        _alone("direct", lambda turn: turn["cpu_seconds"]["operator"]),
    ),
    Row(
        "lifted",
        "500 due at once, limits lifted, staged, p99",
        Unit.SECONDS,
        _versus("staged", _p99),
        Target("no worse than CronJob", lambda r: r.ratio <= 1),
    ),
    Row(
        "lifted",
        "500 due at once, limits lifted, not staged, p99",
        Unit.SECONDS,
        _versus("unstaged", _p99),
    ),
    Row(
        "jitter",
        "1,000 due at once with `jitter: 5m`, p99 after each one's own time",
        Unit.SECONDS,
        _alone("ontick", _p99),
        Target("under 1 s", lambda r: r.ontick < 1),
    ),
    Row(
        "writes",
        "API writes for one successful run, by the controller itself",
        Unit.NUMBER,
        _versus("ontick", _own_writes),
        _FEWER,
    ),
    Row(
        "writes",
        "API writes for one successful run, by everyone",
        Unit.NUMBER,
        _versus("ontick", _all_writes),
        _FEWER,
    ),
    Row(
        "writes",
        "All API writes for one successful run, direct",
        Unit.NUMBER,
        _versus("direct", _all_writes),
        Target("two thirds of CronJob or fewer", lambda r: r.ratio <= 2 / 3),
    ),
    Row(
        "writes",
        "Renewals of the operator's Lease in a minute, whatever runs",
        Unit.NUMBER,
        _alone("ontick", lambda turn: 60 * turn["lease_writes"] / turn["seconds"]),
    ),
    Row(
        "claim",
        "The API server's CPU time for one status write",
        Unit.MILLISECONDS,
        _alone("whole", lambda claim: claim["cpu_seconds"]),
    ),
    Row(
        "claim",
        "The same without the CRD's CEL rules",
        Unit.MILLISECONDS,
        _alone("no-rules", lambda claim: claim["cpu_seconds"]),
    ),
    Row(
        "claim",
        "The same without any schema",
        Unit.MILLISECONDS,
        _alone("no-schema", lambda claim: claim["cpu_seconds"]),
    ),
    Row(
        "claim",
        "The same without managedFields",
        Unit.MILLISECONDS,
        _alone("no-managed-fields", lambda claim: claim["cpu_seconds"]),
    ),
    Row(
        "claim",
        "The same without the three runs in the history",
        Unit.MILLISECONDS,
        _alone("no-history", lambda claim: claim["cpu_seconds"]),
    ),
    Row(
        "fleet",
        "10,000 tasks: until `/readyz`",
        Unit.SECONDS,
        _alone("large", _worse_start("ready")),
        Target("20 s or less", lambda r: r.ontick <= 20),
    ),
    Row(
        "fleet",
        "10,000 tasks: until it has looked at every task",
        Unit.SECONDS,
        _alone("large", _worse_start("looked")),
    ),
    Row(
        "fleet",
        "10,000 tasks: peak resident memory, a scrape included",
        Unit.MEGABYTES,
        _alone("large", _worse_start("peak_megabytes")),
        Target("250 MB or less", lambda r: r.ontick <= 250),
    ),
    Row(
        "fleet",
        "10,000 tasks: share of a core when idle",
        Unit.PERCENT,
        _alone("large", lambda fleet: fleet["idle_cpu"]),
        Target("under 1%", lambda r: r.ontick < 0.01),
    ),
    Row(
        "fleet",
        "10,000 tasks: writes other than the Lease's, a restart included",
        Unit.NUMBER,
        _alone("large", _fleet_writes),
        Target("none", lambda r: r.ontick == 0),
    ),
    Row(
        "fleet",
        "10,000 tasks: one more task's lateness, median",
        Unit.MILLISECONDS,
        _alone("large", _fleet_lateness),
    ),
    Row(
        "fleet",
        "1,000 to 10,000 tasks: growth of the time until `/readyz`",
        Unit.NUMBER,
        _growth(_worse_start("ready")),
        _LINEAR,
    ),
    Row(
        "fleet",
        "1,000 to 10,000 tasks: growth of the time to look at every task",
        Unit.NUMBER,
        _growth(_worse_start("looked")),
        _LINEAR,
    ),
    Row(
        "fleet",
        "1,000 to 10,000 tasks: growth of peak memory",
        Unit.NUMBER,
        _growth(_worse_start("peak_megabytes")),
        _LINEAR,
    ),
    Row(
        "fleet",
        "1,000 to 10,000 tasks: growth of one more task's lateness",
        Unit.NUMBER,
        _growth(_fleet_lateness),
        _NO_GROWTH,
    ),
    Row(
        "huge",
        "100,000 idle tasks: time to become ready",
        Unit.SECONDS,
        _alone("large", _worse_start("ready")),
    ),
    Row(
        "huge",
        "100,000 idle tasks: peak memory",
        Unit.MEGABYTES,
        _alone("large", _worse_start("peak_megabytes")),
    ),
    Row(
        "huge",
        "100,000 idle tasks: times that the Lease was lost",
        Unit.NUMBER,
        _alone("large", _worse_start("leases_lost")),
        Target("none", lambda r: r.ontick == 0),
    ),
    Row(
        "huge",
        "10,000 to 100,000 idle tasks: how the time to become ready grows",
        Unit.NUMBER,
        _growth(_worse_start("ready")),
        _LINEAR,
    ),
    Row(
        "huge",
        "10,000 to 100,000 idle tasks: how peak memory grows",
        Unit.NUMBER,
        _growth(_worse_start("peak_megabytes")),
        _LINEAR,
    ),
    Row(
        "huge",
        "10,000 to 100,000 idle tasks: how a lone task's lateness grows",
        Unit.NUMBER,
        _growth(_fleet_lateness),
        _NO_GROWTH,
    ),
    Row(
        "heap",
        "Heap of 1,000,000: comparisons for one change",
        Unit.NUMBER,
        _alone("large", lambda heap: heap["comparisons_per_change"]),
        Target("O(log n): 2 log₂ n, which is 40, or less", lambda r: r.ontick <= 40),
    ),
    Row(
        "heap",
        "Heap of 1,000,000: time for one change",
        Unit.MICROSECONDS,
        _alone("large", lambda heap: heap["seconds_per_change"]),
    ),
    Row(
        "heap",
        "Heap of 1,000 to 1,000,000: growth of the time for one change",
        Unit.NUMBER,
        _growth(lambda heap: heap["seconds_per_change"]),
        Target("10 times or less: log n doubles, and caches miss", lambda r: r.ontick <= 10),
    ),
    Row(
        "heap",
        "100,000 of them due at one instant: time to drain",
        Unit.SECONDS,
        _alone("drain", lambda drain: drain["seconds"]),
    ),
    Row(
        "heap",
        "100,000 of them due at one instant: longest stall of the event loop",
        Unit.MILLISECONDS,
        _alone("drain", lambda drain: drain["longest_stall"]),
        Target("under 100 ms", lambda r: r.ontick < 0.1),
    ),
    Row(
        "recorder",
        "Console, 10,000 tasks: runs made in a minute, all recorded with their logs",
        Unit.NUMBER,
        _alone("load", lambda load: load["runs_a_minute"]),
        Target("1,200, within 2%", lambda r: r.ontick >= 1200 * 0.98),
    ),
    Row(
        "recorder",
        "The same: from the last run's end until all is stored",
        Unit.SECONDS,
        _alone("load", lambda load: load["seconds_behind"]),
        Target("it keeps up: 3 s or less", lambda r: r.ontick <= 3),
    ),
    Row(
        "recorder",
        "The same: share of one core",
        Unit.PERCENT,
        _alone("load", lambda load: load["cpu"]),
    ),
    Row(
        "recorder",
        "The same: peak memory, the first start included",
        Unit.MEGABYTES,
        lambda measured: Reading(max(part["peak_megabytes"] for part in measured.values())),
        Target("300 MB or less", lambda r: r.ontick <= 300),
    ),
    Row(
        "recorder",
        "Console, first start: until the 30,000 runs of 10,000 tasks are recorded",
        Unit.SECONDS,
        _alone("start", lambda start: start["seconds"]),
    ),
    Row(
        "pages",
        "Console, 10,000 tasks and 1,000,000 runs: the overview, p95",
        Unit.MILLISECONDS,
        _alone("large", lambda side: percentile(side["seconds"]["overview"], 95)),
    ),
    Row(
        "pages",
        "The same: the slowest kind of page or API call, p95",
        Unit.MILLISECONDS,
        _alone("large", lambda side: max(percentile(s, 95) for s in side["seconds"].values())),
        Target("300 ms or less", lambda r: r.ontick <= 0.3),
    ),
    Row(
        "pages",
        "From a tenth of that: the most that any kind's median grows",
        Unit.NUMBER,
        _worst_growth_of_a_request,
        Target("2 times or less", lambda r: r.ontick <= 2),
    ),
)
