"""Creating a one-off task, once, however often the same call is made."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import Any

from pydantic import ValidationError

from ontick.api import names
from ontick.api.model import Json, first_fault
from ontick.api.scalars import format_duration, format_instant
from ontick.api.spec import TaskSpec
from ontick.api.task import ScheduledTask
from ontick.client.connection import FIELD_MANAGER, Connection, read_task
from ontick.client.errors import InvalidError, NameTakenError, NoRunError
from ontick.core.schedule.sources import JUST_PAST
from ontick.core.workload.parameters import declaration_faults
from ontick.core.workload.template import TemplateError, check_template
from ontick.kube.errors import ApiError, ConflictError, NotFoundError
from ontick.kube.resources import TASKS

_SECOND = timedelta(seconds=1)
_INVALID = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
_YEARS = range(1970, 9000)


@dataclass(frozen=True)
class When:
    """What `at=` and `after=` say. With neither, it means now."""

    at: datetime | None = None
    after: timedelta | None = None

    def __post_init__(self) -> None:
        if self.at is not None and self.after is not None:
            raise InvalidError("give at or after, but not both")
        if self.at is not None and not (isinstance(self.at, datetime) and self.at.tzinfo):
            raise InvalidError("at: give a datetime with a time zone, such as datetime.now(UTC)")
        if self.at is not None and self.at.year not in _YEARS:
            raise InvalidError(f"at: must be in the years {_YEARS[0]} to {_YEARS[-1]}")
        if self.after is not None:
            duration_text("after", self.after)

    def time(self, now: datetime) -> datetime:
        """In whole seconds, and never before the time that was asked for."""
        if not (self.at or self.after):
            return now.replace(microsecond=0)
        time = (self.at or now + (self.after or timedelta(0))).astimezone(UTC)
        return time.replace(microsecond=0) + (_SECOND if time.microsecond else timedelta(0))


def duration_text(field: str, duration: timedelta) -> str:
    if not (isinstance(duration, timedelta) and 0 <= duration.days < 10_000):
        raise InvalidError(f"{field}: give a timedelta from 0 to 9,999 days")
    return format_duration(duration + -duration % _SECOND)


def literal(text: Any) -> Any:
    """`text` as a container must be given it, since Kubernetes expands $(NAME) and $$."""
    if isinstance(text, list | tuple):
        return list(map(literal, text))
    return re.sub(r"\$(?=[$(])", "$$", text) if isinstance(text, str) else text


def checked_spec(fields: Mapping[str, Any]) -> Json:
    """Only the fields that are given, so that the others can be inherited. Raises InvalidError."""
    try:
        spec = TaskSpec.model_validate(_as_written("spec", fields), extra="forbid")
        if not spec.cron_job_ref:
            check_template(spec)
    except ValidationError as error:
        raise InvalidError(first_fault(error, "spec")) from None
    except TemplateError as error:
        raise InvalidError(str(error)) from None
    for fault in declaration_faults(spec):
        raise InvalidError(str(fault))
    return spec.model_dump(mode="json", exclude_unset=True, exclude_none=True)


def _as_written(path: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        given = {key: each for key, each in value.items() if each is not None}
        return {key: _as_written(f"{path}.{key}", each) for key, each in given.items()}
    return duration_text(path, value) if isinstance(value, timedelta) else value


def manifest(metadata: Json, spec: Json) -> Json:
    return {"apiVersion": names.API_VERSION, "kind": names.KIND, "metadata": metadata, "spec": spec}


async def post(connection: Connection, task: Json, *, dry_run: bool = False) -> Json:
    """One try. Raises ConflictError if the name is taken."""
    query = {"fieldManager": FIELD_MANAGER, "fieldValidation": "Strict"}
    try:
        return await connection.client.create(
            TASKS.path(connection.namespace), task, query | ({"dryRun": "All"} if dry_run else {})
        )
    except ApiError as error:
        if error.code in _INVALID:
            raise InvalidError(str(error)) from None
        raise


async def submit(
    connection: Connection, metadata: Json, spec: Json, when: When, ttl: timedelta | None
) -> ScheduledTask:
    name, began = metadata["name"], await connection.now()
    if not (isinstance(name, str) and name.strip(".")):
        raise InvalidError("metadata.name: give a name such as mail-4711")
    if spec.keys() & {"trigger", "ttlAfterFinished"}:
        raise InvalidError("give the time as at or after, and the TTL as ttl")
    due = when.time(began)
    work = names.digest(json.dumps([spec, when.at and format_instant(due)], sort_keys=True), 32)
    annotations = {**metadata.get("annotations", {}), names.SUBMISSION_ANNOTATION: work}
    metadata = metadata | {"annotations": annotations}
    if ttl is not None:
        spec = spec | {"ttlAfterFinished": duration_text("ttl", ttl)}

    async def find() -> Json | None:
        try:
            return await connection.client.get(TASKS.path(connection.namespace, name))
        except NotFoundError:
            return None

    async def create_or_find() -> Json:
        while True:
            now = connection.clock.now()
            # After an outage the task runs late. But if an earlier try may have run and been
            # deleted by now, the first time must stand: it is too old to run again.
            may_move = due >= began - JUST_PAST and (ttl is None or now - began < ttl)
            at = max(due, now.replace(microsecond=0)) if may_move else due
            if at < now - JUST_PAST:
                return await find() or _too_late(at)
            try:
                trigger = {"trigger": {"at": format_instant(at)}}
                return await post(connection, manifest(metadata, trigger | spec))
            except ConflictError:
                if found := await find():
                    return found

    task = read_task(await connection.send(create_or_find))
    if task.metadata.annotations.get(names.SUBMISSION_ANNOTATION) != work:
        raise NameTakenError(f"task {name} exists with other work or another at; use another name")
    _check_in_time(task)
    return task


def _too_late(at: datetime) -> Json:
    raise InvalidError(f"at: {format_instant(at)} is over {JUST_PAST.seconds}s in the past")


def _check_in_time(task: ScheduledTask) -> None:
    at, created = task.spec.trigger and task.spec.trigger.at, task.metadata.creation_timestamp
    if task.metadata.generation == 1 and at and datetime.fromisoformat(at) < created - JUST_PAST:
        raise NoRunError(
            f"the API server stored task {task.metadata.name} too long after {at}, so its slot is "
            "missed; ask for a run of it"
        )
