"""A row of the table: what it reads from a scenario's results, and its target."""

from collections.abc import Callable
from dataclasses import dataclass

from devtools.bench.report.figures import Unit, percentile
from devtools.bench.report.verdicts import Reading, Target
from devtools.cluster.client import Object

Figure = Callable[[Object], float]
Read = Callable[[Object], Reading | None]
"""None if a turn that it needs was left out."""

_RELEASED = {"ontick": "released", "direct": "released-direct"}


@dataclass(frozen=True)
class Row:
    scenario: str
    work: str
    unit: Unit
    read: Read
    target: Target | None = None


def pod_p99(turn: Object) -> float:
    return percentile(turn["pod"], 99)


def added_memory(measured: Object) -> Reading:
    before, after = measured["megabytes"]
    return Reading(after / before - 1)


def versus(turn: str, figure: Figure) -> Read:
    """Beside CronJob, and beside the last release if that was measured too."""
    return _beside(turn, figure, "cronjob")


def versus_release(turn: str, figure: Figure) -> Read:
    return _beside(turn, figure, _RELEASED[turn])


def alone(part: str, figure: Figure) -> Read:
    return _beside(part, figure)


def _beside(turn: str, figure: Figure, *needed: str) -> Read:
    def read(measured: Object) -> Reading | None:
        if not measured.keys() >= {turn, *needed}:
            return None
        cronjob = figure(measured["cronjob"]) if "cronjob" in needed else None
        released = measured.get(_RELEASED.get(turn, ""))
        return Reading(figure(measured[turn]), cronjob, figure(released) if released else None)

    return read


def growth(figure: Figure) -> Read:
    return lambda measured: Reading(figure(measured["large"]) / figure(measured["small"]))
