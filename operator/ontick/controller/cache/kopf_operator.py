"""kopf, embedded: `kopf.operator()` with a login handler and an event handler, in a thread.

kopf needs an event loop of its own. When it stops, it cancels every task on its loop, and in the
main thread it takes over the signals.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Protocol, cast

import aiohttp
import kopf
import uvloop

from ontick.api import names
from ontick.api.model import Json
from ontick.controller.first_of import first_of
from ontick.kube.backoff import LONGEST_BACKOFF, backoff
from ontick.kube.client import PAGE_SIZE, USER_AGENT, Exchange
from ontick.kube.login import Credentials, Login
from ontick.kube.watch import CATCH_UP_SECONDS, silence_limit

log = logging.getLogger(__name__)

_SHORTEST_SESSION, _LONGEST_SESSION = 5, 3600


class Listener(Protocol):
    """Each method is called on the operator's own event loop."""

    def on_event(self, kind: str | None, raw: Json) -> None:
        """As in kopf, `kind` is None for an item of a list."""

    def on_exchange(self, exchange: Exchange) -> None: ...

    def on_complete_reply(self) -> None:
        """A reply ended as it should, so kopf still hears from the API server."""


class _NoDiffBase(kopf.AnnotationsDiffBaseStorage):
    """No handler compares states, so copying each object for that is wasted."""

    def build(self, **_: Any) -> Any:
        return {}


class KopfOperator:
    """One run of kopf. All methods but `run` are called in kopf's thread."""

    def __init__(
        self,
        login: Login,
        listener: Listener,
        *,
        namespaces: Sequence[str],
        selector: str | None,
        watch_seconds: int,
    ) -> None:
        self._login, self._listener = login, listener
        self._namespaces, self._selector, self._watch_seconds = namespaces, selector, watch_seconds
        self._main_loop = asyncio.get_running_loop()
        self._to_main = self._main_loop.call_soon_threadsafe
        self._session: aiohttp.ClientSession | None = None
        self._last_request = time.monotonic()
        self._unfinished: set[str] = set()
        """The paths whose last watch has not ended as it should."""
        self._resumed = asyncio.Event()

    async def run(self) -> None:
        """Run until kopf gives up, which it does on most errors, and raise that error."""
        await first_of(_in_thread(self._operate), self._until_idle(), self._until_resumed())

    async def _until_idle(self) -> None:
        """If discovery lacks our resource, as just after a restart, kopf does nothing for ever."""
        limit = silence_limit(self._watch_seconds) + LONGEST_BACKOFF
        while (left := self._last_request + limit - time.monotonic()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(left)
        raise TimeoutError(f"kopf has sent no request for {limit:g}s")

    async def _until_resumed(self) -> None:
        """A list must follow each break, as in `kube.watch`. kopf makes one only when it starts."""
        await self._resumed.wait()
        raise ConnectionError("its watch was broken")

    async def _operate(self) -> None:
        registry = kopf.OperatorRegistry()
        kopf.on.login(registry=registry)(self._log_in)
        kopf.on.event(names.GROUP, names.VERSION, names.PLURAL, registry=registry)(self._on_event)
        try:
            await kopf.operator(
                registry=registry,
                settings=self._settings(),
                standalone=True,
                # Without one kopf looks up the user's name, and a container's user has none.
                identity=cast(Any, "ontick"),
                clusterwide=not self._namespaces,
                namespaces=self._namespaces,
            )
        finally:
            if self._session:  # kopf closes each earlier one, but not the last if it is cancelled.
                await self._session.close()

    async def _on_event(self, event: Any, **_: Any) -> None:
        """kopf wraps each object in reference cycles, which keep it until the next collection.

        Thousands of old tasks would pile up so. kopf has no more use for one, so it is emptied.
        """
        self._to_main(self._listener.on_event, event["type"], event["object"].copy())
        event["object"].clear()

    async def _log_in(self, **_: Any) -> kopf.AiohttpSession:
        """kopf calls this again when the session expires, and after a 401."""
        asking = asyncio.run_coroutine_threadsafe(self._login.credentials(), self._main_loop)
        credentials, configuration = await asyncio.wrap_future(asking), self._login.configuration
        self._unfinished.clear()  # kopf has closed the last session, with its watches.
        self._session = aiohttp.ClientSession(
            connector=self._login.route.connector(credentials.tls),
            headers=[("User-Agent", USER_AGENT), *credentials.headers],
            proxy=self._login.route.http_proxy,
            middlewares=[partial(self._send, credentials)],
        )
        left = credentials.renew_at - time.monotonic()
        lifetime = timedelta(seconds=min(max(left, _SHORTEST_SESSION), _LONGEST_SESSION))
        return kopf.AiohttpSession(
            server=configuration.host,
            aiohttp_session=self._session,
            expiration=datetime.now(UTC) + lifetime,
        )

    async def _send(
        self,
        credentials: Credentials,
        request: aiohttp.ClientRequest,
        send: aiohttp.ClientHandlerType,
    ) -> aiohttp.ClientResponse:
        """Count each request, as the operator's own are counted."""
        request.server_hostname = self._login.configuration.tls_server_name
        sent = self._last_request = time.monotonic()
        path, watches = request.url.path, "watch" in request.url.query
        resumes = watches and path in self._unfinished
        if resumes:
            request.url = request.url.update_query(timeoutSeconds=CATCH_UP_SECONDS)
        (self._unfinished.add if watches else self._unfinished.discard)(path)
        response = await send(request)
        date = response.headers.get("Date")
        exchange = Exchange(request.method, response.status, date, sent, time.monotonic())
        self._to_main(self._listener.on_exchange, exchange)
        if response.ok:
            response.content.on_eof(partial(self._on_complete_reply, path, resumes=resumes))
        elif response.status == 401:
            self._to_main(self._login.expire, credentials)
            await asyncio.sleep(1)  # kopf would log in and try again without a pause.
        return response

    def _on_complete_reply(self, path: str, *, resumes: bool) -> None:
        self._unfinished.discard(path)
        if resumes:
            self._to_main(self._resumed.set)
        self._to_main(self._listener.on_complete_reply)

    def _settings(self) -> kopf.OperatorSettings:
        settings = kopf.OperatorSettings()
        settings.posting.enabled = False
        settings.scanning.disabled = True
        settings.process.ultimate_exiting_timeout = None
        settings.persistence.diffbase_storage = _NoDiffBase()
        settings.queueing.idle_timeout = 0.1
        settings.queueing.exit_timeout = 0.2
        settings.networking.request_timeout = 30
        settings.networking.connect_timeout = 10
        settings.networking.error_backoffs = [backoff(failures) for failures in range(1, 8)]
        settings.watching.chunk_size = PAGE_SIZE
        settings.watching.server_timeout = self._watch_seconds
        settings.watching.client_timeout = silence_limit(self._watch_seconds)
        settings.watching.inactivity_timeout = silence_limit(self._watch_seconds)
        if self._selector:
            settings.watching.label_selectors[names.GROUP, names.PLURAL] = self._selector
        return settings


async def _in_thread(main: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Run `main` on a new event loop in another thread. Cancelling waits until it has stopped."""
    runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)
    loop = runner.get_loop()
    # When discovery fails, kopf abandons its other requests, which fail for the same cause.
    loop.set_exception_handler(lambda _, context: log.debug("In kopf: %s", context["message"]))
    task = loop.create_task(main())

    def run() -> None:
        with runner, suppress(asyncio.CancelledError):
            loop.run_until_complete(task)

    thread = asyncio.get_running_loop().run_in_executor(None, run)
    try:
        await asyncio.shield(thread)
    finally:
        with suppress(RuntimeError):  # Its loop has closed already.
            loop.call_soon_threadsafe(task.cancel)
        await asyncio.gather(thread, return_exceptions=True)
