"""Keeping the database within its limit. The oldest logs go first, and then the oldest runs."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from prometheus_client import Counter
from sqlalchemy import Connection, Row, Text, cast, delete, func, insert, select, tuple_

from ontick.api.reasons import RunState
from ontick.api.scalars import format_instant
from ontick.console.storage.database import Database
from ontick.console.storage.engines import Usage
from ontick.console.storage.tables import (
    UNKNOWN,
    LogState,
    LossKind,
    activities,
    attempts,
    gaps,
    losses,
    runs,
    tasks,
)

log = logging.getLogger(__name__)

# Shares of the limit. Dropping starts above the first, and goes on down to the second.
_FULL, _ROOMY = 0.95, 0.85
_LARGEST_LOG = 0.5
_BATCH = 100
_RUN_OVERHEAD = 500  # About what a run takes beyond its body and its attempts' copy of that.
_ENDED = (RunState.SUCCEEDED, RunState.FAILED, RunState.CANCELLED, UNKNOWN)


class _Dropped(NamedTuple):
    rows: int
    size: int
    until: datetime


class Space:
    """Writers ask for room before they write. It measures only when the last answer is used up."""

    def __init__(self, database: Database, dropped: Counter) -> None:
        self._database, self._dropped = database, dropped
        self._room = 0.0
        self._turn = asyncio.Lock()
        self.usage: Usage | None = None
        """As last measured."""

    async def make_room(self, size: int) -> bool:
        """Returns whether that many bytes fit now."""
        async with self._turn:
            fits = size < self._room or await self._measure_and_drop(size)
            self._room -= size if fits else 0
            return fits

    async def check(self) -> float:
        """Other replicas and programs take space too. Returns the seconds until the next check."""
        async with self._turn:
            started = time.monotonic()
            await self._measure_and_drop(0)
            # A large PostgreSQL takes a while to measure.
            return min(max(50 * (time.monotonic() - started), 2), 120)

    async def _measure_and_drop(self, size: int) -> bool:
        if not (usage := await self._measure()):
            return True
        if size > _LARGEST_LOG * usage.limit:
            return False
        if usage.used + size > _FULL * usage.limit:
            usage = await self._drop(LossKind.LOGS, _drop_logs, usage, size)
            usage = await self._drop(LossKind.RUNS, _drop_runs, usage, 0)
        return usage.used + size <= usage.limit

    async def _measure(self) -> Usage | None:
        self.usage = usage = await self._database.usage()
        self._room = _FULL * usage.limit - usage.used if usage else math.inf
        return usage

    async def _drop(
        self,
        kind: LossKind,
        drop: Callable[[float, Connection], _Dropped | None],
        usage: Usage,
        size: int,
    ) -> Usage:
        """Until `size` fits with room to spare, or nothing of this kind is left."""
        batches: list[_Dropped] = []
        excess = usage.used + size - _ROOMY * usage.limit
        while excess > 0 and (batch := await self._database.write(partial(drop, excess))):
            batches.append(batch)
            self._dropped.labels(kind.lower()).inc(batch.rows)
            if (excess := excess - batch.size) <= 0:  # That was an estimate.
                usage = await self._measure() or usage
                excess = usage.used + size - _ROOMY * usage.limit
        if not batches:
            return usage
        log.warning(
            "The database is at its limit of %d bytes, so the %d oldest %s were dropped, up to %s. "
            "To keep more, give it a larger disk or a higher --max-database-bytes",
            usage.limit,
            sum(batch.rows for batch in batches),
            kind.lower(),
            format_instant(max(batch.until for batch in batches)),
        )
        return await self._measure() or usage


def losses_since(connection: Connection, since: datetime) -> dict[LossKind, datetime]:
    rows = connection.execute(select(losses).where(losses.c.until > since))
    return {LossKind(kind): until for kind, until in rows}


def _drop_logs(excess: float, connection: Connection) -> _Dropped | None:
    kept = [column for column in attempts.c if column is not attempts.c.log]
    oldest = (
        select(*kept, runs.c.time, func.length(attempts.c.log).label("size"))
        .join_from(attempts, runs)
        .where(attempts.c.log.is_not(None))
        .order_by(attempts.c.log_time, attempts.c.run)
    )
    if not (rows := _enough(connection.execute(oldest.limit(_BATCH)).all(), excess)):
        return None
    # After an UPDATE, SQLite could not use the space of a short log for other rows.
    key = tuple_(attempts.c.run, attempts.c.number)
    connection.execute(delete(attempts).where(key.in_([(row.run, row.number) for row in rows])))
    without_logs = [{column.name: row._mapping[column] for column in kept} for row in rows]
    dropped = {"log_state": LogState.DROPPED, "log_due": None}
    connection.execute(insert(attempts), [row | dropped for row in without_logs])
    return _record_loss(connection, LossKind.LOGS, rows)


def _drop_runs(excess: float, connection: Connection) -> _Dropped | None:
    size = 2 * func.length(cast(runs.c.body, Text)) + _RUN_OVERHEAD
    # With an expression for the state, the index by time is used.
    oldest = select(runs.c.id, runs.c.time, size.label("size"))
    oldest = oldest.where((runs.c.state + "").in_(_ENDED)).order_by(runs.c.time, runs.c.id)
    if not (rows := _enough(connection.execute(oldest.limit(_BATCH)).all(), excess)):
        return None
    connection.execute(delete(runs).where(runs.c.id.in_([row.id for row in rows])))
    for table in (gaps, activities):
        connection.execute(delete(table).where(table.c.time < rows[-1].time))
    connection.execute(delete(tasks).where(tasks.c.gone < rows[-1].time))
    return _record_loss(connection, LossKind.RUNS, rows)


def _enough(rows: Iterable[Row[*tuple[Any, ...]]], excess: float) -> list[Row[*tuple[Any, ...]]]:
    """The first rows, until their sizes add up to `excess`."""
    chosen = []
    for row in rows:
        chosen.append(row)
        if (excess := excess - row.size) <= 0:
            break
    return chosen


def _record_loss(
    connection: Connection, kind: LossKind, rows: list[Row[*tuple[Any, ...]]]
) -> _Dropped:
    until = max(row.time for row in rows)
    earlier = connection.scalar(delete(losses).filter_by(kind=kind).returning(losses.c.until))
    connection.execute(insert(losses), {"kind": kind, "until": max(until, earlier or until)})
    return _Dropped(len(rows), sum(row.size for row in rows), until)
