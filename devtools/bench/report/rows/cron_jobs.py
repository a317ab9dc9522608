"""Adopting CronJobs."""

from devtools.bench.report.figures import Unit
from devtools.bench.report.rows.row import Row, added_memory, alone, pod_p99, versus
from devtools.bench.report.verdicts import Target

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
        versus("ontick", pod_p99),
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
        added_memory,
        Target("under 10%", lambda r: r.ontick < 0.1),
    ),
)
