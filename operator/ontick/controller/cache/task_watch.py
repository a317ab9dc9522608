"""The watch of ScheduledTasks: kopf follows them, and a list of our own seeds and sweeps.

kopf does not say when one of its lists is complete, or what was deleted between two of them. It
also delivers no change until it has worked through a list, which takes seconds for a large fleet.
So at the start, and whenever kopf lists again or stops, the operator lists and watches for itself
until kopf has caught up. The cache keeps the newer version of a task, whichever source comes first.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from ontick.api.model import Json
from ontick.controller.cache.kopf_operator import KopfOperator
from ontick.controller.cache.tasks import TaskCache
from ontick.controller.first_of import first_of
from ontick.kube.backoff import backoff
from ontick.kube.client import Client, Exchange
from ontick.kube.errors import KubeError
from ontick.kube.watch import Feed, list_and_watch

log = logging.getLogger(__name__)

_CHECK_SECONDS = 1
_WATCHES_BETWEEN_PROBES = 10


class TaskWatch:
    def __init__(
        self,
        client: Client,
        cache: TaskCache,
        feeds: Mapping[str | None, Feed],
        *,
        watch_seconds: int,
        observe: Callable[[Exchange], None],
    ) -> None:
        """`feeds` fill `cache`, each from one namespace, or from all under the key None."""
        self._client, self._watch_seconds, self._observe = client, watch_seconds, observe
        self._scopes = {
            namespace: _Scope(client, cache, feed, watch_seconds)
            for namespace, feed in feeds.items()
        }

    async def run(self, loaded: Callable[[], Awaitable[object]]) -> None:
        """kopf starts after `loaded`, so that its list does not delay readiness."""
        await first_of(self._run_kopf(loaded), *(scope.run() for scope in self._scopes.values()))

    def on_event(self, kind: str | None, raw: Json) -> None:
        scope = self._scopes.get(None) or self._scopes[raw["metadata"]["namespace"]]
        scope.take_from_kopf(kind, raw)

    def on_exchange(self, exchange: Exchange) -> None:
        self._observe(exchange)

    def on_complete_reply(self) -> None:
        for scope in self._scopes.values():
            scope.feed.progress()

    async def _run_kopf(self, loaded: Callable[[], Awaitable[object]]) -> None:
        await loaded()
        failures = 0
        while True:
            started = time.monotonic()
            try:
                await KopfOperator(
                    self._client.login,
                    self,
                    namespaces=[namespace for namespace in self._scopes if namespace],
                    selector=next(iter(self._scopes.values())).feed.scope.selector,
                    watch_seconds=self._watch_seconds,
                ).run()
            except Exception as error:
                log.warning("Starting kopf again: %r", error)
            for scope in self._scopes.values():
                scope.take_over()
            failures = 1 if time.monotonic() - started > self._watch_seconds else failures + 1
            await asyncio.sleep(backoff(failures))


class _Scope:
    """The tasks of one namespace or of all, and who watches them at present."""

    def __init__(self, client: Client, cache: TaskCache, feed: Feed, watch_seconds: int) -> None:
        self._client, self._cache, self._watch_seconds = client, cache, watch_seconds
        self.feed = feed
        self._kopf_is_behind = asyncio.Event()
        self._from_kopf: set[str] = set()
        """While kopf is behind, the UIDs that it has delivered since its list began."""
        self.take_over()

    def take_over(self) -> None:
        self._from_kopf.clear()
        self._kopf_is_behind.set()

    def take_from_kopf(self, kind: str | None, raw: Json) -> None:
        uid = raw["metadata"]["uid"]
        if kind is None and (uid in self._from_kopf or not self._kopf_is_behind.is_set()):
            self.take_over()  # A new list has begun.
        if kind == "DELETED":
            self._from_kopf.discard(uid)
        elif self._kopf_is_behind.is_set():
            self._from_kopf.add(uid)
        self.feed.take_event(kind or "ADDED", raw)

    async def run(self) -> None:
        while True:
            await first_of(
                self._until_kopf_has_caught_up(after_lists=self.feed.lists),
                list_and_watch(self._client, self.feed, watch_seconds=self._watch_seconds),
            )
            log.debug("kopf now watches the %s", self.feed.scope)
            await first_of(self._kopf_is_behind.wait(), self._until_no_task_is_left())

    async def _until_kopf_has_caught_up(self, *, after_lists: int) -> None:
        """Without any task nothing shows that it has, so our own watch stays open."""
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            if self.feed.lists > after_lists and set() < self._cached() <= self._from_kopf:
                self._from_kopf.clear()
                self._kopf_is_behind.clear()
                return

    async def _until_no_task_is_left(self) -> None:
        """An empty list of kopf's calls no handler, so ask now and then for a single task."""
        scope = self.feed.scope
        while True:
            await asyncio.sleep(_WATCHES_BETWEEN_PROBES * self._watch_seconds)
            with suppress(KubeError):
                page = await self._client.get(scope.path, {**scope.query, "limit": 1})
                if not (page["items"] or page["metadata"].get("continue")):
                    return self.take_over()

    def _cached(self) -> set[str]:
        namespace, entries = self.feed.scope.namespace, self._cache.entries
        return {task.uid for key, task in entries.items() if namespace in (None, key.namespace)}
