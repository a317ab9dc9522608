"""List, then watch: the one loop behind the operator's caches, the Lease and the command line."""

import asyncio
import logging
import sys
import time
from collections.abc import AsyncGenerator, Callable, Collection, Container
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

from ontick.api.model import Json
from ontick.kube.backoff import backoff
from ontick.kube.errors import ApiError, KubeError, NotFoundError
from ontick.kube.resources import Resource

if TYPE_CHECKING:  # It is slow to import, and the command line's help does not need it.
    from ontick.kube.client import Client

log = logging.getLogger(__name__)

CATCH_UP_SECONDS = 1
"""How long the first watch after a broken one lasts. A list follows it."""
_LONGEST_EVENT = 16 << 20
_FAILURES_WHILE_MISSING = 4  # Back off no further than this for a CRD that may return any moment.

OnFailure = Callable[[KubeError, int], None]
"""Hears of each failure, and how many there were in a row. It may raise to give up."""


class Sink(Protocol):
    """A cache of one kind of object."""

    def put(self, raw: Json) -> None: ...

    def remove(self, raw: Json) -> None: ...

    def prune(self, namespace: str | None, listed: set[str], version: int) -> None:
        """Drop what a list at `version` would have held, unless its UID is in `listed`."""


@runtime_checkable
class MergingSink(Sink, Protocol):
    """A cache that replies fill too, so that `put` keeps the higher of two versions."""

    def put_listed(self, raw: Json, version: int) -> None:
        """Take an item of a list in place of anything that is cached up to `version`.

        The item itself can have a lower version than that only if etcd was restored.
        """


@dataclass(frozen=True)
class Scope:
    resource: Resource
    namespace: str | None
    selector: str | None = None
    name: str | None = None
    page_size: int | None = None
    """By default the client's."""

    @property
    def path(self) -> str:
        return self.resource.path(self.namespace)

    @property
    def query(self) -> dict[str, str | None]:
        by_name = f"metadata.name={self.name}" if self.name else None
        return {"labelSelector": self.selector, "fieldSelector": by_name}

    def __str__(self) -> str:
        return self.resource.plural + (f" in {self.namespace}" if self.namespace else "")


class Page(NamedTuple):
    body: Json
    first: bool


class Event(NamedTuple):
    kind: str
    """ADDED, MODIFIED or DELETED; or BOOKMARK, which only shows that the watch is alive."""
    raw: Json


class Feed:
    """What flows from one scope into a cache, and whether it still flows."""

    def __init__(self, scope: Scope, sink: Sink) -> None:
        self.scope = scope
        self.sink = sink
        self.loaded = asyncio.Event()
        self.current = asyncio.Event()
        """Clear from a break in its watch until the list that follows."""
        self.lists = 0
        """How many lists it has taken in whole."""
        self.last_progress = time.monotonic()
        self._listed: set[str] = set()
        self._newest = self._newest_before_list = 0

    def progress(self) -> None:
        self.last_progress = time.monotonic()

    def expect_list(self) -> None:
        """A list is about to be requested. It will be newer than all that has come so far."""
        self._newest_before_list = self._newest

    def take_page(self, page: Json, *, first: bool) -> None:
        """Take in a page of a list. After the last, sweep out what was deleted unseen."""
        if first:
            self._listed = set()
        version = int(page["metadata"]["resourceVersion"])
        went_back = version < self._newest_before_list
        replaces = sys.maxsize if went_back else version
        sink = self.sink
        put = partial(sink.put_listed, version=replaces) if isinstance(sink, MergingSink) else None
        # A cache that drops most objects says which it holds, so that the others cost nothing.
        held = sink if isinstance(sink, Container) else None
        for raw in page["items"]:
            self._pass_on(put or sink.put, raw)
            if held is None or raw["metadata"]["uid"] in held:
                self._listed.add(raw["metadata"]["uid"])
        self.progress()
        if not page["metadata"].get("continue"):
            if went_back:
                log.warning("The versions of %s went back, as after a restore of etcd", self.scope)
            sink.prune(self.scope.namespace, self._listed, replaces if put else version)
            self._listed, self._newest = set(), version
            self.lists += 1
            self.loaded.set()
            self.current.set()

    def take_event(self, kind: str, raw: Json) -> None:
        self.progress()
        self._newest = max(self._newest, int(raw["metadata"].get("resourceVersion") or 0))
        if kind == "DELETED":
            self._pass_on(self.sink.remove, raw)
        elif kind in ("ADDED", "MODIFIED"):
            self._pass_on(self.sink.put, raw)

    def _pass_on(self, take: Callable[[Json], None], raw: Json) -> None:
        try:
            take(raw)
        except Exception:  # One object that cannot be read must not stop the news of all others.
            metadata = raw["metadata"]
            name = f"{metadata.get('namespace', '')}/{metadata['name']}"
            log.exception("Cannot read %s among the %s", name, self.scope.resource.plural)


def silence_limit(watch_seconds: float) -> float:
    """The server ends each watch after `watch_seconds`. One that lasts this long has gone dead."""
    return watch_seconds + min(watch_seconds / 2, 5)


async def list_into(client: "Client", feed: Feed) -> str:
    """List the feed's scope, and return the version from which to watch."""
    async for page in _pages(client, feed.scope):
        feed.take_page(page.body, first=page.first)
    return str(page.body["metadata"]["resourceVersion"])


async def list_and_watch(
    client: "Client", feed: Feed, *, watch_seconds: int, give_up_on: Collection[int] = ()
) -> None:
    """Keep the feed's cache up to date, for ever. It raises only the HTTP codes `give_up_on`."""

    def on_failure(error: KubeError, failures: int) -> None:
        _log_failure(feed.scope, error, failures)
        if _is_break(error):
            feed.current.clear()
        if isinstance(error, ApiError) and error.code in give_up_on:
            raise error

    stream = changes(
        client,
        feed.scope,
        watch_seconds=watch_seconds,
        on_failure=on_failure,
        before_list=feed.expect_list,
    )
    async with aclosing(stream):
        async for change in stream:
            if isinstance(change, Page):
                feed.take_page(change.body, first=change.first)
            else:
                feed.take_event(*change)


async def versions(
    client: "Client", scope: Scope, *, since: str, watch_seconds: int, on_failure: OnFailure
) -> AsyncGenerator[Json | None]:
    """Each later version of the one object that `scope` names, and None when it has gone."""
    stream = changes(client, scope, since=since, watch_seconds=watch_seconds, on_failure=on_failure)
    async with aclosing(stream):
        async for change in stream:
            if isinstance(change, Page):
                yield next(iter(change.body["items"]), None)
            elif change.kind != "BOOKMARK":
                yield None if change.kind == "DELETED" else change.raw


async def changes(
    client: "Client",
    scope: Scope,
    *,
    since: str | None = None,
    watch_seconds: int,
    on_failure: OnFailure,
    before_list: Callable[[], None] = lambda: None,
) -> AsyncGenerator[Page | Event]:
    """Each event after the version `since`. Without a usable version, a list comes first.

    During a break etcd may have been restored, and no watch would show that. So a list follows
    each break. A short watch goes before it, for the last state of what was deleted meanwhile.
    """
    failures, broken = 0, False
    while True:
        try:
            if since is None:
                before_list()
                async for page in _pages(client, scope):
                    yield page
                since, broken = page.body["metadata"]["resourceVersion"], False
            seconds = CATCH_UP_SECONDS if broken else watch_seconds
            events = _one_watch(client, scope, since, seconds, silence_limit(watch_seconds))
            async with aclosing(events):
                async for event in events:
                    since, failures = event.raw["metadata"]["resourceVersion"], 0
                    yield event
            failures = 0
            yield Event("BOOKMARK", {"metadata": {"resourceVersion": since}})
            since = None if broken else since
            await asyncio.sleep(backoff(1) / 4)  # A server that is going down ends each at once.
        except KubeError as error:
            # The resource is missing, or the version is too old, or newer than the server's.
            if isinstance(error, ApiError) and error.code in (404, 410, 504):
                since = None
            failures, broken = failures + 1, broken or _is_break(error)
            on_failure(error, failures)
            missing = isinstance(error, NotFoundError)
            steps = min(failures, _FAILURES_WHILE_MISSING) if missing else failures
            await asyncio.sleep(backoff(steps, error))


def _is_break(error: KubeError) -> bool:
    """Whether the server may have been away, or has lost the history since the last version."""
    return not isinstance(error, ApiError) or error.code == 410 or error.code >= 500


async def _pages(client: "Client", scope: Scope) -> AsyncGenerator[Page]:
    first, limit = True, {"limit": scope.page_size} if scope.page_size else {}
    async for body in client.pages(scope.path, {**scope.query, **limit}):
        yield Page(body, first)
        first = False


async def _one_watch(
    client: "Client", scope: Scope, since: str | None, seconds: int, limit: float
) -> AsyncGenerator[Event]:
    query: dict[str, str | int | None] = {
        **scope.query,
        "watch": "true",
        "allowWatchBookmarks": "true",
        "resourceVersion": since,
        "timeoutSeconds": seconds,
    }
    async with client.stream(scope.path, query, lasting=limit) as stream:
        while line := await stream.readline(max_line_length=_LONGEST_EVENT):
            event = client.parse(line)
            raw = event["object"]
            if event["type"] == "ERROR":
                raise ApiError(raw.get("code", 500), raw.get("message", ""))
            yield Event(event["type"], raw)


def _log_failure(scope: Scope, error: KubeError, failures: int) -> None:
    """One failure is routine. Of a long series, a few are enough."""
    if failures < 5 or failures % 10 == 0:
        level = logging.INFO if failures == 1 else logging.WARNING
        log.log(level, "Renewing the watch of %s: %s", scope, error)
