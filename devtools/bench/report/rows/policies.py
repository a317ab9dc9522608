"""10,000 tasks under 100 policies."""

from devtools.bench.report.figures import Unit
from devtools.bench.report.rows.row import Row, added_memory
from devtools.bench.report.verdicts import Reading, Target

ROWS = (
    Row(
        "policies",
        "10,000 tasks, 100 policies: the last start after a new freeze was sent",
        Unit.SECONDS,
        lambda measured: Reading(max(measured["last_start"], 0)),
        Target("within 1 s", lambda r: r.ontick <= 1),
    ),
    Row(
        "policies",
        "The latest Job in an unselected namespace meanwhile",
        Unit.SECONDS,
        lambda measured: Reading(max(measured["lone"]["job"])),
        Target("within 2 s", lambda r: r.ontick <= 2),
    ),
    Row(
        "policies",
        "Writes for an edit of every policy that changes no task",
        Unit.NUMBER,
        lambda measured: Reading(measured["needless_writes"]),
        Target("none", lambda r: r.ontick == 0),
    ),
    Row(
        "policies",
        "Memory that the policies add",
        Unit.PERCENT,
        added_memory,
        Target("under 10%", lambda r: r.ontick < 0.1),
    ),
)
