"""Sending one destination's part of the outbox, at least once."""

import asyncio
import logging
import secrets
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection, select

from ontick.api.scalars import format_duration
from ontick.console.background import Background
from ontick.console.notify.delivery import DeliveryError, Message
from ontick.console.notify.messages import Writer
from ontick.console.notify.outbox import CLAIM, Outbox, Unsent
from ontick.console.storage.database import DatabaseError
from ontick.console.storage.tables import LogState, attempts, runs

log = logging.getLogger(__name__)

T = TypeVar("T")

_INCIDENTS_PER_TURN = 20  # Each takes a request, and the later ones should not be stale by then.
_WAIT_FOR_LOG = timedelta(seconds=10)
_OUTPUT_LINES, _OUTPUT_CHARACTERS = 20, 1024


class Sender:
    """One turn of sending to one destination."""

    def __init__(self, background: Background, writer: Writer, stopping: asyncio.Event) -> None:
        self._background, self._writer, self._stopping = background, writer, stopping
        self._destination, self._holder = writer.destination, secrets.token_hex(8)

    async def send_due(self) -> None:
        """Raises DatabaseError."""
        if not await self._write(Outbox.claim):
            return
        limit = _INCIDENTS_PER_TURN if self._destination.pages else None
        due = partial(self._background.database.read, self._with_outbox(lambda o: o.due(limit)))
        # A problem that was over before it could be announced gets its end straight after.
        if await self._send_all(await due()):
            await self._send_all([item for item in await due() if item.update.ends])
        await self._write(partial(Outbox.release, paced=not self._destination.pages))

    async def _send_all(self, unsent: Sequence[Unsent]) -> bool:
        """Returns whether to go on."""
        for items in self._writer.group(unsent):
            if self._stopping.is_set():
                return False
            if not (message := await self._compose(items)):
                continue
            if not (await self._write(Outbox.extend_claim) and await self._send(message, items)):
                return False
        return True

    async def _compose(self, items: Sequence[Unsent]) -> Message | None:
        """None while it waits for a log."""
        if len(items) > 1:
            return self._writer.about_many(items)
        (item,), output = items, items[0].update.detail.output
        if item.with_output and item.update.detail.attempt and not output:
            read = partial(_end_of_log, item, self._background.now())
            if (output := await self._background.database.read(read)) is None:
                return None
        return self._writer.about_one(item, output)

    async def _send(self, message: Message, items: Sequence[Unsent]) -> bool:
        name, results = self._destination.name, self._background.metrics.notifications
        refusal = None
        try:
            await self._deliver(message)
            log.info('Sent "%s" to %s', message.title, name)
        except DeliveryError as error:
            cause, at_least = str(error), error.retry_after
            if not error.permanent:
                results.labels("failed").inc()
                wait = await self._write(lambda o: o.record_failure(items, cause, at_least))
                log.warning(
                    "Cannot notify %s: %s; next try in %s", name, cause, format_duration(wait)
                )
                return False
            log.warning('Dropped "%s", since %s refused it: %s', message.title, name, cause)
            refusal = cause
            results.labels("failed").inc()
            self._background.metrics.refused.inc()
        else:
            results.labels("sent").inc()
        await self._write(partial(Outbox.record_answer, sent=items, refusal=refusal))
        return True

    async def _deliver(self, message: Message) -> None:
        """In a thread of its own, so that a receiver that hangs delays no other."""
        thread = ThreadPoolExecutor(1, "notify")
        sending = asyncio.wrap_future(thread.submit(self._destination.send, message))
        thread.shutdown(wait=False)
        while not (await asyncio.wait([sending], timeout=CLAIM.total_seconds() / 3))[0]:
            with suppress(DatabaseError):
                await self._write(Outbox.extend_claim)
        sending.result()

    async def _write(self, work: Callable[[Outbox], T]) -> T:
        return await self._background.database.write(self._with_outbox(work))

    def _with_outbox(self, work: Callable[[Outbox], T]) -> Callable[[Connection], T]:
        key, now = self._destination.key, self._background.now
        return lambda connection: work(Outbox(connection, key, self._holder, now()))


def _end_of_log(item: Unsent, now: datetime, connection: Connection) -> str | None:
    """The last lines that the failed attempt wrote. None if they are about to be stored."""
    detail = item.update.detail
    query = (
        select(attempts.c.log, attempts.c.log_state)
        .select_from(runs)
        .filter_by(namespace=item.namespace, task=item.task, task_uid=detail.task_uid)
        .filter_by(run_id=detail.run, former=0)
        .join(attempts)
        .where(attempts.c.number == detail.attempt)
    )
    text, state = connection.execute(query).first() or (None, None)
    if state == LogState.WANTED and now < detail.time + _WAIT_FOR_LOG:
        return None
    return "\n".join((text or "").rstrip()[-_OUTPUT_CHARACTERS:].split("\n")[-_OUTPUT_LINES:])
