"""Waiting for objects to change, by watch."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from datetime import timedelta
from http import HTTPStatus

from ontick.api.model import Json
from ontick.api.task import ScheduledTask
from ontick.cli.cluster.session import Session, read_task
from ontick.cli.errors import CommandError
from ontick.kube import watch
from ontick.kube.errors import ApiError, KubeError
from ontick.kube.resources import TASKS
from ontick.kube.watch import Event, Page, Scope

_WATCH_SECONDS = 120
_RECONNECTIONS = 10  # About 40 seconds in all, which outlasts a restart of the API server.


def _give_up_if_lasting(error: KubeError, failures: int) -> None:
    code = error.code if isinstance(error, ApiError) else HTTPStatus.SERVICE_UNAVAILABLE
    may_pass = code == HTTPStatus.GONE or code >= HTTPStatus.INTERNAL_SERVER_ERROR
    if not may_pass or failures > _RECONNECTIONS:
        raise error


async def changes(session: Session, scope: Scope, since: str | None) -> AsyncGenerator[Event]:
    """Each event after the version `since`. Without one, or after a gap, all come as MODIFIED."""
    stream = watch.changes(
        session.client,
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


async def versions(session: Session, task: Json) -> AsyncGenerator[Json]:
    """`task` itself, then every later version of it. Raises CommandError if it is deleted."""
    yield task
    metadata = task["metadata"]
    stream = watch.versions(
        session.client,
        Scope(TASKS, metadata["namespace"], name=metadata["name"]),
        since=metadata["resourceVersion"],
        watch_seconds=_WATCH_SECONDS,
        on_failure=_give_up_if_lasting,
    )
    async with aclosing(stream):
        async for later in stream:
            if later is None or later["metadata"]["uid"] != metadata["uid"]:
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


class SharedWatch:
    def __init__(self) -> None:
        self._newest: dict[str, Json] = {}
        self._changed = defaultdict[str, asyncio.Event](asyncio.Event)
        self._last_progress = 0.0

    async def run(self, session: Session) -> None:
        """Follow the tasks that the session selects, until this is cancelled."""
        target = session.target
        scope = Scope(TASKS, None if target.all_namespaces else session.namespace, target.selector)
        async with aclosing(changes(session, scope, None)) as events:
            async for _, task in events:
                self._newest[task["metadata"]["uid"]] = task
                self._changed[task["metadata"]["uid"]].set()

    async def until(
        self, _: Session, task: Json, holds: Callable[[ScheduledTask], object], patience: timedelta
    ) -> Json | None:
        """Like `watching.until`, but the timeout starts again when any other wait succeeds.

        So an operator that is working through a thousand requests is not taken for a missing one.
        """
        if holds(read_task(task)):
            return task
        uid, began = task["metadata"]["uid"], time.monotonic()
        while True:
            self._changed[uid].clear()
            newest = self._newest.get(uid, task)
            current = newest["metadata"]["generation"] >= task["metadata"]["generation"]
            if current and holds(read_task(newest)):
                self._last_progress = time.monotonic()
                return newest
            left = max(began, self._last_progress) + patience.total_seconds() - time.monotonic()
            if left <= 0:
                return None
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed[uid].wait(), left)
