"""Targets, and whether the repeats of a measurement meet them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    """A figure from one repeat, with CronJob's and the last release's from the same repeat."""

    ontick: float
    cronjob: float | None = None
    released: float | None = None

    @property
    def ratio(self) -> float:
        if self.cronjob is None:
            raise ValueError("there is no figure of CronJob's to compare with")
        return self.ontick / self.cronjob

    @property
    def ratio_to_release(self) -> float:
        if self.released is None:
            raise ValueError("there is no figure of the last release to compare with")
        return self.ontick / self.released


@dataclass(frozen=True)
class Target:
    text: str
    is_met: Callable[[Reading], bool]


def verdict(target: Target, readings: Sequence[Reading]) -> str:
    """Each repeat is judged by itself, so a good one cannot hide a bad one."""
    if not readings:
        return "not run"
    missed = sum(not target.is_met(reading) for reading in readings)
    if not missed:
        return "met"
    return "**missed**" if missed == len(readings) else f"**missed** in {missed} of {len(readings)}"
