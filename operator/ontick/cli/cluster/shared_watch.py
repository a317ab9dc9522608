"""One watch for the answers of many tasks."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import aclosing, suppress
from datetime import timedelta

from ontick.api.model import Json
from ontick.api.task import ScheduledTask
from ontick.cli.cluster.session import Session
from ontick.client.connection import Connection, read_task
from ontick.client.watching import changes
from ontick.kube.resources import TASKS
from ontick.kube.watch import Scope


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
        self,
        _: Connection,
        task: Json,
        holds: Callable[[ScheduledTask], object],
        patience: timedelta,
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
