"""Filling in the fields that a spec leaves unset, from other objects."""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from pydantic.alias_generators import to_snake

from ontick.api.inheritance import Effect, Inherited
from ontick.api.model import Json, Model
from ontick.api.spec import TaskSpec
from ontick.api.task import ScheduledTask
from ontick.core.schedule.trigger import saved_trigger

M = TypeVar("M", bound=Model)


class Layer(NamedTuple):
    source: str
    """Such as CronJob/billing."""
    values: Json
    """As they would stand in a spec."""


def inherited_from(layers: Iterable[Layer], spec: TaskSpec) -> list[Inherited]:
    """For each field that `spec` does not set, the value of the first layer that has one."""
    found: dict[str, Inherited] = {}
    for source, values in layers:
        for field, value in _by_path(values):
            if field not in found and not _sets(spec, _attributes(field)):
                text = value if isinstance(value, str) else json.dumps(value)
                found[field] = Inherited(field=field, value=text, source=source)
    return list(found.values())


def with_values(spec: TaskSpec, values: Iterable[Inherited]) -> TaskSpec:
    for each in values:
        if each.effect in (None, Effect.CAPPED):
            spec = _merged(spec, _spec_with_only(each.field, each.value), _attributes(each.field))
    return spec


def as_in_force(task: ScheduledTask) -> ScheduledTask:
    """For readers of a status: the task, with the values in its spec that the operator uses."""
    spec, status = task.spec, task.status
    if not status.inherited:
        return task
    # The task may have set a field since the operator last looked.
    values = [e for e in status.inherited if e.effect or not _sets(spec, _attributes(e.field))]
    spec, seen = with_values(spec, values), saved_trigger(status.observed_trigger)
    if spec.trigger and seen and any(each.effect == Effect.ADDED for each in values):
        trigger = spec.trigger.model_copy(update={"except_": seen.except_})
        spec = spec.model_copy(update={"trigger": trigger})
    status = status.model_copy(update={"inherited": values})
    return task.model_copy(update={"spec": spec, "status": status})


def _by_path(values: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _by_path(value, f"{prefix}{name}.")
        elif value is not None:
            yield prefix + name, value


@lru_cache(maxsize=256)
def _attributes(field: str) -> tuple[str, ...]:
    return tuple(map(to_snake, field.split(".")))


def _sets(model: Model, path: tuple[str, ...]) -> bool:
    name, rest = path[0], path[1:]
    if name not in model.model_fields_set or (value := getattr(model, name)) is None:
        return False
    return not rest or _sets(value, rest)


@lru_cache(maxsize=1024)
def _spec_with_only(field: str, text: str) -> TaskSpec:
    """This is how one value is parsed and checked. Many tasks inherit the same."""
    value: Any = json.loads(text) if text.startswith("[") else text
    for name in reversed(field.split(".")):
        value = {name: value}
    return TaskSpec.model_validate({"cronJobRef": {"name": "any"}} | value)


def _merged(model: M, other: M, path: tuple[str, ...]) -> M:
    """`model`, with what `other` has at `path`."""
    name, rest = path[0], path[1:]
    own, value = getattr(model, name, None), getattr(other, name, None)
    if value is None:  # A newer operator has recorded a field that this version does not have.
        return model
    return model.model_copy(update={name: _merged(own, value, rest) if rest and own else value})
