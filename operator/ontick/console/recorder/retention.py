"""Deleting what is older than --retention, in batches so small that recording does not wait."""

import logging
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import ColumnElement, Connection, Table, delete, select, tuple_

from ontick.console.background import Background
from ontick.console.recorder.changes import RESULTS
from ontick.console.storage.tables import UNKNOWN, activities, gaps, outbox, runs, tasks

log = logging.getLogger(__name__)

BATCH = 500
_BETWEEN_BATCHES = 0.2
_BETWEEN_SWEEPS = timedelta(minutes=1)


async def enforce_retention(background: Background, retention: timedelta) -> None:
    async def step() -> float:
        cutoff = background.now() - retention
        more = await background.database.write(partial(delete_batch, before=cutoff))
        return _BETWEEN_BATCHES if more else min(_BETWEEN_SWEEPS, retention / 10).total_seconds()

    await background.repeat("delete old runs", step)


def delete_batch(connection: Connection, *, before: datetime) -> bool:
    """Returns whether there may be more to delete. Attempts and logs go with their run."""

    def some(table: Table, *conditions: ColumnElement[bool]) -> int:
        key = table.primary_key.columns
        chosen = select(*key).where(*conditions).limit(BATCH)
        return connection.execute(delete(table).where(tuple_(*key).in_(chosen))).rowcount

    unsent = some(outbox, outbox.c.over_since < before, outbox.c.due.is_not(None))
    if unsent:
        log.warning("Dropped %d notifications that could not be sent within --retention", unsent)
    deleted = (
        unsent,
        some(outbox, outbox.c.over_since < before, outbox.c.due.is_(None)),
        some(runs, runs.c.time < before, runs.c.state.in_([*RESULTS, UNKNOWN])),
        some(gaps, gaps.c.time < before),
        some(activities, activities.c.time < before),
    )
    # A task's row says whose its runs are, so it goes after them.
    return BATCH in deleted or some(tasks, tasks.c.gone < before) == BATCH
