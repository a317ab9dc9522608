"""Waiting for objects to change, by watch."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from datetime import timedelta
from http import HTTPStatus

from ontick.api.model import Json
from ontick.api.task import ScheduledTask
from ontick.cli.cluster.session import Session, read_task
from ontick.cli.errors import CommandError
from ontick.kube.errors import ApiError, UnreachableError
from ontick.kube.resources import TASKS

_WATCH_SECONDS = 120
_PAUSE_SECONDS = 1
_RECONNECTIONS = 30
_LONGEST_EVENT = 16 * 2**20


async def changes(
    session: Session, path: str, query: dict[str, str], since: str
) -> AsyncGenerator[tuple[str, Json]]:
    """Each event after the resourceVersion `since`. It outlasts a restart of the API server."""
    failures = 0
    while True:
        try:
            async with aclosing(_one_watch(session, path, query, since)) as events:
                async for kind, obj in events:
                    since, failures = obj["metadata"]["resourceVersion"], 0
                    if kind != "BOOKMARK":
                        yield kind, obj
        except (ApiError, UnreachableError) as error:
            code = error.code if isinstance(error, ApiError) else HTTPStatus.SERVICE_UNAVAILABLE
            failures += 1
            if code == HTTPStatus.GONE:
                listing = await session.client.get(path, query)
                since = listing["metadata"]["resourceVersion"]
                for obj in listing["items"]:
                    yield "MODIFIED", obj
            elif code >= HTTPStatus.INTERNAL_SERVER_ERROR and failures <= _RECONNECTIONS:
                await asyncio.sleep(_PAUSE_SECONDS)
            else:
                raise
        else:
            await asyncio.sleep(_PAUSE_SECONDS)  # A server that is going down ends each at once.


async def _one_watch(
    session: Session, path: str, query: dict[str, str], since: str
) -> AsyncGenerator[tuple[str, Json]]:
    watch = {"watch": "true", "resourceVersion": since, "allowWatchBookmarks": "true"}
    watch |= query | {"timeoutSeconds": str(_WATCH_SECONDS)}
    async with session.client.stream(path, watch, lasting=_WATCH_SECONDS + 10) as body:
        while line := await body.readline(max_line_length=_LONGEST_EVENT):
            event = json.loads(line)
            if event["type"] == "ERROR":
                raise ApiError(event["object"]["code"], event["object"]["message"])
            yield event["type"], event["object"]


async def versions(session: Session, task: Json) -> AsyncGenerator[Json]:
    """`task` itself, then every later version of it. Raises CommandError if it is deleted."""
    yield task
    metadata = task["metadata"]
    path, query = TASKS.path(metadata["namespace"]), f"metadata.name={metadata['name']}"
    events = changes(session, path, {"fieldSelector": query}, metadata["resourceVersion"])
    async with aclosing(events):
        async for kind, later in events:
            if kind == "DELETED" or later["metadata"]["uid"] != metadata["uid"]:
                raise CommandError(f"task {metadata['name']} was deleted")
            yield later


async def until(
    session: Session, task: Json, holds: Callable[[ScheduledTask], object], patience: timedelta
) -> Json | None:
    """The first version of `task` of which `holds` is true, or None if none comes in time."""
    with suppress(TimeoutError):
        async with (
            asyncio.timeout(patience.total_seconds()),
            aclosing(versions(session, task)) as stream,
        ):
            async for version in stream:
                if holds(read_task(version)):
                    return version
    return None
