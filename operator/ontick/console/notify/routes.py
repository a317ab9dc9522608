"""The routes file of --notify. No error quotes a value from it, since that may be a URL."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import yaml

from ontick.api.spec import NAME_PATTERN
from ontick.console.current import CurrentTask
from ontick.console.errors import ConsoleError
from ontick.console.notify.delivery import Destination
from ontick.console.notify.events import Event
from ontick.console.selector import Selector

T = TypeVar("T")

MAX_BYTES = 256 << 10
_FIELDS = ("url", "namespaces", "selector", "events", "output")
_PLAIN_WORD = re.compile("[A-Za-z_-]{1,24}")


@dataclass(frozen=True, kw_only=True)
class Route:
    destination: Destination
    namespaces: frozenset[str] | None = None
    selector: Selector = field(default_factory=Selector)
    events: frozenset[Event] = frozenset(Event)
    output: bool = False

    def wants(self, task: CurrentTask, event: Event) -> bool:
        return (
            event in self.events
            and (self.namespaces is None or task.namespace in self.namespaces)
            and self.selector.matches(task.labels)
        )


def destinations_of(routes: Iterable[Route]) -> list[Destination]:
    """Each URL once, however many routes name it."""
    found: dict[str, Destination] = {}
    for route in routes:
        found.setdefault(route.destination.key, route.destination)
    return list(found.values())


class _FaultError(Exception):
    def __init__(self, node: yaml.Node, cause: str) -> None:
        super().__init__(f"{_line(node)}: {cause}")


def load_routes(file: Path) -> list[Route]:
    """Raises ConsoleError, with the line and the cause."""
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ConsoleError(f"{file}: it is larger than {MAX_BYTES >> 10} KiB")
        if (root := yaml.compose(content, yaml.SafeLoader)) is None:
            raise ConsoleError(f"{file}:1: it is empty; write `routes:` and a list of routes")
        routes = _fields(root, "the file", ("routes",))["routes"]
        return [_route(node, file) for node in _items(routes, "routes")]
    except OSError as error:
        raise ConsoleError(f"{file}: cannot read it: {error.strerror}") from None
    except _FaultError as error:
        raise ConsoleError(f"{file}:{error}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = re.sub("'[^']{15,}'", "'...'", error.problem or "")
        raise ConsoleError(f"{file}:{line}: not valid YAML: {problem}") from None
    except yaml.YAMLError:
        raise ConsoleError(f"{file}: it is not text; save it as UTF-8") from None
    except RecursionError:
        raise ConsoleError(f"{file}: it is nested too deeply") from None


def _route(node: yaml.Node, file: Path) -> Route:
    fields = _fields(node, "a route", _FIELDS)

    def one(name: str, parse: Callable[[str], T]) -> T | None:
        return _value(fields[name], name, parse) if name in fields else None

    def several(name: str, parse: Callable[[str], T]) -> frozenset[T] | None:
        if name not in fields:
            return None
        if not (items := _items(fields[name], name)):
            raise _FaultError(fields[name], f"{name}: it is empty; leave it out to mean all")
        return frozenset(_value(item, name, parse) for item in items)

    place = f"the route at {file.name}:{_line(node)}"
    return Route(
        destination=_value(fields["url"], "url", lambda url: Destination(url, place)),
        namespaces=several("namespaces", _namespace),
        selector=one("selector", Selector.parse) or Selector(),
        events=several("events", _event) or frozenset(Event),
        output=one("output", _boolean) or False,
    )


def _fields(node: yaml.Node, what: str, known: tuple[str, ...]) -> dict[str, yaml.Node]:
    """The first of `known` is required."""
    fields: dict[str, yaml.Node] = {}
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if key.value not in known:
            raise _FaultError(key, f"unknown field{_quoted(key.value)}; use {', '.join(known)}")
        if key.value in fields:
            raise _FaultError(key, f"{key.value} is set twice in {what}")
        fields[key.value] = value
    if known[0] not in fields:
        raise _FaultError(node, f"{what} needs `{known[0]}:`")
    return fields


def _items(node: yaml.Node, name: str) -> list[yaml.Node]:
    if not isinstance(node, yaml.SequenceNode):
        raise _FaultError(node, f"{name}: write a list, in [ ] or with a - before each item")
    return list(node.value)


def _value(node: yaml.Node, name: str, parse: Callable[[str], T]) -> T:
    if not isinstance(node, yaml.ScalarNode) or not node.value.strip():
        raise _FaultError(node, f"{name}: write one value, as text")
    try:
        return parse(node.value.strip())
    except ValueError as error:
        raise _FaultError(node, f"{name}: {error}") from None


def _namespace(text: str) -> str:
    if not re.fullmatch(NAME_PATTERN, text):
        raise ValueError("a namespace has lower-case letters, digits and inner hyphens")
    return text


def _event(text: str) -> Event:
    if text not in list(Event):
        raise ValueError(f"unknown event{_quoted(text)}; use {', '.join(Event)}")
    return Event(text)


def _boolean(text: str) -> bool:
    if (value := yaml.SafeLoader.bool_values.get(text.lower())) is None:
        raise ValueError("write true or false")
    return bool(value)


def _quoted(text: object) -> str:
    return f' "{text}"' if isinstance(text, str) and _PLAIN_WORD.fullmatch(text) else ""


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
