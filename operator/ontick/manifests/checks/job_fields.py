"""The names and types of the fields of a Job template, which the CRD leaves open.

job_fields.json is drawn from the Kubernetes client's models, which take too long to import.
"""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from importlib import resources
from itertools import islice
from typing import Any

from ontick.api.model import Json
from ontick.manifests.faults import (
    MAX_FAULTS_PER_OBJECT,
    Fault,
    Path,
    unknown_field,
    wrong_type,
)

_SCALARS = {"str": str, "int": int, "bool": bool}
_QUANTITY = re.compile(
    r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?"
)
_FACTORS = {unit: Decimal(1000) ** n for n, unit in enumerate([*"num", "", *"kMGTPE"], start=-3)}
_FACTORS |= {f"{unit}i": Decimal(1024) ** n for n, unit in enumerate("KMGTPE", start=1)}


@cache
def _types() -> dict[str, dict[str, str]]:
    file = resources.files("ontick.manifests.checks").joinpath("job_fields.json")
    types: dict[str, dict[str, str]] = json.loads(file.read_text("utf-8"))
    return types


def check_fields(value: Any, kind: str, path: Path) -> Iterator[Fault]:
    """`kind` is a Kubernetes type such as Container, a list `[]T`, a map `{}T` or a scalar."""
    return islice(_faults_in(value, kind, path), MAX_FAULTS_PER_OBJECT)


def _faults_in(value: Any, kind: str, path: Path) -> Iterator[Fault]:
    if value is None or kind == "any":
        return
    if kind == "Quantity":
        if not _QUANTITY.fullmatch(str(value).strip()):
            yield Fault(path, "write a quantity such as 500m, 2, 512Mi or 1G")
        return
    wanted = _SCALARS.get(kind) or (list if kind.startswith("[]") else dict)
    if type(value) is not wanted:
        yield wrong_type(path, value, wanted)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _faults_in(item, kind[2:], (*path, index))
    elif isinstance(value, dict):
        for name, item in value.items():
            if inner := kind[2:] if kind.startswith("{}") else _types()[kind].get(name):
                yield from _faults_in(item, inner, (*path, name))
            else:
                yield unknown_field((*path, name), _types()[kind])


def objects_in(value: Any, kind: str, path: Path) -> Iterator[tuple[str, Json, Path]]:
    """Each object within a value that has passed `check_fields`, with its type and its path."""
    if kind.startswith("[]"):
        for index, item in enumerate(value or ()):
            yield from objects_in(item or {}, kind[2:], (*path, index))
    elif kind in _types() and value is not None:
        yield kind, value, path
        for name, item in value.items():
            yield from objects_in(item, _types()[kind][name], (*path, name))


def quantity(value: Any) -> Decimal:
    """The amount of a quantity that has passed `check_fields`."""
    parts = _QUANTITY.fullmatch(str(value or 0).strip())
    assert parts
    number, unit = parts.groups("")
    return Decimal(number) * _FACTORS[unit] if unit in _FACTORS else Decimal(number + unit)
