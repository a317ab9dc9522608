"""Holding data to one of our models as strictly as the API server holds it to a schema."""

import json
from functools import cache
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ontick.api.model import Model
from ontick.manifests.faults import (
    MAX_FAULTS_PER_OBJECT,
    About,
    Fault,
    Path,
    unknown_field,
    wrong_type,
)

M = TypeVar("M", bound=Model)

_TYPES = {"string": str, "int": int, "bool": bool, "list": list, "dict": dict, "model": dict}
_POD = "spec.jobTemplate.spec.template.spec"
_POD_FIELDS = (
    "volumes",
    "containers",
    "initContainers",
    "nodeSelector",
    "tolerations",
    "affinity",
    "priorityClassName",
)
_CONTAINER_FIELDS = ("volumeMounts", "workingDir", "imagePullPolicy")
# What those who know CronJob will write, and where it goes in a task.
_MOVED = {
    "schedule": "spec.trigger.cron",
    "cron": "spec.trigger.cron",
    "timeZone": "spec.trigger.timeZone",
    "startingDeadlineSeconds": "spec.maxLateness",
    "successfulJobsHistoryLimit": "spec.historyLimit",
    "backoffLimit": "spec.retry.maxAttempts",
    **{name: f"{_POD}.{name}, with jobTemplate in place of image" for name in _POD_FIELDS},
    **{
        name: f"{_POD}.containers[0].{name}, with jobTemplate in place of image"
        for name in _CONTAINER_FIELDS
    },
}


def parse(model: type[M], data: Any, path: Path) -> tuple[M | None, list[Fault]]:
    """`data`, which lies at `path`, as a `model`; or None and all that is wrong with it."""
    text = json.dumps(_without_nulls(model, data))
    try:
        return model.model_validate_json(text, strict=True, extra="forbid", by_name=False), []
    except ValidationError as error:
        first = error.errors(include_url=False)[:MAX_FAULTS_PER_OBJECT]
        return None, [_fault(model, details, path) for details in first]


@cache
def _fields(model: type[Model] | None) -> dict[str, type[Model] | None]:
    """The names of a model's fields, each with the model that it holds, if any."""
    fields = model.model_fields if model else {}
    return {str(field.alias): _model_in(field.annotation) for field in fields.values()}


def _model_in(annotation: Any) -> type[Model] | None:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _without_nulls(model: type[Model] | None, data: Any) -> Any:
    """The API server takes a null field for one that was left out."""
    if model and isinstance(data, list):
        return [_without_nulls(model, item) for item in data]
    if model and isinstance(data, dict):
        fields = _fields(model)
        return {
            name: _without_nulls(fields.get(name), value)
            for name, value in data.items()
            if value is not None or name not in fields
        }
    return data


def _fault(model: type[Model], details: ErrorDetails, base: Path) -> Fault:
    path, kind = base + details["loc"], details["type"]
    if kind == "extra_forbidden":
        siblings = _fields(model)
        for step in details["loc"][:-1]:
            siblings = _fields(siblings[step]) if isinstance(step, str) else siblings
        if "trigger" in _fields(model) and (moved := _MOVED.get(str(path[-1]))):
            return Fault(
                path, f"unknown field; in a ScheduledTask this is {moved}", about=About.NAME
            )
        return unknown_field(path, siblings)
    if wanted := _TYPES.get(kind.removesuffix("_type")):
        return wrong_type(path, details["input"], wanted)
    if kind == "missing":
        return Fault(path, "is required")
    message = details["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return Fault(path, message[0].lower() + message[1:])
