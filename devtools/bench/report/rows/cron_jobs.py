"""Adopting CronJobs."""

from devtools.bench.report.figures import Unit, percentile
from devtools.bench.report.rows.row import Row, alone, versus
from devtools.bench.report.verdicts import Reading, Target

ROWS = (
    Row(
        "audit",
        "`ontick audit -A` on 3,000 CronJobs with 12,000 Jobs, the slowest of three",
        Unit.SECONDS,
        alone("viewer", lambda part: max(part["seconds"])),
        Target("under 10 s", lambda r: r.ontick < 10),
    ),
    Row(
        "shared",
        "500 CronJobs in mode Share at once, p99",
        Unit.SECONDS,
        versus("ontick", lambda part: percentile(part["pod"], 99)),
        Target("at most 1.1 times CronJob's", lambda r: r.ratio <= 1.1),
    ),
    Row(
        "shared",
        "Of their slots, those that were not reserved in time",
        Unit.NUMBER,
        alone("ontick", lambda part: part["unreserved"]),
        Target("none", lambda r: r.ontick == 0),
    ),
    Row(
        "unrelated",
        "Memory that 50,000 unrelated Jobs and their pods add, with 300 CronJobs watched",
        Unit.PERCENT,
        lambda measured: Reading(measured["megabytes"][1] / measured["megabytes"][0] - 1),
        Target("under 10%", lambda r: r.ontick < 0.1),
    ),
)
