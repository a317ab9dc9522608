"""Making a request of the operator for a viewer who has pressed a button."""

import asyncio
import logging
from dataclasses import dataclass
from datetime import timedelta
from http import HTTPStatus
from typing import NamedTuple

from async_lru import alru_cache

from ontick.api.status import Run
from ontick.api.task import ScheduledTask
from ontick.client.connection import Connection, read_task
from ontick.client.errors import NoAnswerError, RefusedError
from ontick.client.requests import ask, with_values
from ontick.console.web.access.reviews import Permission, Reviews, User
from ontick.kube.client import Client
from ontick.kube.clock import ServerClock
from ontick.kube.errors import ApiError, KubeError, NotFoundError
from ontick.views.run_words import stamp

log = logging.getLogger(__name__)

PATIENCE = timedelta(seconds=10)
_REMEMBERED, _REMEMBERED_SECONDS = 4096, 600


class RunSeen(NamedTuple):
    """A run as the page showed it. Its id alone may mean another run by now."""

    id: int
    slot: str
    attempts: int
    """How many it had when it ended; 0 while it has not."""

    @classmethod
    def of(cls, run: Run) -> "RunSeen":
        attempts = run.attempts[-1].number if run.end_time and run.attempts else 0
        return cls(run.id, stamp(run.scheduled_time), attempts)

    def __str__(self) -> str:
        return " ".join(map(str, self))


@dataclass(frozen=True)
class Press:
    """One press of a button. The second click of a double click is an equal one."""

    user: User | None
    form: str
    """Each page gives its forms a new one."""
    namespace: str
    name: str
    uid: str
    reason: str | None
    request: str = ""
    values: tuple[str, ...] = ()
    run: RunSeen | None = None


class Outcome(NamedTuple):
    status: HTTPStatus
    message: str
    run: int | None = None

    @property
    def accepted(self) -> bool:
        return self.status == HTTPStatus.OK


class Requests:
    def __init__(self, client: Client, reviews: Reviews) -> None:
        self._client, self._reviews = client, reviews
        self._once = alru_cache(_REMEMBERED, ttl=_REMEMBERED_SECONDS)(self._make)
        self.enabled = False
        """Set once it is known that the admission policy limits the console's account."""

    async def make(self, press: Press) -> Outcome:
        """It goes on if the browser leaves, as that does at the second click."""
        outcome = await asyncio.shield(self._once(press))
        if not outcome.accepted:  # It had no effect, so the same form may be sent again.
            self._once.cache_invalidate(press)
        return outcome

    async def _make(self, press: Press) -> Outcome:
        user, task = press.user, f"{press.namespace}/{press.name}"
        try:
            if user and not await self._reviews.allows(
                user, Permission.REQUESTS, press.namespace, press.name
            ):
                message = f"You need the right to patch the scheduledtask {task}."
                return Outcome(HTTPStatus.FORBIDDEN, message)
            return await self._ask(press)
        except RefusedError as refusal:
            return Outcome(HTTPStatus.UNPROCESSABLE_ENTITY, _sentence(str(refusal)))
        except NoAnswerError as silence:
            return Outcome(HTTPStatus.SERVICE_UNAVAILABLE, _sentence(str(silence)))
        except NotFoundError:
            return Outcome(HTTPStatus.NOT_FOUND, f"The task {task} was deleted.")
        except KubeError as error:
            log.warning("Cannot make a request of %s: %s", task, error)
            refused = isinstance(error, ApiError) and error.code < HTTPStatus.INTERNAL_SERVER_ERROR
            effect = "Nothing was requested" if refused else "Check whether it took effect"
            message = f"The cluster did not take the request. {effect}. The console's log has more."
            return Outcome(HTTPStatus.SERVICE_UNAVAILABLE, message)

    async def _ask(self, press: Press) -> Outcome:
        connection = Connection(
            client=self._client,
            clock=ServerClock(),
            namespace=press.namespace,
            agent="console",
            requester=press.user.name if press.user else None,
        )
        raw = await connection.task(press.name)
        if change := _change_since(press, task := read_task(raw)):
            return Outcome(HTTPStatus.CONFLICT, f"{change}, so nothing was requested.")
        request = (
            with_values(press.request, task.spec, press.values) if press.values else press.request
        )
        key = f"{press.form} {connection.requester} {request}"
        answer = (await ask(connection, raw, request, PATIENCE, press.reason, key=key)).answer
        return Outcome(HTTPStatus.OK, _sentence(answer.message), answer.run)


def _change_since(press: Press, task: ScheduledTask) -> str | None:
    """What makes the button mean something else than it did when it was shown."""
    if task.metadata.uid != press.uid:
        return "The task was deleted and made again after this page was loaded"
    runs = {run.id: RunSeen.of(run) for run in task.status.runs()}
    if not press.run or not (now := runs.get(press.run.id)):
        return None
    if now.slot != press.run.slot:
        return f"The task has given the id {now.id} to another run"
    replayed = press.run.attempts and now.attempts > press.run.attempts
    return f"Run {now.id} was replayed after this page was loaded" if replayed else None


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."
