"""A row of the table: what it reads from a scenario's results, and its target."""

from collections.abc import Callable
from dataclasses import dataclass

from devtools.bench.report.figures import Unit
from devtools.bench.report.verdicts import Reading, Target
from devtools.cluster.client import Object

Figure = Callable[[Object], float]
Read = Callable[[Object], Reading]


@dataclass(frozen=True)
class Row:
    scenario: str
    work: str
    unit: Unit
    read: Read
    target: Target | None = None


def versus(turn: str, figure: Figure) -> Read:
    return lambda measured: Reading(figure(measured[turn]), figure(measured["cronjob"]))


def alone(part: str, figure: Figure) -> Read:
    return lambda measured: Reading(figure(measured[part]))


def growth(figure: Figure) -> Read:
    return lambda measured: Reading(figure(measured["large"]) / figure(measured["small"]))
