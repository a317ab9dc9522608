"""Rewriting a patch that was written for a CronJob.

A patch is only a part of an object, so this rewrites each field by itself. What follows from
several fields together is settled afterwards, by comparing builds.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from ontick.api import names
from ontick.api.limits import MAX_KEPT_RUNS
from ontick.api.model import Json
from ontick.core.cronjob.spec import CronJobError, CronJobSpec
from ontick.core.cronjob.trigger import duration_of, trigger_of
from ontick.core.workload.template import is_single_pod
from ontick.manifests import nested
from ontick.manifests.converting.cronjobs import RENAMES, is_cronjob
from ontick.manifests.faults import Path
from ontick.manifests.placeholders import as_seconds

JOB = ("spec", "jobTemplate", "spec")
BACKOFF_LIMIT = (*JOB, "backoffLimit")
RESTART_POLICY = (*JOB, "template", "spec", "restartPolicy")
SUSPEND = ("spec", "suspend")
_ONLY_IN_CRONJOBS = {path[:2] for path in RENAMES} | {
    ("spec", "concurrencyPolicy"),
    ("spec", "failedJobsHistoryLimit"),
}

# What a task says where a CronJob leaves the field out.
_DEFAULTS: dict[Path, Any] = {
    ("spec", "concurrencyPolicy"): "Allow",
    ("spec", "successfulJobsHistoryLimit"): 3,
    ("spec", "failedJobsHistoryLimit"): 1,
    BACKOFF_LIMIT: 6,
}
_NUMBERS: dict[Path, Callable[[int], Any]] = {
    ("spec", "startingDeadlineSeconds"): duration_of,
    ("spec", "successfulJobsHistoryLimit"): lambda limit: min(limit, MAX_KEPT_RUNS),
    ("spec", "failedJobsHistoryLimit"): lambda limit: min(limit, MAX_KEPT_RUNS),
    BACKOFF_LIMIT: lambda limit: limit + 1,
}
_CHANGING = list(dict.fromkeys([*RENAMES, *_DEFAULTS, RESTART_POLICY]))


def is_for_cronjobs(patch: Any, target: Any) -> bool:
    """`patch` is one strategic merge patch, or a list of JSON patch operations."""
    kind = nested.get(target, ("kind",))
    if kind:
        return selects_cronjobs(target)
    return (isinstance(patch, dict) and is_cronjob(patch)) or (
        target is not None and sets_cronjob_fields(patch)
    )


def selects_cronjobs(selector: Json) -> bool:
    """A selector's kind may be a regular expression, such as `Deployment|CronJob`."""
    group = str(selector.get("group") or selector.get("apiVersion") or "")
    return "." not in group and "CronJob" in re.findall(r"\w+", str(selector.get("kind")))


def sets_cronjob_fields(patch: Any) -> bool:
    if isinstance(patch, list):
        return any(_path_of(operation, "path")[:2] in _ONLY_IN_CRONJOBS for operation in patch)
    return any(nested.has(patch, path) for path in _ONLY_IN_CRONJOBS)


def for_tasks(patch: Any) -> Any:
    """The patch that does to a task what `patch` does to a CronJob."""
    if isinstance(patch, list):
        return [new for operation in patch for new in _operations_for(operation)]
    if not isinstance(patch, dict):
        return patch
    if is_cronjob(patch):
        patch = patch | {"apiVersion": names.API_VERSION, "kind": names.KIND}
    rest, moved = _split((), patch)
    for path, value in moved:
        rest = nested.put(rest, path, value)
    return rest


def keeping_suspended(patch: Any) -> Any:
    """The patch, but it cannot resume the CronJob that a task now follows."""
    if isinstance(patch, list):
        stay = {"op": "add", "path": _pointer(SUSPEND), "value": True}
        resumes = [_path_of(op, "path") == SUSPEND and op.get("value") is not True for op in patch]
        return [stay if resuming else op for op, resuming in zip(patch, resumes, strict=True)]
    return nested.put(patch, SUSPEND, True) if nested.has(patch, SUSPEND) else patch


def _split(at: Path, value: Any) -> tuple[Any, list[tuple[Path, Any]]]:
    """What stays of the mapping at `at`, and the task's fields that take the place of the rest."""
    moved: list[tuple[Path, Any]] = []
    for path in _CHANGING:
        inner = path[len(at) :]
        if not (inner and path[: len(at)] == at and nested.has(value, inner)):
            continue
        if path == BACKOFF_LIMIT and not is_single_pod(nested.get(value, inner[:-1])):
            continue  # A Job of several pods keeps its own.
        for field, new in _fields_for(path, nested.get(value, inner)):
            if field == path:
                value = nested.put(value, inner, new)
            else:
                value = _without_empty(value, inner)
                moved.append((field, new))
    return value, moved


def _without_empty(value: Json, path: Path) -> Json:
    """Take out the field at `path`, and the mappings that held only it."""
    value = nested.without(value, path)
    return (
        _without_empty(value, path[:-1]) if nested.get(value, path[:-1]) == {} != value else value
    )


def _fields_for(path: Path, value: Any) -> list[tuple[Path, Any]]:
    """The task's fields for one of a CronJob's. None stands for a field that is removed."""
    value = _DEFAULTS.get(path) if value is None else value
    if path == ("spec", "schedule") and isinstance(value, str):
        with suppress(CronJobError):  # A placeholder moves as it is; a wrong value is named later.
            trigger = trigger_of(CronJobSpec(schedule=value, job_template={}), None, [])
            return [(("spec", "trigger", field), text) for field, text in trigger.items()]
    if path == RESTART_POLICY and value:
        value = "Never"
    elif path in _NUMBERS and type(value) is int:
        value = _NUMBERS[path](value)
    elif path == ("spec", "startingDeadlineSeconds") and isinstance(value, str):
        value = as_seconds(value)
    return [(RENAMES.get(path, path), value)]


def _operations_for(operation: Any) -> Iterator[Any]:
    path = _path_of(operation, "path")
    if (source := _path_of(operation, "from")) in RENAMES:
        operation = operation | {"from": _pointer(RENAMES[source])}
    verb = nested.get(operation, ("op",))
    if path in _CHANGING and verb in ("add", "replace", "remove"):
        fields = _fields_for(path, operation.get("value"))
    elif path in _CHANGING and verb == "test":
        field, value = _fields_for(path, operation.get("value"))[0]
        yield operation | {"path": _pointer(field), "value": value}
        return
    elif path and verb in ("add", "replace"):
        rest, fields = _split(path, operation.get("value"))
        yield operation | {"value": rest}
    else:
        yield operation | {"path": _pointer(RENAMES[path])} if path in RENAMES else operation
        return
    for field, value in fields:
        if value is None:
            yield {"op": "remove", "path": _pointer(field)}
        else:
            # `replace` needs the field to exist, and only its own counterpart is sure to.
            own = verb == "replace" and field == RENAMES.get(path, path)
            yield {"op": "replace" if own else "add", "path": _pointer(field), "value": value}


def _path_of(operation: Any, key: str) -> Path:
    pointer = nested.get(operation, (key,))
    return tuple(pointer.split("/")[1:]) if isinstance(pointer, str) else ()


def _pointer(path: Path) -> str:
    return "".join(f"/{step}" for step in path)
