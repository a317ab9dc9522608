"""The kopf wiring: kopf discovers, lists and watches ScheduledTasks, and is asked for no more.

kopf neither says when a list is complete, nor notices what was deleted between two lists, nor
knows whether its watch is alive. All three show in its requests, so it is given a session that
looks at them.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, cast

import aiohttp
import kopf

from ontick.api import names
from ontick.api.model import Json
from ontick.controller.first_of import first_of
from ontick.kube.backoff import LONGEST_BACKOFF, backoff
from ontick.kube.client import PAGE_SIZE, USER_AGENT, Client, Exchange
from ontick.kube.watch import Feed, silence_limit

log = logging.getLogger(__name__)


class _NoDiffBase(kopf.AnnotationsDiffBaseStorage):
    """No handler compares states, so copying each object for that is wasted."""

    def build(self, **_: Any) -> Any:
        return {}


class _Response(aiohttp.ClientResponse):
    """A page of tasks goes to the cache whole, and to kopf without its items."""

    take_page: Callable[[Json], None] | None = None

    async def json(self, **options: Any) -> Any:
        body = await super().json(**options)
        if self.take_page is None:
            return body
        self.take_page(body)
        return body | {"items": []}


def _hush_kopf(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """When discovery fails, kopf abandons its other requests, which fail for the same cause."""
    trace = getattr(context.get("exception"), "__traceback__", None)
    if not (trace and trace.tb_frame.f_globals["__name__"].startswith("kopf.")):
        loop.default_exception_handler(context)


class TaskWatch:
    def __init__(
        self,
        client: Client,
        feeds: Mapping[str | None, Feed],
        *,
        watch_seconds: int,
        observe: Callable[[Exchange], None],
        on_start: Callable[[], None],
    ) -> None:
        """`on_start` is called whenever kopf has started, and so has taken over the signals."""
        self._client, self._feeds = client, feeds
        self._by_path = {feed.scope.path: feed for feed in feeds.values()}
        self._watch_seconds, self._observe, self._on_start = watch_seconds, observe, on_start
        self._last_request = 0.0

    async def run(self) -> None:
        """kopf gives up on an error in a watch. The operator must not, so start it again."""
        asyncio.get_running_loop().set_exception_handler(_hush_kopf)
        failures = 0
        while True:
            started = time.monotonic()
            try:
                await self._run_kopf()
            except Exception as error:
                log.warning("Renewing the watch of %s: %r", names.PLURAL, error)
            failures = 1 if time.monotonic() - started > self._watch_seconds else failures + 1
            await asyncio.sleep(backoff(failures))

    async def _run_kopf(self) -> None:
        async with self._session() as session:
            namespaces = [namespace for namespace in self._feeds if namespace]
            tasks = await kopf.spawn_tasks(
                registry=self._registry(session),
                settings=self._settings(),
                standalone=True,
                # Without one kopf looks up the user's name, and a container's user has none.
                identity=cast(Any, "ontick"),
                clusterwide=not namespaces,
                namespaces=namespaces,
            )
            self._on_start()
            await first_of(*tasks, self._until_idle())

    async def _until_idle(self) -> None:
        """If discovery lacks our resource, as just after a restart, kopf does nothing for ever."""
        patience = silence_limit(self._watch_seconds) + LONGEST_BACKOFF
        self._last_request = time.monotonic()
        while True:
            left = self._last_request + patience - time.monotonic()
            if left <= 0:
                raise TimeoutError(f"kopf has sent no request for {patience:g}s")
            await asyncio.sleep(left)

    def _registry(self, session: aiohttp.ClientSession) -> kopf.OperatorRegistry:
        registry = kopf.OperatorRegistry()

        @kopf.on.login(registry=registry)
        async def login(**_: Any) -> kopf.AiohttpSession:
            return kopf.AiohttpSession(server=self._client.server, aiohttp_session=session)

        @kopf.on.event(names.GROUP, names.VERSION, names.PLURAL, registry=registry)
        async def on_event(event: Any, **_: Any) -> None:
            feed = self._feeds.get(None) or self._feeds[event["object"]["metadata"]["namespace"]]
            feed.take_event(event["type"], event["object"])

        return registry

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
        if selector := next(iter(self._feeds.values())).scope.selector:
            settings.watching.label_selectors[names.GROUP, names.PLURAL] = selector
        return settings

    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._client.login.latest.tls),
            headers={"User-Agent": USER_AGENT},
            proxy=self._client.login.configuration.proxy,
            response_class=_Response,
            middlewares=[self._follow, self._authorize],
        )

    async def _authorize(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        login = self._client.login
        request.server_hostname = login.configuration.tls_server_name
        credentials = await login.credentials()
        request.headers.update(credentials.headers)
        sent = time.monotonic()
        response = await send(request)
        date = response.headers.get("Date")
        self._observe(Exchange(request.method, response.status, date, sent, time.monotonic()))
        if response.status == 401:
            login.expire(credentials)
            # kopf would wait for other credentials, and these renew themselves.
            response.release()
            raise aiohttp.ClientConnectionError("the API server refused the token")
        return response

    async def _follow(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        self._last_request = time.monotonic()
        response = await send(request)
        url = request.url
        feed = self._by_path.get(url.path[url.path.rfind(f"/apis/{names.GROUP}/") :])
        if feed and response.ok:
            if "watch" in url.query:
                response.content.on_eof(feed.progress)
            else:
                first = "continue" not in url.query
                cast(_Response, response).take_page = partial(feed.take_page, first=first)
        return response
