"""The report, in Markdown."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from devtools.bench.report.figures import Unit, summary
from devtools.bench.report.rows import ROWS
from devtools.bench.report.rows.row import Row
from devtools.bench.report.verdicts import verdict
from devtools.bench.results import Result
from devtools.released import VERSION

Stored = Mapping[str, Sequence[Result]]
"""The repeats of each scenario."""

_LEGEND = (
    "Times run from the due time until the pod is bound, unless the row says otherwise. Each cell "
    "is the median of the repeats, with their range. A ratio is ontick over CronJob in one repeat."
)


def render(stored: Stored, *, plot: str | None = None) -> str:
    header = ["Work", "ontick", "CronJob", "Ratio", "Target", "Verdict", VERSION]
    blocks = [
        _LEGEND,
        _table(header, (_cells(row, stored.get(row.scenario, ())) for row in ROWS)),
        "\n".join(f"- {caveat}" for caveat in _caveats(stored)),
        f"![The share of pods bound, by lateness]({plot})" if plot else "",
        _writes(stored.get("writes", ())),
        _provenance(stored),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _cells(row: Row, results: Sequence[Result]) -> list[str]:
    readings = [reading for result in results if (reading := row.read(result.measured))]
    ontick = summary([each.ontick for each in readings], row.unit) if readings else ""
    cronjob = ratio = target = outcome = ""
    if theirs := [each.cronjob for each in readings if each.cronjob is not None]:
        cronjob = summary(theirs, row.unit)
        ratio = summary([each.ratio for each in readings], Unit.NUMBER)
    if row.target:
        target, outcome = row.target.text, verdict(row.target, readings)
    if scales := {result.scale for result in results} - {1}:
        outcome = f"not judged at scale {min(scales):g}"
    before = [each.released for each in readings if each.released is not None]
    released = summary(before, row.unit) if before else ""
    return [row.work, ontick, cronjob, ratio, target, outcome, released]


def _caveats(stored: Stored) -> Iterator[str]:
    for scenario, results in stored.items():
        for number, result in enumerate(results, start=1):
            for name, turn in result.measured.items():
                where = f"In repeat {number} of {scenario}, turn {name},"
                if isinstance(turn, dict) and turn.get("settled") is False:
                    yield f"{where} the cluster was not yet idle just before the due time."
                if name == "staged" and turn["pods_ahead"] < len(turn["pod"]):
                    yield f"{where} only {turn['pods_ahead']} pods were staged in time."


def _writes(results: Sequence[Result]) -> str:
    sides = ("ontick", "direct", "cronjob")
    per_run: dict[tuple[str, str], dict[str, float]] = defaultdict(lambda: dict.fromkeys(sides, 0))
    for result in results:
        for side in result.measured.keys() & sides:
            turn = result.measured[side]
            for writer, requests in turn["writes"].items():
                for request, count in requests.items():
                    per_run[writer, request][side] += count / turn["runs"] / len(results)
    return _table(
        ["Writer", "Writes for one run, mean", "ontick", "ontick, direct", "CronJob"],
        (
            [*what, *(f"{counts[side]:.3g}" if counts[side] else "" for side in sides)]
            for what, counts in sorted(per_run.items())
        ),
    )


def _provenance(stored: Stored) -> str:
    def distinct(values: Iterable[str]) -> str:
        return "; ".join(dict.fromkeys(values))

    everything = [result for results in stored.values() for result in results]
    table = _table(
        ["Scenario", "Repeats", "Each took", "Date", "Revision", "Ran beside", "Operator flags"],
        (
            [
                scenario,
                str(len(results)),
                summary([round(result.seconds) for result in results], Unit.SECONDS),
                distinct(result.started[:10] for result in results),
                distinct(result.revision for result in results),
                distinct(name for result in results for name in result.beside),
                distinct(" ".join(result.operator_flags) or "defaults" for result in results),
            ]
            for scenario, results in stored.items()
            if results
        ),
    )
    hardware = distinct(result.hardware for result in everything)
    versions = distinct(result.versions for result in everything)
    return table and f"{table}\n\nHardware: {hardware}. Versions: {versions}."


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Nothing, if there are no rows."""
    body = list(rows)
    lines = [header, ["---"] * len(header), *body] if body else []
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
