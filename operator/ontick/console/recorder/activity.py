"""What people and tools did to a task between two looks at it. No I/O and no clock."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from pydantic import BaseModel, Field

from ontick.api.model import Json
from ontick.api.scalars import format_instant
from ontick.console.outline import Editor, Outline
from ontick.console.storage.tables import ActivityKind

_MOST_FIELDS = 20
_JUST_NOW = timedelta(seconds=5)
_ANSWER = ("token", "value", "state", "reason", "message", "run", "requestedBy", "note")


class Known(BaseModel):
    """What Activity already covers. This is stored data: give each new field a default."""

    spec: Outline
    cron_job: Outline | None = None
    cron_job_version: int = 0
    cron_job_seen: datetime | None = None
    answers: list[str] = Field(default_factory=list)
    """The tokens of the requests."""
    pauses: list[Json] = Field(default_factory=list)


class Entry(NamedTuple):
    kind: ActivityKind
    time: datetime
    body: Json


class Look(NamedTuple):
    now: datetime
    after: datetime | None = None
    """If versions in between may have been missed: when the last one was seen."""

    def entry(self, kind: ActivityKind, body: Json, time: datetime | None = None) -> Entry:
        """Without the `time` at which it happened, it has the time at which it was noticed."""
        if time and self.now - time > _JUST_NOW:
            return Entry(kind, time, body)
        if self.after and not time:
            body = body | {"happenedAfter": format_instant(self.after)}
        return Entry(kind, self.now, body)


def created(spec: Outline, editors: tuple[Editor, ...], time: datetime) -> Entry:
    """If it was edited before the console saw it, how it began is not known."""
    if spec.generation > 1:
        return Entry(ActivityKind.CREATED, time, {})
    nothing = spec.model_copy(update={"images": {}, "schedule": None})
    manager = {"manager": editors[0].manager} if editors else {}
    return Entry(ActivityKind.CREATED, time, manager | _images_and_schedule(nothing, spec))


def edited(
    kind: ActivityKind, before: Outline, after: Outline, editors: tuple[Editor, ...], look: Look
) -> Entry:
    paths = before.fields.keys() | after.fields.keys()
    fields = sorted(path for path in paths if before.fields.get(path) != after.fields.get(path))
    body: Json = {"fields": fields[:_MOST_FIELDS]} | _images_and_schedule(before, after)
    if len(fields) > _MOST_FIELDS:
        body["moreFields"] = len(fields) - _MOST_FIELDS
    if before.uid != after.uid:
        body["createdAgain"] = True
    elif after.generation > before.generation + 1:
        body["edits"] = after.generation - before.generation
    if editor := _editor(fields, before, editors, look.now):
        return look.entry(kind, body | {"manager": editor.manager}, editor.time)
    return look.entry(kind, body)


def _editor(
    fields: list[str], before: Outline, editors: tuple[Editor, ...], now: datetime
) -> Editor | None:
    """Whoever sets a field owns it afterwards. Removing a field may leave no trace."""
    changed = {path.partition(".")[0] for path in fields}
    just_now = [each for each in editors if now - each.time <= _JUST_NOW]
    since = [each for each in editors if before.edited is None or each.time > before.edited]
    owners = [each for each in (*just_now, *since) if changed.intersection(each.fields)]
    others = [each for each in just_now if each in since]
    newest = max((each.time for each in owners or others), default=None)
    last = {each for each in owners or others if each.time == newest}
    return last.pop() if len(last) == 1 else None  # Within one second, the order is not known.


def _images_and_schedule(before: Outline, after: Outline) -> Json:
    found: Json = {}
    for name in sorted(before.images.keys() | after.images.keys()):
        if (old := before.images.get(name)) != (new := after.images.get(name)):
            found.setdefault("images", []).append({"container": name, "before": old, "after": new})
    if before.schedule != after.schedule:
        found["schedule"] = {"before": before.schedule, "after": after.schedule}
    return found


def from_status(known: Known, task: Json, look: Look) -> Iterator[Entry]:
    """New answers, and pauses that began or ended."""
    for answer in task["status"].get("requests", ()):
        if answer["token"] not in known.answers:
            body = {field: answer[field] for field in _ANSWER if field in answer}
            yield look.entry(ActivityKind.REQUEST, body)
    before, after = _by_name_and_end(known.pauses), _by_name_and_end(_pauses(task))
    for (name, until), pause in before.items():
        if (name, until) not in after:
            end = datetime.fromisoformat(until) if until else None
            ran_out = end if end and end <= look.now else None
            body = {field: pause[field] for field in ("name", "until") if field in pause}
            yield look.entry(ActivityKind.PAUSE_ENDED, body, ran_out)
    for key, pause in after.items():
        if key not in before:
            yield look.entry(ActivityKind.PAUSE_BEGAN, pause)


def with_status(known: Known, task: Json) -> Known:
    tokens = [answer["token"] for answer in task["status"].get("requests", ())]
    return known.model_copy(update={"answers": tokens, "pauses": _pauses(task)})


def _pauses(task: Json) -> list[Json]:
    pauses = list(task["status"].get("pauses", ()))
    if (by := task["status"].get("specSuspension")) is not None:
        pauses.append(by | {"name": "spec"})
    return pauses


def _by_name_and_end(pauses: list[Json]) -> dict[tuple[str | None, str | None], Json]:
    return {(pause.get("name"), pause.get("until")): pause for pause in pauses}
