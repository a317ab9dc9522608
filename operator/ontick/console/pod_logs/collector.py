"""Fetching the logs that the recorder has marked as wanted."""

import asyncio
import logging
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import ColumnElement, Connection, and_, delete, insert, select, update

from ontick.console.background import Background
from ontick.console.pod_logs.early import EarlyLogs
from ontick.console.pod_logs.reading import (
    TIMEOUT_SECONDS,
    LogEnd,
    LogReader,
    Memory,
    Placement,
    pods_of_job,
)
from ontick.console.storage.database import DatabaseError
from ontick.console.storage.tables import LogState, attempts, placements, runs
from ontick.kube.errors import KubeError

log = logging.getLogger(__name__)

_AT_ONCE = 16
_POLL_SECONDS = 0.5
_SOONEST_RETRY = timedelta(seconds=TIMEOUT_SECONDS + 5)
_LATEST_RETRY = timedelta(minutes=10)
_GIVE_UP_AFTER = timedelta(days=1)


@dataclass(frozen=True, kw_only=True)
class _Wanted:
    run: int
    number: int
    namespace: str
    job: str
    main: str | None
    age: timedelta

    @property
    def row(self) -> ColumnElement[bool]:
        return and_(attempts.c.run == self.run, attempts.c.number == self.number)


class LogCollector:
    def __init__(self, background: Background, reader: LogReader, early: EarlyLogs) -> None:
        self._background, self._reader, self._early = background, reader, early
        self._fetching: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            await self._background.repeat("store logs", partial(self._start_fetches, group))

    async def _start_fetches(self, group: asyncio.TaskGroup) -> float:
        database, now = self._background.database, self._background.now()
        room = _AT_ONCE - len(self._fetching)
        claimed = []
        if await database.read(partial(_any_due, now=now)):
            claimed = await database.write(partial(_claim, now=now, limit=room))
        for wanted in claimed:
            fetch = group.create_task(self._collect(wanted))
            self._fetching.add(fetch)
            fetch.add_done_callback(self._fetching.discard)
        if len(claimed) < room:
            return _POLL_SECONDS
        while len(self._fetching) > _AT_ONCE // 2:
            await asyncio.wait(self._fetching, return_when=asyncio.FIRST_COMPLETED)
        return 0

    async def _collect(self, wanted: _Wanted) -> None:
        """After a failure the claim runs out, and that is the retry."""
        tries = self._background.metrics.logs
        try:
            with self._reader.memory() as memory:
                found, placement = await self._fetch(wanted, memory)
                fits = not found or await self._background.space.make_room(len(found.compressed))
                store = partial(_store, wanted, found, placement, fits)
                await self._background.database.write(store)
            self._early.discard(wanted.namespace, wanted.job)
        except (KubeError, DatabaseError, TimeoutError) as error:
            tries.labels("failed").inc()
            cause = str(error) or "it took too long"
            log.warning(
                "Cannot store the log of Job %s/%s: %s", wanted.namespace, wanted.job, cause
            )
        else:
            if fits:
                tries.labels("stored" if found else "gone").inc()
            else:
                self._background.metrics.dropped.labels("logs").inc()
                job = f"{wanted.namespace}/{wanted.job}"
                log.warning("The log of Job %s is dropped: the database has no room for it", job)

    async def _fetch(
        self, wanted: _Wanted, memory: Memory
    ) -> tuple[LogEnd | None, Placement | None]:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            if early := await self._early.get(wanted.namespace, wanted.job):
                return early, early.placement
            pods = await pods_of_job(self._reader.client, wanted.namespace, wanted.job)
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                found = await self._reader.of_any(pods, wanted.main, memory)
        except (KubeError, TimeoutError):  # The API server answers, so this is the node's fault.
            if wanted.age <= _GIVE_UP_AFTER:
                raise
            found = None
        if found:
            return found, found.placement
        return None, Placement.of(pods[0], wanted.main) if pods else None


def _any_due(connection: Connection, *, now: datetime) -> bool:
    due = select(attempts.c.run).where(attempts.c.log_due <= now).limit(1)
    return connection.scalar(due) is not None


def _claim(connection: Connection, *, now: datetime, limit: int) -> list[_Wanted]:
    """The newest first, so that the old logs of a first start do not delay new ones."""
    columns = attempts.c
    due = (
        select(columns.run, columns.number, columns.body, columns.container)
        .add_columns(runs.c.namespace, runs.c.time)
        .join_from(attempts, runs)
        .where(columns.log_due <= now)
        .order_by(columns.log_due.desc())
        .limit(limit)
    )
    claimed = []
    for run, number, attempt, main, namespace, run_time in connection.execute(due).all():
        ended = datetime.fromisoformat(attempt["endTime"]) if "endTime" in attempt else run_time
        wanted = _Wanted(
            run=run,
            number=number,
            namespace=namespace,
            job=attempt["job"],
            main=main,
            age=now - ended,
        )
        retry = min(max(wanted.age / 2, _SOONEST_RETRY), _LATEST_RETRY)
        connection.execute(update(attempts).where(wanted.row).values(log_due=now + retry))
        claimed.append(wanted)
    return claimed


def _store(
    wanted: _Wanted,
    found: LogEnd | None,
    placement: Placement | None,
    fits: bool,
    connection: Connection,
) -> None:
    change = update(attempts).where(wanted.row).values(log_due=None)
    if found and fits:
        change = change.values(log_state=found.state, container=found.container)
        change = change.values(log=found.compressed)
    else:  # A slower replica must not undo what a faster one has stored.
        change = change.where(attempts.c.log_state == LogState.WANTED)
        change = change.values(log_state=LogState.DROPPED if found else LogState.GONE)
    if connection.execute(change).rowcount and placement:
        key = {"run": wanted.run, "number": wanted.number}
        connection.execute(delete(placements).filter_by(**key))
        connection.execute(insert(placements), key | placement._asdict())
