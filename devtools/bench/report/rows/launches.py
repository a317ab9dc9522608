"""How soon runs start beside CronJob, and what they cost the API server."""

from statistics import median

from devtools.bench.report.figures import Unit
from devtools.bench.report.rows.row import Row, alone, pod_p99, versus
from devtools.bench.report.verdicts import Target
from devtools.cluster.client import Object


def _control_plane_cpu(turn: Object) -> float:
    return float(sum(used for name, used in turn["cpu_seconds"].items() if name != "operator"))


def _cores_in_last_minute(turn: Object) -> float:
    *_, before, last = (sum(level["cpu_seconds"].values()) for level in turn["levels"])
    return float(last - before) / 60


def _own_writes(turn: Object) -> float:
    return float(sum(turn["writes"][turn["account"]].values()) / turn["runs"])


def _all_writes(turn: Object) -> float:
    return float(sum(sum(each.values()) for each in turn["writes"].values()) / turn["runs"])


def _minutes(turn: Object) -> float:
    return len(turn["levels"])


def _late_slots(turn: Object) -> float:
    return float(turn["slots"] - sum(seconds < 60 for seconds in turn["pod"]))


_A_SIXTH = Target("a sixth of CronJob or less", lambda r: r.ratio <= 1 / 6)
_WITHIN_A_SECOND = Target("under 1 s", lambda r: r.ontick < 1)
_AT_LEAST = Target("CronJob's or more", lambda r: r.ratio >= 1)
_FEWER = Target("fewer than CronJob", lambda r: r.ratio < 1)

ROWS = (
    Row(
        "submitted",
        "10,000 submitted tasks that are due over 10 minutes, direct, p99",
        Unit.SECONDS,
        alone("direct", pod_p99),
        Target("within 2 s", lambda r: r.ontick <= 2),
    ),
    Row(
        "submitted",
        "Tasks that 8 producers submit in a second",
        Unit.NUMBER,
        alone("direct", lambda part: part["submitted_a_second"]),
    ),
    Row(
        "lone",
        "One task on an idle cluster, median",
        Unit.MILLISECONDS,
        versus("ontick", lambda turn: median(turn["pod"])),
        Target("half of CronJob or less", lambda r: r.ratio <= 1 / 2),
    ),
    Row(
        "lone",
        "The same, until its Job exists",
        Unit.MILLISECONDS,
        versus("ontick", lambda turn: median(turn["job"])),
        Target("50 ms or less", lambda r: r.ontick <= 0.05),
    ),
    Row(
        "crowd",
        "500 due at once, default limits, direct, p99",
        Unit.SECONDS,
        versus("direct", pod_p99),
        Target("a seventh of CronJob or less", lambda r: r.ratio <= 1 / 7),
    ),
    Row(
        "crowd",
        "An urgent task due 5 s into that crowd",
        Unit.SECONDS,
        versus("direct", lambda turn: turn["urgent"]),
        Target("2 s or less", lambda r: r.ontick <= 2),
    ),
    Row(
        "crowd",
        "An unrelated Job, created 5 s into that crowd",
        Unit.SECONDS,
        versus("direct", lambda turn: turn["unrelated"]),
        Target("2 s or less", lambda r: r.ontick <= 2),
    ),
    Row(
        "crowd",
        "500 due at once, default limits, staged, p99",
        Unit.SECONDS,
        versus("staged", pod_p99),
        _A_SIXTH,
    ),
    Row(
        "crowd",
        "500 due at once, default limits, not staged, p99",
        Unit.SECONDS,
        versus("ontick", pod_p99),
        Target("no worse than CronJob, within 5%", lambda r: r.ratio <= 1.05),
    ),
    Row(
        "crowd",
        "A high-priority task due 5 s into that crowd",
        Unit.SECONDS,
        versus("ontick", lambda turn: turn["urgent"]),
        Target("2 s or less, or 25 times sooner", lambda r: r.ontick <= 2 or r.ratio <= 1 / 25),
    ),
    Row(
        "crowd",
        "An unrelated Job, created at that moment",
        Unit.SECONDS,
        versus("ontick", lambda turn: turn["unrelated"]),
        Target("2 s or less", lambda r: r.ontick <= 2),
    ),
    Row(
        "crowd",
        "An urgent task, with it and the crowd staged",
        Unit.SECONDS,
        versus("staged", lambda turn: turn["urgent"]),
    ),
    Row(
        "steady",
        "1,600 due every minute, no flags: pods that run in a minute",
        Unit.NUMBER,
        versus("ontick", lambda turn: turn["runs_a_minute"]),
        _AT_LEAST,
    ),
    Row(
        "steady",
        "The same: Jobs that complete in a minute",
        Unit.NUMBER,
        versus("ontick", lambda turn: (turn["jobs"] - turn["unfinished_jobs"]) / _minutes(turn)),
        _AT_LEAST,
    ),
    Row(
        "steady",
        "The same: Jobs that are unfinished at the end",
        Unit.NUMBER,
        versus("ontick", lambda turn: turn["unfinished_jobs"]),
    ),
    Row(
        "steady",
        "1,600 due every minute, direct: runs a minute",
        Unit.NUMBER,
        alone("direct", lambda turn: turn["runs_a_minute"]),
        Target("1,600 or more", lambda r: r.ontick >= 1600),
    ),
    Row(
        "steady",
        "The same: slots that did not start within their minute",
        Unit.NUMBER,
        alone("direct", _late_slots),
        Target("none", lambda r: r.ontick == 0),
    ),
    Row(
        "steady",
        "The same: the latest start",
        Unit.SECONDS,
        alone("direct", lambda turn: max(turn["pod"])),
    ),
    Row(
        "steady",
        "The same: cores that the control plane and the operator used in the last minute",
        Unit.NUMBER,
        alone("direct", _cores_in_last_minute),
    ),
    Row(
        "lifted",
        "500 due at once, limits lifted, direct, p99",
        Unit.SECONDS,
        versus("direct", pod_p99),
        Target("1.25 times CronJob or less", lambda r: r.ratio <= 1.25),
    ),
    Row(
        "lifted",
        "The same: CPU time of the control plane",
        Unit.SECONDS,
        versus("direct", _control_plane_cpu),
    ),
    Row(
        "lifted",
        "The same: CPU time of the operator",
        Unit.SECONDS,
        alone("direct", lambda turn: turn["cpu_seconds"]["operator"]),
    ),
    Row(
        "lifted",
        "500 due at once, limits lifted, staged, p99",
        Unit.SECONDS,
        versus("staged", pod_p99),
        Target("no worse than CronJob", lambda r: r.ratio <= 1),
    ),
    Row(
        "lifted",
        "500 due at once, limits lifted, not staged, p99",
        Unit.SECONDS,
        versus("ontick", pod_p99),
        Target("1.5 times CronJob or less", lambda r: r.ratio <= 1.5),
    ),
    Row(
        "jitter",
        "1,000 due at once with `jitter: 5m`, p99 after each one's own time",
        Unit.SECONDS,
        alone("ontick", pod_p99),
        _WITHIN_A_SECOND,
    ),
    Row(
        "jitter-direct",
        "The same, direct",
        Unit.SECONDS,
        alone("direct", pod_p99),
        _WITHIN_A_SECOND,
    ),
    Row(
        "writes",
        "API writes for one successful run, by the controller itself",
        Unit.NUMBER,
        versus("ontick", _own_writes),
        _FEWER,
    ),
    Row(
        "writes",
        "API writes for one successful run, by everyone",
        Unit.NUMBER,
        versus("ontick", _all_writes),
        _FEWER,
    ),
    Row(
        "writes",
        "All API writes for one successful run, direct",
        Unit.NUMBER,
        versus("direct", _all_writes),
        Target("two thirds of CronJob or fewer", lambda r: r.ratio <= 2 / 3),
    ),
    Row(
        "writes",
        "Renewals of the operator's Lease in a minute, whatever runs",
        Unit.NUMBER,
        alone("ontick", lambda turn: 60 * turn["lease_writes"] / turn["seconds"]),
    ),
)
