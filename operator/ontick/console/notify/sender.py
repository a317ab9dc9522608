"""Sending one destination's part of the outbox, at least once."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection

from ontick.api.scalars import format_duration
from ontick.console.background import Background
from ontick.console.notify.delivery import DeliveryError, Destination, Message
from ontick.console.notify.messages import compose
from ontick.console.notify.outbox import Outbox, Unsent

log = logging.getLogger(__name__)

T = TypeVar("T")

_POLL_SECONDS = 2  # News that comes within this time shares a message.


class Sender:
    def __init__(self, background: Background, destination: Destination, base_url: str) -> None:
        self._background, self._destination, self._base_url = background, destination, base_url
        # A thread of its own, so that a receiver that hangs delays no other.
        self._thread = ThreadPoolExecutor(1, "notify")

    async def run(self) -> None:
        async def step() -> float:
            await self.send_due()
            return _POLL_SECONDS

        await self._background.repeat("send notifications", step)

    async def send_due(self) -> None:
        database = self._background.database
        if not await database.read(self._with_outbox(Outbox.is_due)):
            return
        unsent = await database.write(self._with_outbox(Outbox.claim))
        messages = list(compose(unsent, self._base_url))
        for number, (message, covered) in enumerate(messages, start=1):
            if not await self._send(message, covered, last=number == len(messages)):
                return

    async def _send(self, message: Message, covered: Sequence[Unsent], *, last: bool) -> bool:
        database, metrics = self._background.database, self._background.metrics
        name = self._destination.name
        try:
            loop = asyncio.get_running_loop()
            await loop.run_in_executor(self._thread, self._destination.send, message)
        except DeliveryError as error:
            metrics.notifications.labels("failed").inc()
            wait = await database.write(self._with_outbox(Outbox.record_failure))
            log.warning("Cannot notify %s: %s; next try in %s", name, error, format_duration(wait))
            return False
        metrics.notifications.labels("sent").inc()
        log.info('Sent "%s" to %s', message.title, name)
        await database.write(
            self._with_outbox(partial(Outbox.record_sent, sent=covered, last=last))
        )
        return True

    def _with_outbox(self, work: Callable[[Outbox], T]) -> Callable[[Connection], T]:
        key, now = self._destination.key, self._background.now
        return lambda connection: work(Outbox(connection, key, now()))
