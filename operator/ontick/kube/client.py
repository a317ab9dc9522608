"""Requests on plain dicts, each with a timeout.

The typed methods of `kubernetes.aio` reject fields newer than themselves and cost several times
more, so that library only loads the configuration.
"""

import asyncio
import json
import math
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cached_property
from typing import Any, NamedTuple, Self
from urllib.parse import urlencode

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from multidict import CIMultiDict
from pydantic_core import from_json
from yarl import URL

from ontick import __version__
from ontick.api.model import Json
from ontick.kube.errors import (
    ApiError,
    ConflictError,
    NotFoundError,
    NotLeaderError,
    NotSentError,
    UnreachableError,
)
from ontick.kube.login import Login

MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
JSON_PATCH = "application/json-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
USER_AGENT = f"ontick/{__version__}"

PAGE_SIZE = 250
LONGEST_WRITE = 34
"""The API server's own limit, in seconds. A silent webhook may take 30 of them to fail open."""
SLOW_ADMISSION = "a slow or silent admission webhook is a likely cause"
_READ_BUFFER = 2**21  # A watch event can be as large as etcd allows.
_LONGEST_RETRY_AFTER = 10  # A longer wait is the caller's to schedule.
_NO_CONNECTION = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)

Query = Mapping[str, str | int | None]


class Exchange(NamedTuple):
    """One request and its reply, for those who count requests or read the server's clock."""

    method: str
    code: int | None
    date: str | None
    sent: float
    received: float
    path: str = ""


class Client:
    """A pool of connections to the API server. Every failure is a KubeError."""

    def __init__(
        self,
        login: Login,
        *,
        timeout: float = 10,
        write_timeout: float = LONGEST_WRITE,
        retries: int = 3,
        observe: Callable[[Exchange], None] = lambda _: None,
        before_write: Callable[[], float] | None = None,
    ) -> None:
        """`before_write` returns the seconds in which a write must land, or raises NotLeaderError.

        It runs again once the write has a connection, with no wait before the bytes leave.
        `retries` is how often a request that gets a 429 is sent again.
        """
        self.login = login
        self.server: str = login.configuration.host
        self._timeout, self._write_timeout = timeout, write_timeout
        self._retries, self._observe = retries, observe
        self._before_write = before_write or (lambda: math.inf)
        self._base = str(URL(self.server)).rstrip("/")

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=self.login.route.connector(self.login.latest.tls),
            proxy=self.login.route.http_proxy,
            headers={"User-Agent": USER_AGENT},
            read_bufsize=_READ_BUFFER,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def get(self, path: str, query: Query | None = None) -> Json:
        return await self._request("GET", path, query)

    async def create(self, path: str, body: Json, query: Query | None = None) -> Json:
        return await self._request("POST", path, query, body)

    async def replace(self, path: str, body: Json) -> Json:
        return await self._request("PUT", path, None, body)

    async def patch(
        self,
        path: str,
        body: Json | list[Json],
        kind: str = MERGE_PATCH,
        query: Query | None = None,
    ) -> Json:
        return await self._request("PATCH", path, query, body, kind)

    async def delete(
        self, path: str, *, uid: str, propagation: str, version: str | None = None
    ) -> None:
        """Raises ConflictError if the object has another UID or resourceVersion."""
        guard = {"uid": uid} | ({"resourceVersion": version} if version else {})
        options = {"propagationPolicy": propagation, "preconditions": guard}
        await self._request("DELETE", path, None, options)

    async def pages(self, path: str, query: Query | None = None) -> AsyncIterator[Json]:
        """A consistent list, a page at a time."""
        token = None
        while True:
            page = await self.get(path, {"limit": PAGE_SIZE, **(query or {}), "continue": token})
            yield page
            if not (token := page["metadata"].get("continue")):
                return

    async def items(self, path: str, query: Query | None = None) -> list[Json]:
        return [item async for page in self.pages(path, query) for item in page["items"]]

    @asynccontextmanager
    async def stream(
        self, path: str, query: Query, *, lasting: float | None
    ) -> AsyncIterator[aiohttp.StreamReader]:
        """The body of a watch or a log as it comes, for at most `lasting` seconds."""
        timeout = aiohttp.ClientTimeout(total=lasting, connect=self._timeout)
        with self._transport_errors():
            async with await self._send("GET", path, query, timeout) as response:
                yield response.content

    def parse(self, text: bytes) -> Json:
        """A reply, or one line of a watch.

        Not even keys are cached: the managedFields of a pod have one with its Job's UID.
        """
        try:
            parsed: Json = from_json(text, cache_strings=False)
        except ValueError as error:
            raise UnreachableError(self._cannot_reach(f"its reply is not JSON: {error}")) from None
        return parsed

    async def _request(
        self,
        method: str,
        path: str,
        query: Query | None,
        body: Any = None,
        kind: str = "application/json",
    ) -> Json:
        with self._transport_errors():
            async with await self._send(method, path, query or {}, None, body, kind) as response:
                return self.parse(await response.read())

    async def _send(
        self,
        method: str,
        path: str,
        query: Query,
        stream_limit: aiohttp.ClientTimeout | None,
        body: Any = None,
        kind: str = "application/json",
    ) -> aiohttp.ClientResponse:
        """Send, and again after a refusal that is sure to have had no effect."""
        given = {name: value for name, value in query.items() if value is not None}
        tries = 0
        while True:
            tries += 1
            credentials = await self.login.credentials()
            headers = CIMultiDict([("Content-Type", kind), *credentials.headers])
            writes = method != "GET"
            seconds = min(self._write_timeout, self._before_write()) if writes else self._timeout
            # A limit of its own on connecting tells a server that is away from a slow one.
            connect = min(self._timeout, 0.9 * seconds)
            limit = stream_limit or aiohttp.ClientTimeout(seconds, connect, ceil_threshold=math.inf)
            if not stream_limit:  # Told of it, the server gives up too, and writes nothing later.
                given["timeout"] = f"{seconds:.3f}s"
            url = URL(f"{self._base}{path}?{urlencode(given)}", encoded=True)
            sent, code, date = time.monotonic(), None, None
            try:
                # Connections are pooled by TLS context, so a new client certificate gets new ones.
                response = await self._session.request(
                    method,
                    url,
                    data=_FencedBody(body, self._before_write) if writes else None,
                    headers=headers,
                    timeout=limit,
                    ssl=credentials.tls,
                    server_hostname=self.login.configuration.tls_server_name,
                )
                code, date = response.status, response.headers.get("Date")
            except TimeoutError as timeout:
                if writes and not isinstance(timeout, aiohttp.ConnectionTimeoutError):
                    raise UnreachableError(_slow_write(seconds)) from None
                raise
            finally:
                self._observe(Exchange(method, code, date, sent, time.monotonic(), path))
            if response.ok:
                return response
            error = await _error_of(response)
            if writes and code == 504:
                raise ApiError(code, _slow_write(time.monotonic() - sent))
            if code == 401 and tries == 1:
                self.login.expire(credentials)
            elif code == 401 and self.login.advice:
                raise ApiError(code, f"{error}; {self.login.advice}")
            elif (
                code == 429 and tries <= self._retries and error.retry_after <= _LONGEST_RETRY_AFTER
            ):
                await asyncio.sleep(error.retry_after or 1)
            else:
                raise error

    @contextmanager
    def _transport_errors(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, TimeoutError) as error:
            if isinstance(error.__cause__, NotLeaderError):
                raise NotLeaderError from None
            cause = " ".join(str(error).split()) or "it did not answer in time"
            kind = NotSentError if isinstance(error, _NO_CONNECTION) else UnreachableError
            raise kind(self._cannot_reach(cause)) from None

    def _cannot_reach(self, cause: str) -> str:
        return f"cannot reach the cluster at {self.server}: {cause}"


def _slow_write(seconds: float) -> str:
    return f"the API server did not finish the write in {seconds:.0f}s; {SLOW_ADMISSION}"


class _FencedBody(aiohttp.BytesPayload):
    """aiohttp holds the headers back for the body, so nothing leaves if `check` raises."""

    def __init__(self, body: Any, check: Callable[[], object]) -> None:
        super().__init__(json.dumps(body).encode())
        self._check = check

    async def write_with_length(
        self, writer: AbstractStreamWriter, content_length: int | None
    ) -> None:
        self._check()
        await super().write_with_length(writer, content_length)


async def _error_of(response: aiohttp.ClientResponse) -> ApiError:
    text = await response.text(errors="replace")
    if response.content_type == "application/json":
        with suppress(ValueError):
            text = json.loads(text).get("message", text)
    wait = response.headers.get("Retry-After", "")
    kind = {404: NotFoundError, 409: ConflictError}.get(response.status, ApiError)
    message = " ".join(text.split()) or f"HTTP {response.status}"
    return kind(response.status, message, retry_after=int(wait) if wait.isdecimal() else 0)
