"""The recorder and the senders on a real database and a fake clock.

The statuses come from `World`, so from the operator's own decisions.
"""

import asyncio
import itertools
import os
import zlib
from collections import Counter
from datetime import datetime
from pathlib import Path

from sqlalchemy import create_engine, func, select, update

from ontick.api.scalars import format_instant, parse_duration
from ontick.console.background import Background
from ontick.console.current import CurrentTasks
from ontick.console.metrics import Metrics
from ontick.console.notify.notifier import Notifier
from ontick.console.recorder.recorder import Recorder
from ontick.console.settings import Settings
from ontick.console.storage import tables
from ontick.console.storage.database import Database, parse_url
from tests.unit.world import World

EVERY_MINUTE = {"cron": "* * * * *"}
BASE_URL = "https://ontick.example.com"

_versions = itertools.count(100)


def read_table(url, table):
    """Every row, in the order of the table's key."""
    engine = create_engine(parse_url(url))
    try:
        with engine.connect() as connection:
            return connection.execute(select(table).order_by(*table.primary_key)).all()
    finally:
        engine.dispose()


def watched(world, **metadata):
    """The world's task as a watch would show it, with a new resourceVersion."""
    task = world.task.to_json() | {"spec": world.spec}
    task["metadata"] |= {"resourceVersion": str(next(_versions))} | metadata
    return task


def one_try(**spec):
    """A task that runs only on request, and whose runs fail at their first error."""
    return World(retry={"maxAttempts": 1}, **spec)


def run(world, code=0, *, request="run", **outcome):
    world.run_for("1s")
    world.request(request)
    world.run_for("1s")
    world.finish(code, **outcome)
    world.task.metadata.annotations.clear()


def asked(world, who, value, note=None):
    annotations = world.task.metadata.annotations
    annotations.clear()
    world.run_for("1s")
    annotations |= {f"requested-by.ontick.dev/{who}": who}
    annotations |= {f"reason.ontick.dev/{who}": note} if note else {}
    world.request(value, who)


def managed(**owners):
    """managedFields, from the time and the fields of each manager."""
    return [
        {
            "manager": manager,
            "time": format_instant(time.replace(microsecond=0)),
            "fieldsV1": {"f:spec": {f"f:{field}": {} for field in fields}},
        }
        for manager, (time, *fields) in owners.items()
    ]


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


class Rig:
    cluster = "cluster"

    def __init__(self, url, max_bytes=None):
        self.url, self.now = url, datetime.fromisoformat("2027-01-07T09:00:00Z")
        self._max_bytes = max_bytes
        self.file = Path(parse_url(url).database) if url.startswith("sqlite") else None

    async def __aenter__(self):
        self.database = await Database.open(self.url, self._max_bytes)
        await self.restart()
        return self

    async def __aexit__(self, *_):
        await self.database.close()

    async def restart(self, routes=None, **settings):
        """Forget all that is not in the database."""
        self.current, self.metrics = CurrentTasks(), Metrics()
        self.background = Background(self.database, lambda: self.now, self.metrics)
        self.notifier = Notifier(self.background, routes, BASE_URL, self.cluster)
        self.recorder = Recorder(
            self.background, self.current, Settings(**settings), self.notifier.routes
        )
        await self.recorder.prepare()

    async def list(self, *tasks, version=None):
        page = {"items": list(tasks), "metadata": {"resourceVersion": version or next(_versions)}}
        self.current.feeds[0].expect_list()
        self.current.feeds[0].take_page(page, first=True)
        await self.recorder.flush()

    async def put(self, *tasks):
        for task in tasks:
            self.current.put(task)
        await self.recorder.flush()

    async def see(self, world, **metadata):
        self.now = max(self.now, world.now)
        await self.put(watched(world, **metadata))

    async def run_with_log(self, world, size):
        """One more run, whose log takes `size` bytes in the database."""
        run(world)
        await self.see(world)
        log = zlib.compress(os.urandom(size // 2).hex().encode(), level=0)
        assert await self.background.space.make_room(len(log))
        newest = tables.attempts.c.run == select(func.max(tables.runs.c.id)).scalar_subquery()
        store = update(tables.attempts).where(newest).values(log=log, log_state="Stored")
        await self.database.write(lambda connection: connection.execute(store))

    async def send(self, *, after="1m"):
        self.now += parse_duration(after)
        await asyncio.gather(*await self.notifier.start_turns())

    def rows(self, table):
        return read_table(self.url, table)

    @property
    def runs(self):
        return [(row.run_id, row.state) for row in self.rows(tables.runs)]

    @property
    def gaps(self):
        return [(row.kind, row.counts or row.count) for row in self.rows(tables.gaps)]

    def totals(self):
        """What the history accounts for, in the form of status.counts."""
        totals = Counter(state.lower() for _, state in self.runs)
        for gap in self.rows(tables.gaps):
            totals.update(gap.counts or {gap.kind.lower(): gap.count})
        return totals

    def metric(self, name, **labels):
        return self.metrics.registry.get_sample_value(f"ontick_console_{name}", labels)
