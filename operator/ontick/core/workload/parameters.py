"""A task's parameters: what is wrong with their declaration, and which values they allow."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import re2  # type: ignore[import-untyped]

from ontick.api import limits
from ontick.api.model import Json
from ontick.api.spec import Parameter, TaskSpec
from ontick.core.text import fits, head
from ontick.core.workload.template import template_of

# RE2 matches in time that grows with the value's length times the size of the compiled pattern.
# This limits that size. Folding the case of large classes is slow before that limit applies.
_PATTERN_BYTES = 64 * 1024
_IGNORES_CASE = re.compile(r"\(\?[msU]*i")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class ParameterError(ValueError):
    """Values that a task does not allow."""


class ParameterFault(NamedTuple):
    position: int
    field: str
    cause: str

    def __str__(self) -> str:
        return f"spec.parameters[{self.position}].{self.field}: {self.cause}"


def declaration_faults(spec: TaskSpec) -> Iterator[ParameterFault]:
    """What makes a parameter unusable, beyond what the schema can catch."""
    for position, parameter in enumerate(spec.parameters or ()):
        if parameter.pattern and (fault := _pattern_fault(parameter.pattern, parameter.default)):
            yield ParameterFault(position, *fault)


def clashes(spec: TaskSpec) -> Iterator[ParameterFault]:
    """Warnings about variables of a checked template that do not get the value one would expect."""
    for position, parameter in enumerate(spec.parameters or ()):
        name = parameter.name
        for container in _containers(spec):
            subject = f"container {container.get('name')}"
            if parameter.default is not None and _in_env(container, name):
                cause = (
                    f"{subject} also sets {name}, and the parameter's default replaces that; "
                    "remove the variable or the default"
                )
            elif parameter.default is None and _may_stay_unexpanded(container, name):
                cause = (
                    f"{subject} uses $({name}), which stays as it is written unless its envFrom "
                    f'has {name}; if it has not, set default: ""'
                )
            else:
                continue
            yield ParameterFault(position, "name", cause)
            break


def _containers(spec: TaskSpec) -> Iterator[Json]:
    """Those that can be found. The template may be unchecked, or that of a CronJob not yet read."""
    pod: Any = template_of(spec)
    for field in ("spec", "template", "spec"):
        pod = pod.get(field) if isinstance(pod, dict) else None
    for kind in ("containers", "initContainers") if isinstance(pod, dict) else ():
        yield from _mappings(pod, kind)


def _mappings(holder: Json, field: str) -> list[Json]:
    items = holder.get(field)
    return [each for each in items if isinstance(each, dict)] if isinstance(items, list) else []


def _in_env(container: Json, name: str) -> bool:
    return any(variable.get("name") == name for variable in _mappings(container, "env"))


def _may_set(container: Json, name: str) -> bool:
    """The operator reads no ConfigMap or Secret, so any `envFrom` may hold the variable."""
    prefixes = (str(source.get("prefix") or "") for source in _mappings(container, "envFrom"))
    return _in_env(container, name) or any(map(name.startswith, prefixes))


def _may_stay_unexpanded(container: Json, name: str) -> bool:
    if _in_env(container, name) or not _may_set(container, name):
        return False
    return f"$({name})" in str([container.get(field) for field in ("command", "args", "env")])


def accept_values(spec: TaskSpec, given: Mapping[str, str]) -> dict[str, str]:
    """Those of the `given` values that are not the default. Raises ParameterError."""
    declared = {parameter.name: parameter for parameter in spec.parameters or ()}
    for name, value in given.items():
        if name not in declared:
            known = f"use {', '.join(declared)}" if declared else "it has none in spec.parameters"
            raise ParameterError(f'the task has no parameter "{head(name, 70)}"; {known}')
        if len(value) > limits.MAX_PARAMETER_VALUE:
            raise ParameterError(f"{name} is longer than {limits.MAX_PARAMETER_VALUE} characters")
        if _NOT_TEXT.search(value):
            raise ParameterError(f"{name} must be UTF-8 text without a null byte")
    changed = {
        name: given[name] for name in sorted(given) if given[name] != _usual(spec, declared[name])
    }
    if not fits("".join([*changed, *changed.values()]), limits.MAX_PARAMETER_BYTES):
        raise ParameterError(
            f"the names and values together take more than {limits.MAX_PARAMETER_BYTES} bytes"
        )
    for name, value in changed.items():
        _check_value(declared[name], value)
    return changed


def _usual(spec: TaskSpec, parameter: Parameter) -> str | None:
    """The value of a scheduled run, or None if that comes from the template."""
    if parameter.default is not None:
        return parameter.default
    return None if any(_may_set(each, parameter.name) for each in _containers(spec)) else ""


def variables(spec: TaskSpec, values: Mapping[str, str] | None, container: Json) -> dict[str, str]:
    """The defaults and a run's own values. A value stays even if its parameter was removed.

    A parameter with neither is empty, unless the container may have a value of its own.
    """
    defaults = {
        parameter.name: parameter.default or ""
        for parameter in spec.parameters or ()
        if parameter.default is not None or not _may_set(container, parameter.name)
    }
    return defaults | dict(values or {})


def _check_value(parameter: Parameter, value: str) -> None:
    name, choices, pattern = parameter.name, parameter.choices, parameter.pattern
    if choices and value not in choices:
        raise ParameterError(f'{name} cannot be "{value}"; choose one of {", ".join(choices)}')
    if pattern and (fault := _pattern_fault(pattern, "")):
        raise ParameterError(f"the pattern of {name} is invalid: {fault[1]}")
    if pattern and not _compile(pattern).fullmatch(value):
        raise ParameterError(f'{name} cannot be "{value}"; all of it must match {pattern}')


@lru_cache(maxsize=4096)  # Every decision asks, and RE2 keeps only a few compiled patterns.
def _pattern_fault(pattern: str, default: str | None) -> tuple[str, str] | None:
    """The field at fault, and the cause."""
    if _IGNORES_CASE.search(pattern):
        return "pattern", "the flag (?i) is not supported; write both cases, as in [a-zA-Z]"
    try:
        compiled = _compile(pattern)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        if "too large" in cause:
            return "pattern", "is too large once compiled; write + or * in place of a large {n}"
        return "pattern", f"is not a regular expression in RE2 syntax: {cause}"
    if default and not compiled.fullmatch(default):
        return "default", f"must match the pattern {pattern}, or be empty"
    return None


def _compile(pattern: str) -> Any:
    options = re2.Options()
    options.max_mem, options.never_capture, options.log_errors = _PATTERN_BYTES, True, False
    return re2.compile(pattern, options)
