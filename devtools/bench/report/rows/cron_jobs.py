"""Adopting CronJobs."""

from devtools.bench.report.figures import Unit
from devtools.bench.report.rows.row import Row, alone
from devtools.bench.report.verdicts import Target

ROWS = (
    Row(
        "audit",
        "`ontick audit -A` on 3,000 CronJobs with 12,000 Jobs, the slowest of three",
        Unit.SECONDS,
        alone("viewer", lambda part: max(part["seconds"])),
        Target("under 10 s", lambda r: r.ontick < 10),
    ),
)
