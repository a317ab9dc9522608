"""The console with many tasks and runs."""

from statistics import median

from devtools.bench.report.figures import Unit, percentile
from devtools.bench.report.rows.row import Row, alone
from devtools.bench.report.verdicts import Reading, Target
from devtools.cluster.client import Object


def _worst_growth_of_a_request(measured: Object) -> Reading:
    small, large = measured["small"]["seconds"], measured["large"]["seconds"]
    return Reading(max(median(large[kind]) / median(small[kind]) for kind in large))


ROWS = (
    Row(
        "recorder",
        "Console, 10,000 tasks: runs made in a minute, all recorded with their logs",
        Unit.NUMBER,
        alone("load", lambda load: load["runs_a_minute"]),
        Target("1,200, within 2%", lambda r: r.ontick >= 1200 * 0.98),
    ),
    Row(
        "recorder",
        "The same: from the last run's end until all is stored",
        Unit.SECONDS,
        alone("load", lambda load: load["seconds_behind"]),
        Target("it keeps up: 3 s or less", lambda r: r.ontick <= 3),
    ),
    Row(
        "recorder",
        "The same: share of one core",
        Unit.PERCENT,
        alone("load", lambda load: load["cpu"]),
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
        alone("start", lambda start: start["seconds"]),
    ),
    Row(
        "pages",
        "Console, 10,000 tasks and 1,000,000 runs: the overview, p95",
        Unit.MILLISECONDS,
        alone("large", lambda side: percentile(side["seconds"]["overview"], 95)),
    ),
    Row(
        "pages",
        "The same: the slowest kind of page or API call, p95",
        Unit.MILLISECONDS,
        alone("large", lambda side: max(percentile(s, 95) for s in side["seconds"].values())),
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
