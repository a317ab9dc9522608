"""The routes file of --notify. No error quotes a value from it, since that may be a URL."""

import logging
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import yaml
from pydantic import BaseModel, Field, PlainValidator, TypeAdapter, ValidationError

from ontick.api.spec import NAME_PATTERN
from ontick.console.current import CurrentTask
from ontick.console.errors import ConsoleError
from ontick.console.notify.delivery import Destination
from ontick.console.notify.events import Event
from ontick.console.selector import Selector

log = logging.getLogger(__name__)

MAX_BYTES = 256 << 10
_MAX_EXPANDED_BYTES = 8 * MAX_BYTES
_BYTES_PER_NODE = 8
_PLAIN_WORD = re.compile("[A-Za-z_-]{1,24}")

_Location = tuple[str | int, ...]
_Namespace = Annotated[str, Field(pattern=NAME_PATTERN)]
_selector = lru_cache(maxsize=1024)(Selector.parse)
_TEXT = TypeAdapter(Annotated[str, Field(min_length=1)])


class Choice(BaseModel, frozen=True, extra="forbid"):
    """What a route is told of."""

    namespaces: frozenset[_Namespace] | None = Field(default=None, min_length=1)
    selector: Annotated[
        Selector, PlainValidator(lambda text: _selector(_TEXT.validate_python(text)))
    ] = Selector()
    events: frozenset[Event] = Field(default=frozenset(Event), min_length=1)
    output: bool = False

    def covers(self, task: CurrentTask) -> bool:
        in_namespace = self.namespaces is None or task.namespace in self.namespaces
        return in_namespace and self.selector.matches(task.labels)


class _Entry(Choice, frozen=True):
    url: str = Field(min_length=1)


class _File(BaseModel, extra="forbid"):
    routes: list[_Entry] = Field(fail_fast=True)


class Route(NamedTuple):
    destination: Destination
    choice: Choice = Choice()


def destinations_of(routes: Iterable[Route]) -> dict[str, Destination]:
    """Each URL once, by its key."""
    return {route.destination.key: route.destination for route in routes}


class RoutesFile:
    """The routes of the last version of the file that could be used."""

    def __init__(self, file: Path) -> None:
        """Raises ConsoleError, with the line and the cause."""
        self._file = file
        self._content: bytes | None = _read(file)
        self.routes = _parse(file, self._content)
        self.fault: str | None = None
        """Why the file as it is now is not in use."""

    def reload(self) -> None:
        """This compares contents, so it also sees a mounted Secret change."""
        before, self._content = self._content, None
        try:
            self._content = _read(self._file)
            if self._content != before:
                self.routes, self.fault = _parse(self._file, self._content), None
                log.info("%s has changed, and its routes are in use", self._file)
        except ConsoleError as error:
            if str(error) != self.fault:
                log.warning("Keeping the last good routes: %s", error)
            self.fault = str(error)


def _read(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConsoleError(f"{file}: cannot read it: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise ConsoleError(f"{file}: it is larger than {MAX_BYTES >> 10} KiB")
    return content


def _parse(file: Path, content: bytes) -> list[Route]:
    document = _Document(file, content)
    try:
        entries = _File.model_validate(document.value).routes
    except ValidationError as error:
        # A misspelt field is also a missing one, and the spelling is what to report.
        fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise document.error(fault["loc"], _explain(dict(fault))) from None
    destinations: dict[str, Destination] = {}
    for index, entry in enumerate(entries):
        if entry.url not in destinations:
            place = f"the route at {file.name}:{document.lines['routes', index]}"
            try:
                destinations[entry.url] = Destination(entry.url, place)
            except ValueError as error:
                raise document.error(("routes", index, "url"), f"url: {error}") from None
    return [Route(destinations[entry.url], entry) for entry in entries]


def _explain(fault: dict[str, Any]) -> str:
    """Pydantic's own words are about Python's types."""
    fields = [part for part in fault["loc"] if isinstance(part, str)]
    name, top = fields[-1] if fields else None, not fault["loc"][1:]
    known = "routes" if top else ", ".join(["url", *Choice.model_fields])
    one_value, a_list = "write one value, as text", "write a list, in [ ] or with a - before each"
    match fault["type"]:
        case "missing" | "model_type":
            return "the file needs `routes:`" if top else "a route needs `url:`"
        case "extra_forbidden":
            return f"unknown field{_quoted(name)}; use {known}"
    causes = {
        "bool_parsing": "write true or false",
        "bool_type": "write true or false",
        "enum": f"unknown event{_quoted(fault['input'])}; use {', '.join(Event)}",
        "frozen_set_type": a_list,
        "list_type": a_list,
        "string_pattern_mismatch": "a namespace has lower-case letters, digits and inner hyphens",
        "too_short": "it is empty; leave it out to mean all",
        "value_error": fault["msg"].removeprefix("Value error, "),
    }
    return f"{name}: {causes.get(fault['type'], one_value)}"


def _quoted(text: object) -> str:
    return f' "{text}"' if isinstance(text, str) and _PLAIN_WORD.fullmatch(text) else ""


class _Document:
    """YAML as dicts, lists and text, with the line of each part. So `no` can name a namespace."""

    def __init__(self, file: Path, content: bytes) -> None:
        self._file, self._size = file, 0
        self.lines: dict[_Location, int] = {(): 1}
        try:
            root = self._compose(yaml.BaseLoader(content))
            if root is None:
                raise self.error((), "it is empty; write `routes:` and a list of routes")
            self.value = self._expand(root, ())
        except yaml.YAMLError:
            raise ConsoleError(f"{file}: it is not text; save it as UTF-8") from None
        except RecursionError:
            raise ConsoleError(f"{file}: it is nested too deeply") from None

    def error(self, location: _Location, cause: str) -> ConsoleError:
        while location not in self.lines:
            location = location[:-1]
        return ConsoleError(f"{self._file}:{self.lines[location]}: {cause}")

    def _compose(self, loader: yaml.BaseLoader) -> yaml.Node | None:
        try:
            return loader.get_single_node()
        except yaml.MarkedYAMLError as error:
            line = (error.problem_mark or loader).line
            problem = re.sub("'[^']{15,}'", "'...'", error.problem or "")
        except (ValueError, OverflowError):
            line, problem = loader.line, "an escape names no character"
        raise ConsoleError(f"{self._file}:{line + 1}: not valid YAML: {problem}")

    def _expand(self, node: yaml.Node, location: _Location) -> Any:
        self.lines.setdefault(location, node.start_mark.line + 1)
        self._size += _BYTES_PER_NODE + len(node.value)
        if self._size > _MAX_EXPANDED_BYTES:
            raise self.error((), f"its aliases expand to over {_MAX_EXPANDED_BYTES >> 20} MiB")
        if isinstance(node, yaml.ScalarNode):
            return node.value.strip()
        if isinstance(node, yaml.SequenceNode):
            return [self._expand(item, (*location, n)) for n, item in enumerate(node.value)]
        fields = {}
        for key, value in node.value:
            name = key.value if isinstance(key, yaml.ScalarNode) and key.value.isascii() else "?"
            self.lines[*location, name] = key.start_mark.line + 1
            if name in fields:
                raise self.error((*location, name), f"the field{_quoted(name)} is set twice")
            fields[name] = self._expand(value, (*location, name))
        return fields
