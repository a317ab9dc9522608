"""Reading and changing a value deep inside a manifest."""

from collections.abc import Iterator
from typing import Any

from ontick.api.model import Json
from ontick.manifests.faults import Path


def get(data: Any, path: Path) -> Any:
    """The value at `path`, or None."""
    for step in path:
        if isinstance(data, dict):
            data = data.get(step)
        elif isinstance(data, list) and isinstance(step, int) and step < len(data):
            data = data[step]
        else:
            return None
    return data


def put(data: Json, path: Path, value: Any) -> Json:
    """A copy of `data` with `value` at `path`. It leaves `data` alone, which an alias may share."""
    key = str(path[0])
    inner = data[key] if isinstance(data.get(key), dict) else {}
    return data | {key: put(inner, path[1:], value) if path[1:] else value}


def without(data: Json, path: Path) -> Json:
    """A copy of `data` that lacks the field at `path`."""
    key = str(path[0])
    if not path[1:]:
        return {name: value for name, value in data.items() if name != key}
    return data | {key: without(data[key], path[1:])} if isinstance(data.get(key), dict) else data


def merge_patch(old: Json, new: Json) -> Json:
    """The JSON merge patch that turns `old` into `new`."""
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != (before := old.get(key)):
            both = isinstance(value, dict) and isinstance(before, dict)
            patch[key] = merge_patch(old[key], value) if both else value
    return patch


def has(data: Any, path: Path) -> bool:
    """Whether the field at `path` is written, even as null."""
    holder = get(data, path[:-1])
    return isinstance(holder, dict) and path[-1] in holder


def mappings_in(data: Any, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    """Every mapping in `data`, itself included."""
    if isinstance(data, dict):
        yield path, data
    if isinstance(data, dict | list):
        for step, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from mappings_in(value, (*path, step))
