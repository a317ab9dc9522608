"""Waiting for objects to change, by watch."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from datetime import timedelta
from http import HTTPStatus

from ontick.api.model import Json
from ontick.api.task import ScheduledTask
from ontick.client.connection import Connection, may_pass, read_task
from ontick.client.errors import deleted
from ontick.kube import watch
from ontick.kube.errors import ApiError, KubeError
from ontick.kube.resources import TASKS
from ontick.kube.watch import Event, Page, Scope

_WATCH_SECONDS = 120
_RECONNECTIONS = 10  # About 40 seconds in all, which outlasts a restart of the API server.


def _give_up_if_lasting(error: KubeError, failures: int) -> None:
    too_old = isinstance(error, ApiError) and error.code == HTTPStatus.GONE
    if not (too_old or may_pass(error)) or failures > _RECONNECTIONS:
        raise error


async def changes(connection: Connection, scope: Scope, since: str | None) -> AsyncGenerator[Event]:
    """Each event after the version `since`. Without one, or after a gap, all come as MODIFIED."""
    stream = watch.changes(
        connection.client,
        scope,
        since=since,
        watch_seconds=_WATCH_SECONDS,
        on_failure=_give_up_if_lasting,
    )
    async with aclosing(stream):
        async for change in stream:
            if isinstance(change, Page):
                for raw in change.body["items"]:
                    yield Event("MODIFIED", raw)
            elif change.kind != "BOOKMARK":
                yield change


async def versions(connection: Connection, task: Json) -> AsyncGenerator[Json]:
    """`task` itself, then every later version of it. Raises NotFoundError if it is deleted."""
    yield task
    metadata = task["metadata"]
    stream = watch.versions(
        connection.client,
        Scope(TASKS, metadata["namespace"], name=metadata["name"]),
        since=metadata["resourceVersion"],
        watch_seconds=_WATCH_SECONDS,
        on_failure=_give_up_if_lasting,
    )
    async with aclosing(stream):
        async for later in stream:
            if later is None or later["metadata"]["uid"] != metadata["uid"]:
                raise deleted(metadata["name"])
            yield later


async def until(
    connection: Connection,
    task: Json,
    holds: Callable[[ScheduledTask], object],
    patience: timedelta,
) -> Json | None:
    """The first version of `task` of which `holds` is true, or None if none comes in time."""
    with suppress(TimeoutError):
        async with (
            asyncio.timeout(patience.total_seconds()),
            aclosing(versions(connection, task)) as stream,
        ):
            async for version in stream:
                if holds(read_task(version)):
                    return version
    return None
