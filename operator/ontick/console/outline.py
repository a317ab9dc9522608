"""What is remembered of a spec, to say later what changed in it. No I/O and no clock.

Values may be secret. So only images and the schedule are kept, and of each other field 16 bits of
a digest. That is enough to notice a change, and far too little to confirm a guess.
"""

import json
import sys
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from ontick.api.limits import MAX_IMAGE, MAX_REQUESTER
from ontick.api.model import Json
from ontick.api.names import DEFAULT_CONTAINER, digest
from ontick.api.spec import Trigger
from ontick.core.schedule import one_line
from ontick.core.text import head, tail

POD_SPEC = "jobTemplate.spec.template.spec"

# The fields that are told apart by what is inside them.
_OPENED = {"trigger", "jobTemplate", "jobTemplate.spec", "jobTemplate.spec.template", POD_SPEC}
_CONTAINERS = {f"{POD_SPEC}.containers", f"{POD_SPEC}.initContainers"}
_LONGEST_PATH = 200


class Editor(NamedTuple):
    """A field manager that owns a part of a spec."""

    manager: str
    time: datetime
    """When it last changed the object."""
    fields: tuple[str, ...]
    """Those directly under `spec`."""


def editors_of(metadata: Json) -> tuple[Editor, ...]:
    return tuple(
        Editor(
            sys.intern(head(entry.get("manager", ""), MAX_REQUESTER)),
            datetime.fromisoformat(entry["time"]),
            tuple(sys.intern(name.removeprefix("f:")) for name in entry["fieldsV1"]["f:spec"]),
        )
        for entry in metadata.get("managedFields") or ()
        if "time" in entry and "f:spec" in entry.get("fieldsV1", ())
    )


class Outline(BaseModel):
    """This is stored data: give each new field a default."""

    uid: str
    generation: int
    edited: datetime | None
    """The newest time of its editors."""
    fields: dict[str, str]
    images: dict[str, str]
    """By the name of the container."""
    schedule: str | None


def outline_of(metadata: Json, spec: Json, editors: tuple[Editor, ...]) -> Outline:
    """For a task or a CronJob."""
    values = dict(_fields(spec, ""))
    images = {
        path.partition("[")[2].removesuffix("].image") or DEFAULT_CONTAINER: tail(image, MAX_IMAGE)
        for path, image in values.items()
        if isinstance(image, str) and (path == "image" or path.endswith("].image"))
    }
    return Outline(
        uid=metadata["uid"],
        generation=metadata["generation"],
        edited=max((editor.time for editor in editors), default=None),
        fields={path: digest(json.dumps(each, sort_keys=True), 4) for path, each in values.items()},
        images=images,
        schedule=_schedule(spec),
    )


def _fields(parent: Json, prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in parent.items():
        path = head(prefix + name, _LONGEST_PATH)
        if path in _OPENED and isinstance(value, dict):
            yield from _fields(value, f"{path}.")
        elif path in _CONTAINERS and isinstance(value, list):
            for container in (each for each in value if isinstance(each, dict)):
                yield from _fields(container, f"{path}[{container.get('name')}].")
        else:
            yield path, value


def _schedule(spec: Json) -> str | None:
    if "schedule" in spec:
        return head(spec["schedule"] + (f" ({spec['timeZone']})" if "timeZone" in spec else ""))
    if "cronJobRef" in spec and "cron" not in (spec.get("trigger") or ()):
        return None
    try:
        return head(
            one_line(Trigger.model_validate(spec["trigger"]) if "trigger" in spec else None)
        )
    except ValidationError:
        return None
