"""The recorder: it queues what the watch shows, and stores it in batches."""

import asyncio
import logging
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import Connection, insert, select

from ontick.console.background import Background
from ontick.console.current import CurrentTask, CurrentTasks
from ontick.console.notify.routes import Route
from ontick.console.recorder.backlog import Backlog, Changed, Listed, Overdue, Removed, Sighting
from ontick.console.recorder.transaction import Policy, Transaction
from ontick.console.settings import Settings
from ontick.console.storage.database import DatabaseError
from ontick.console.storage.tables import scopes

log = logging.getLogger(__name__)

_BATCH = 200
_GATHER_SECONDS = 0.1  # Changes that come close together share one write to the disk.
_OVERDUE_CHECK_SECONDS = 5


class Recorder:
    _policy: Policy

    def __init__(
        self,
        background: Background,
        current: CurrentTasks,
        settings: Settings,
        routes: Sequence[Route],
    ) -> None:
        self._background, self._current = background, current
        self._settings, self._routes = settings, routes
        self._backlog = Backlog()
        self._added = asyncio.Event()
        self._overdue: set[tuple[str, int]] = set()
        self._unrecorded_scopes = set(settings.scopes)
        current.listener = self

    async def prepare(self) -> None:
        """Call this before the watch starts."""
        now, settings = self._background.now(), self._settings
        since = await self._background.database.write(partial(_watched_since, settings, now))
        self._policy = Policy(
            routes=self._routes, keeps_logs=settings.log_bytes > 0, started=now, watched_since=since
        )

    @property
    def ready(self) -> bool:
        """Whether the database holds the first list of tasks."""
        return not self._unrecorded_scopes

    @property
    def lag(self) -> timedelta:
        """How far the database is behind the watch."""
        oldest = self._backlog.oldest
        return self._background.now() - oldest if oldest else timedelta(0)

    def changed(self, task: CurrentTask) -> None:
        in_first_list = not any(
            feed.loaded.is_set() and feed.scope.namespace in (None, task.namespace)
            for feed in self._current.feeds
        )
        self._add(Changed(self._background.now(), task, in_first_list))

    def removed(self, uid: str) -> None:
        self._add(Removed(self._background.now(), uid))

    def listed(self, namespace: str | None, uids: set[str], version: int) -> None:
        self._add(Listed(self._background.now(), namespace, uids, version))

    def look_for_overdue(self) -> None:
        """No status changes while the operator is dead, so only the passing of time shows it."""
        if self._current.stale:
            return
        now, overdue = self._background.now(), set()
        for task in self._current.entries.values():
            if since := task.overdue_since(now):
                overdue.add((task.uid, task.version))
                if (task.uid, task.version) not in self._overdue:
                    self._add(Overdue(now, task, since))
        self._overdue = overdue

    async def flush(self) -> None:
        """Store the whole backlog. After a DatabaseError, the rest is still in the backlog."""
        while batch := self._backlog.next_batch(_BATCH):
            await self._store(batch)
            self._backlog.batch_stored()
            self._unrecorded_scopes -= {s.namespace for s in batch if isinstance(s, Listed)}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._background.repeat("record runs", self._record_and_wait))
            while True:
                await asyncio.sleep(_OVERDUE_CHECK_SECONDS)
                self.look_for_overdue()

    async def _record_and_wait(self) -> float:
        await self.flush()
        self._added.clear()
        await self._added.wait()
        return _GATHER_SECONDS

    def _add(self, sighting: Sighting) -> None:
        self._backlog.add(sighting)
        self._added.set()

    async def _store(self, batch: Sequence[Sighting]) -> None:
        try:
            done = await self._background.database.write(
                lambda connection: Transaction(connection, self._policy).record(batch)
            )
        except DatabaseError:
            raise
        except Exception:  # A status that cannot be read must not stop the history of all others.
            if len(batch) > 1:
                for sighting in batch:
                    await self._store([sighting])
            elif isinstance(batch[0], Changed):
                log.exception("Cannot record %s/%s", batch[0].task.namespace, batch[0].task.name)
            else:
                raise
        else:
            self._background.metrics.runs.inc(done.ended_runs)
            self._background.metrics.unrecorded.inc(done.unrecorded)


def _watched_since(
    settings: Settings, now: datetime, connection: Connection
) -> dict[str | None, datetime]:
    since = {}
    for namespace in settings.scopes:
        scope = f"{namespace or ''}/{settings.selector or ''}"
        found = connection.scalar(select(scopes.c.since).where(scopes.c.scope == scope))
        if found is None:
            connection.execute(insert(scopes), {"scope": scope, "since": now})
        since[namespace] = found or now
    return since
