"""The recorder: it queues what the watch shows, and stores it in batches."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import Connection, insert, select

from ontick.api.reasons import ProblemType
from ontick.console.background import Background
from ontick.console.current import CurrentTask, CurrentTasks
from ontick.console.notify.routes import Route
from ontick.console.recorder.backlog import (
    Backlog,
    Changed,
    Followed,
    Listed,
    Overdue,
    Removed,
    Sighting,
    size_of,
)
from ontick.console.recorder.cron_jobs import CronJob, FollowedCronJobs
from ontick.console.recorder.transaction import Policy, Transaction
from ontick.console.settings import Settings
from ontick.console.storage.database import DatabaseError
from ontick.console.storage.tables import scopes

log = logging.getLogger(__name__)

_BATCH = 200
_GATHER_SECONDS = 0.1  # Changes that come close together share one write to the disk.
_OVERDUE_CHECK_SECONDS = 5
_IDLE_CHECK_SECONDS = 5  # A database that has come back empty is filled even if no task changes.
_STORED_PER_BYTE = 4  # At most about this much is stored for each byte of a task.


class Recorder:
    _watched_since: dict[str | None, datetime]
    _listed: datetime

    def __init__(
        self,
        background: Background,
        current: CurrentTasks,
        settings: Settings,
        routes: Callable[[], Sequence[Route]],
    ) -> None:
        self._background, self._current = background, current
        self._settings, self._routes = settings, routes
        self._backlog = Backlog()
        self._added = asyncio.Event()
        self._overdue: set[tuple[str, int]] = set()
        self._unrecorded_scopes = set(settings.scopes)
        self.cron_jobs = FollowedCronJobs(settings.scopes, self._followed)
        current.listener = self

    async def prepare(self) -> None:
        """Call this before the watch starts."""
        self._listed = self._background.now()
        await self._background.space.check()
        self._watched_since = await self._background.database.write(self._read_scopes)

    @property
    def ready(self) -> bool:
        """Whether the database holds the first list of tasks."""
        return not self._unrecorded_scopes

    @property
    def lag(self) -> timedelta:
        """How far the database is behind the watch."""
        oldest = self._backlog.oldest
        return self._background.now() - oldest if oldest else timedelta(0)

    def changed(self, task: CurrentTask, previous: CurrentTask | None) -> None:
        self._add(Changed(self._background.now(), task, previous, self._listed))
        self.cron_jobs.task_changed(task, is_first=previous is None)

    def went_back(self) -> None:
        self._listed = self._background.now()
        self._record_all_again()

    def removed(self, uid: str) -> None:
        self._add(Removed(self._background.now(), uid))
        self.cron_jobs.task_removed(uid)

    def listed(self, namespace: str | None, uids: set[str], version: int) -> None:
        self._add(Listed(self._background.now(), namespace, uids, version, self._listed))

    def look_for_overdue(self) -> None:
        """No status changes while the operator is dead, so only the passing of time shows it."""
        if self._current.stale:
            return
        now, overdue = self._background.now(), set()
        for task in self._current.entries.values():
            if any(each.type == ProblemType.OVERDUE for each in task.health.problems(now)):
                overdue.add((task.uid, task.version))
                if (task.uid, task.version) not in self._overdue:
                    self._add(Overdue(now, task))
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
        with suppress(TimeoutError):
            await asyncio.wait_for(self._added.wait(), _IDLE_CHECK_SECONDS)
            return _GATHER_SECONDS
        await self._store([])
        return 0

    def _followed(self, uid: str, cron_job: CronJob) -> None:
        self._add(Followed(self._background.now(), uid, cron_job))

    def _record_all_again(self) -> None:
        for task in self._current.entries.values():
            self.changed(task, None)

    def _add(self, sighting: Sighting) -> None:
        self._backlog.add(sighting)
        self._added.set()

    async def _store(self, batch: Sequence[Sighting]) -> None:
        await self._background.space.make_room(_STORED_PER_BYTE * sum(map(size_of, batch)))
        try:
            since, done = await self._background.database.write(partial(self._record, batch))
        except DatabaseError:
            raise
        except Exception:  # A status that cannot be read must not stop the history of all others.
            if len(batch) > 1:
                for sighting in batch:
                    await self._store([sighting])
            elif batch and isinstance(batch[0], Changed):
                log.exception("Cannot record %s/%s", batch[0].task.namespace, batch[0].task.name)
            else:
                raise
        else:
            self._background.metrics.runs.inc(done.ended_runs)
            self._background.metrics.unrecorded.inc(done.unrecorded)
            if since != self._watched_since:  # It is another database, so it lacks the tasks.
                self._watched_since = since
                self._record_all_again()

    def _record(
        self, batch: Sequence[Sighting], connection: Connection
    ) -> tuple[dict[str | None, datetime], Transaction]:
        since, keeps_logs = self._read_scopes(connection), self._settings.log_bytes > 0
        policy = Policy(routes=self._routes, keeps_logs=keeps_logs, watched_since=since)
        return since, Transaction(connection, policy).record(batch)

    def _read_scopes(self, connection: Connection) -> dict[str | None, datetime]:
        """When a console first watched each scope. For a new one, that is now."""
        selector = self._settings.selector or ""
        names = {each: f"{each or ''}/{selector}" for each in self._settings.scopes}
        found = {row.scope: row.since for row in connection.execute(select(scopes))}
        for scope in set(names.values()) - found.keys():
            new = insert(scopes).values(scope=scope, since=self._background.now())
            found[scope] = connection.scalar(new.returning(scopes.c.since))
        return {namespace: found[scope] for namespace, scope in names.items()}
