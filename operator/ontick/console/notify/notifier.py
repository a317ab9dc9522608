"""Finding the destinations that have something to send. One query serves any number of routes."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, insert, select

from ontick.console.background import Background
from ontick.console.notify import pacing
from ontick.console.notify.delivery import Destination
from ontick.console.notify.messages import Writer
from ontick.console.notify.outbox import due_destinations, troubled_destinations
from ontick.console.notify.routes import Route, RoutesFile, destinations_of
from ontick.console.notify.sender import Sender
from ontick.console.storage.database import DatabaseError
from ontick.console.storage.tables import keys
from ontick.views.run_words import stamp
from ontick.views.words import counted

log = logging.getLogger(__name__)

_POLL_SECONDS = 2  # News that comes within this time shares a message.
_STOP_SECONDS = 15
_CLUSTER = "cluster"


class Notifier:
    def __init__(
        self, background: Background, file: RoutesFile | None, base_url: str, cluster: str
    ) -> None:
        """`cluster` tells this cluster's incidents from those of others."""
        self._background, self._file = background, file
        self._base_url, self._cluster = base_url, cluster
        self._turns: dict[str, asyncio.Task[None]] = {}
        self._stopping = asyncio.Event()
        self._troubled: Sequence[Row[Any]] = ()
        background.metrics.routes_broken.set_function(lambda: bool(file and file.fault))

    def routes(self) -> Sequence[Route]:
        return self._file.routes if self._file else ()

    def troubles(self) -> list[str]:
        """Why messages may not be arriving. This names no URL and no task."""
        found = []
        if self._file and self._file.fault:
            found.append(
                f"The routes file is broken, so the last good one is in use: {self._file.fault}"
            )
        destinations = destinations_of(self.routes())
        for row in self._troubled:
            if destination := destinations.get(row.destination):
                found += _troubles_of(destination, row)
        return found

    async def run(self) -> None:
        async def step() -> float:
            await self.start_turns()
            return _POLL_SECONDS

        try:
            if self._file:
                await self._background.repeat("send notifications", step)
        finally:  # A message whose answer is not recorded would be sent again.
            self._stopping.set()
            if self._turns:
                await asyncio.wait(self._turns.values(), timeout=_STOP_SECONDS)

    async def start_turns(self) -> list[asyncio.Task[None]]:
        database, now = self._background.database, self._background.now()
        if self._file:
            await asyncio.to_thread(self._file.reload)
        due, self._troubled = await database.read(
            lambda connection: (
                due_destinations(connection, now),
                troubled_destinations(connection, now - pacing.REFUSAL_SHOWN_FOR),
            )
        )
        destinations = destinations_of(self.routes()) if due else {}
        for key in destinations.keys() & due - self._turns.keys():
            self._turns[key] = asyncio.create_task(self._take_turn(destinations[key]))
        return list(self._turns.values())

    async def _take_turn(self, destination: Destination) -> None:
        try:
            cluster = await self._background.database.write(partial(_agree_on, self._cluster))
            writer = Writer(self._base_url, cluster, destination)
            await Sender(self._background, writer, self._stopping).send_due()
        except DatabaseError as error:
            self._background.metrics.database_errors.inc()
            log.warning("Cannot notify %s for now: %s", destination.name, error)
        except Exception:
            self._background.metrics.notifications.labels("failed").inc()
            log.exception("Cannot notify %s", destination.name)
        finally:
            del self._turns[destination.key]


def _agree_on(cluster: str, connection: Connection) -> str:
    """The first name stays. So keys outlast a new certificate or address of the API server."""
    if not (first := connection.scalar(select(keys.c.secret).filter_by(purpose=_CLUSTER))):
        connection.execute(insert(keys).values(purpose=_CLUSTER, secret=cluster))
    return first or cluster


def _troubles_of(destination: Destination, row: Row[Any]) -> Iterator[str]:
    if row.failures:
        yield f"Messages for {destination.name} are waiting: {row.failure or 'the last try failed'}"
    if row.refused:
        yield (
            f"{counted(row.refused, 'message')} for {destination.name} could not be delivered, "
            f"the last at {stamp(row.refused_at)}: {row.refusal}"
        )
