"""Converting a CronJob in which some values are not known yet.

Each gets a stand-in for the conversion, and is then written to where the stand-in went.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ontick.api.model import Json
from ontick.cli.manifests import nested
from ontick.cli.manifests.findings import Fault, Path
from ontick.cli.manifests.placeholders import as_seconds, has_placeholder

SCHEDULE = ("spec", "schedule")
_JOB = ("spec", "jobTemplate", "spec")
_CRON, _ZONE = ("spec", "trigger", "cron"), ("spec", "trigger", "timeZone")
_DEADLINE = (*_JOB, "activeDeadlineSeconds")


@dataclass(frozen=True)
class _StandIn:
    value: Any
    goes_to: dict[Path, Callable[[str], str]]
    """The task's fields that follow from it, each with how it is written there."""
    always: bool = False
    """Whether to write them even where the conversion has left them out."""


_STAND_INS: dict[Path, _StandIn] = {
    SCHEDULE: _StandIn("0 12 * * *", {_CRON: str}),
    ("spec", "timeZone"): _StandIn("UTC", {_ZONE: str}),
    ("spec", "suspend"): _StandIn(False, {("spec", "suspend"): str}, always=True),
    ("spec", "concurrencyPolicy"): _StandIn("Allow", {("spec", "concurrencyPolicy"): str}),
    ("spec", "startingDeadlineSeconds"): _StandIn(60, {("spec", "maxLateness"): as_seconds}),
    ("spec", "successfulJobsHistoryLimit"): _StandIn(3, {("spec", "historyLimit"): str}),
    ("spec", "failedJobsHistoryLimit"): _StandIn(5, {("spec", "deadLetterLimit"): str}),
    _DEADLINE: _StandIn(
        60,
        {
            _DEADLINE: str,
            ("spec", "retry", "maxAge"): as_seconds,
            ("spec", "pendingTimeout"): as_seconds,
        },
    ),
}
_DECIDE_ATTEMPTS = [(*_JOB, field) for field in ("backoffLimit", "parallelism", "completions")]


def unknown_values(cronjob: Json) -> list[Path]:
    return [path for path in _STAND_INS if has_placeholder(nested.get(cronjob, path))]


def values_that_must_be_known(cronjob: Json) -> Iterator[Fault]:
    for path in _DECIDE_ATTEMPTS:
        if has_placeholder(nested.get(cronjob, path)):
            cure = "write a number, convert, and then add a placeholder to the task"
            yield Fault(path, f"retry.maxAttempts is worked out from this value; {cure}")
    schedule = nested.get(cronjob, SCHEDULE)
    if has_placeholder(schedule) and schedule.lstrip().startswith(("@every", "TZ=", "CRON_TZ=")):
        cure = "write a value, convert, and then add a placeholder to the task's trigger"
        yield Fault(SCHEDULE, f"a placeholder cannot be kept beside @every or a zone; {cure}")


def with_stand_ins(cronjob: Json, unknown: list[Path]) -> Json:
    for path in unknown:
        cronjob = nested.put(cronjob, path, _STAND_INS[path].value)
    return cronjob


def without_stand_ins(task: Json, cronjob: Json, unknown: list[Path]) -> Json:
    for path in unknown:
        value, stand_in = nested.get(cronjob, path), _STAND_INS[path]
        for field, write in stand_in.goes_to.items():
            if value is None:
                task = nested.without(task, field)
            elif stand_in.always or nested.has(task, field):
                task = nested.put(task, field, write(value))
    return task
