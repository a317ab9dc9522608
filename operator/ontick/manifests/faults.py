"""What is wrong with a manifest, and where."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice
from typing import Any

from ontick.api.model import Json

Path = tuple[str | int, ...]

MAX_FAULTS_PER_OBJECT = 100
UNRENDERED = "an unrendered template; render it first, as in `helm template . | ontick ... -f -`"
_TOP_LEVEL = ("apiVersion", "kind", "metadata", "spec", "status")


class ManifestError(Exception):
    """The work cannot begin, for a cause that is not a fault in one file."""


class About(Enum):
    """Which part of a field is wrong."""

    NAME = auto()
    TYPE = auto()
    VALUE = auto()


@dataclass(frozen=True)
class Fault:
    """Something wrong within one object."""

    path: Path
    message: str
    warning: bool = False
    about: About = About.VALUE


@dataclass(frozen=True)
class FileFault:
    """A fault, placed in its file."""

    file: str
    line: int | None
    fault: Fault

    @property
    def severity(self) -> str:
        return "warning" if self.fault.warning else "error"

    def to_json(self) -> Json:
        return {
            "file": self.file,
            "line": self.line,
            "severity": self.severity,
            "field": dotted(self.fault.path),
            "message": self.fault.message,
        }


def dotted(path: Path) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


def unknown_field(path: Path, known: Iterable[str]) -> Fault:
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(str(path[-1]).lower()[:100], by_lower, n=1, cutoff=0.7)
    cure = f'did you mean "{by_lower[close[0]]}"?' if close else "check its name and indentation"
    return Fault(path, f"unknown field; {cure}", about=About.NAME)


def unknown_top_level(data: Json) -> list[Fault]:
    unknown = (unknown_field((field,), _TOP_LEVEL) for field in data if field not in _TOP_LEVEL)
    return list(islice(unknown, MAX_FAULTS_PER_OBJECT))


def wrong_type(path: Path, value: Any, wanted: type) -> Fault:
    kinds = {str: "a string", int: "a whole number", bool: "true or false", list: "a list"}
    cure = ""
    if wanted is str and isinstance(value, bool):
        cure = "; put it in quotes, as YAML reads words such as no and on as booleans"
    elif wanted is str and isinstance(value, int | float):
        cure = "; put it in quotes"
    elif wanted in (int, bool) and isinstance(value, str):
        cure = ", without quotes"
    return Fault(path, f"must be {kinds.get(wanted, 'a mapping')}{cure}", about=About.TYPE)
