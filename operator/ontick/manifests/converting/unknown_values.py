"""Converting a CronJob in which some values are not known yet.

For example, `schedule: ${SCHEDULE}` is converted as if it were a sample, `0 12 * * *`. Then the
placeholder is written to the field where the sample went.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ontick.api.model import Json
from ontick.manifests import nested
from ontick.manifests.faults import Fault, Path
from ontick.manifests.placeholders import as_seconds, has_placeholder

SCHEDULE = ("spec", "schedule")
_JOB = ("spec", "jobTemplate", "spec")
_CRON, _ZONE = ("spec", "trigger", "cron"), ("spec", "trigger", "timeZone")
_DEADLINE = (*_JOB, "activeDeadlineSeconds")


@dataclass(frozen=True)
class _Sample:
    value: Any
    goes_to: dict[Path, Callable[[str], str]]
    """The task's fields that follow from it, each with how it is written there."""
    always: bool = False
    """Whether to write them even where the conversion has left them out."""


_SAMPLES: dict[Path, _Sample] = {
    SCHEDULE: _Sample("0 12 * * *", {_CRON: str}),
    ("spec", "timeZone"): _Sample("UTC", {_ZONE: str}),
    ("spec", "suspend"): _Sample(False, {("spec", "suspend"): str}, always=True),
    ("spec", "concurrencyPolicy"): _Sample("Allow", {("spec", "concurrencyPolicy"): str}),
    ("spec", "startingDeadlineSeconds"): _Sample(60, {("spec", "maxLateness"): as_seconds}),
    ("spec", "successfulJobsHistoryLimit"): _Sample(3, {("spec", "historyLimit"): str}),
    ("spec", "failedJobsHistoryLimit"): _Sample(1, {("spec", "failedJobsHistoryLimit"): str}),
    _DEADLINE: _Sample(
        60,
        {
            _DEADLINE: str,
            ("spec", "retry", "maxAge"): as_seconds,
            ("spec", "pendingTimeout"): as_seconds,
        },
    ),
}
_DECIDE_ATTEMPTS = [(*_JOB, field) for field in ("backoffLimit", "parallelism", "completions")]


def paths_in(cronjob: Json) -> list[Path]:
    return [path for path in _SAMPLES if has_placeholder(nested.get(cronjob, path))]


def values_that_must_be_known(cronjob: Json) -> Iterator[Fault]:
    for path in _DECIDE_ATTEMPTS:
        if has_placeholder(nested.get(cronjob, path)):
            cure = "write a number, convert, and then add a placeholder to the task"
            yield Fault(path, f"retry.maxAttempts is worked out from this value; {cure}")
    schedule = nested.get(cronjob, SCHEDULE)
    if has_placeholder(schedule) and schedule.lstrip().startswith(("@every", "TZ=", "CRON_TZ=")):
        cure = "write a value, convert, and then add a placeholder to the task's trigger"
        yield Fault(SCHEDULE, f"a placeholder cannot be kept beside @every or a zone; {cure}")


def without_unknown_attempts(cronjob: Json) -> Json:
    """A follower works its attempts out later, from the live CronJob."""
    for path in _DECIDE_ATTEMPTS:
        if has_placeholder(nested.get(cronjob, path)):
            cronjob = nested.without(cronjob, path)
    return cronjob


def with_samples(cronjob: Json, unknown: list[Path]) -> Json:
    for path in unknown:
        cronjob = nested.put(cronjob, path, _SAMPLES[path].value)
    return cronjob


def without_samples(task: Json, cronjob: Json, unknown: list[Path]) -> Json:
    for path in unknown:
        value, sample = nested.get(cronjob, path), _SAMPLES[path]
        for field, write in sample.goes_to.items():
            if value is None:
                task = nested.without(task, field)
            elif sample.always or nested.has(task, field):
                task = nested.put(task, field, write(value))
    return task
