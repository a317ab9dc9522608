"""What a run costs the operator and the API server, beside the last release."""

from operator import itemgetter

from devtools.bench.report.figures import Unit
from devtools.bench.report.rows.row import Row, alone, versus_release
from devtools.bench.report.verdicts import Target
from devtools.cluster.client import Object


def _growth_in_second_half(turn: Object) -> float:
    sizes = turn["megabytes"]
    return float(max(sizes[len(sizes) // 2 :]) - sizes[len(sizes) // 2 - 1])


_HALF = Target("half of the last release or less", lambda r: r.ratio_to_release <= 1 / 2)
_CPU = itemgetter("cpu_seconds")
_PARTS_LEFT_OUT = {
    "no-rules": "the CRD's CEL rules",
    "no-schema": "any schema",
    "no-managed-fields": "managedFields",
    "no-history": "the three runs in the history",
}

ROWS = (
    *(
        Row(
            "cost",
            f"The operator's CPU time for one {part}, {flags}",
            Unit.MILLISECONDS,
            versus_release(turn, itemgetter(part)),
            _HALF,
        )
        for turn, flags in (("ontick", "no flags"), ("direct", "direct"))
        for part in ("launch", "run")
    ),
    Row(
        "claim",
        "The API server's CPU time for one status write",
        Unit.MILLISECONDS,
        versus_release("ontick", _CPU),
        Target("the last release's or less", lambda r: r.ratio_to_release <= 1),
    ),
    *(
        Row("claim", f"The same without {part}", Unit.MILLISECONDS, alone(name, _CPU))
        for name, part in _PARTS_LEFT_OUT.items()
    ),
    Row(
        "mutex",
        "Status writes for 15 tasks with one mutex",
        Unit.NUMBER,
        alone("direct", itemgetter("small")),
    ),
    Row("mutex", "The same for 60", Unit.NUMBER, alone("direct", itemgetter("large"))),
    Row(
        "mutex",
        "Their growth from 15 tasks to 60",
        Unit.NUMBER,
        alone("direct", lambda turn: turn["large"] / turn["small"]),
        Target("linear: 5 times or less", lambda r: r.ontick <= 5),
    ),
    Row(
        "soak",
        "An hour of steady load: growth of memory in the second half",
        Unit.MEGABYTES,
        alone("direct", _growth_in_second_half),
        Target("under 2 MB", lambda r: r.ontick < 2),
    ),
    Row(
        "soak",
        "The same: memory at the end",
        Unit.MEGABYTES,
        alone("direct", lambda turn: turn["megabytes"][-1]),
    ),
)
