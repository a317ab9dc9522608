"""Reading the end of a pod's log, in a bounded amount of memory.

Most logs are short, and any number of those are read at once. Only a few long ones are.
"""

import asyncio
import codecs
import re
import zlib
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from ontick.api.model import Json
from ontick.api.names import JOB_NAME_LABEL
from ontick.console.storage.tables import LogState
from ontick.kube.client import Client, Query
from ontick.kube.errors import ApiError
from ontick.kube.resources import PODS
from ontick.views.log_container import is_node_error, started_container

TIMEOUT_SECONDS = 15
SHORT_LOG_BYTES = 64 << 10

_BYTES_FOR_LONG_LOGS = 32 << 20
_READS_AT_ONCE, _FOLLOWS_AT_ONCE = 64, 256
_LONGEST_FOLLOW = 600
_USUAL_LINE_BYTES = 32
_BEGINNING_BYTES = 64
_PIECE_BYTES = 256 << 10
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class Placement(NamedTuple):
    """Where a pod ran, and the digest of its main container's image."""

    node: str | None
    digest: str | None

    @classmethod
    def of(cls, pod: Json, main: str | None) -> "Placement":
        name = main or pod["spec"]["containers"][0]["name"]
        statuses = pod["status"].get("containerStatuses", ())
        image_id = next((each.get("imageID", "") for each in statuses if each["name"] == name), "")
        digest = re.search("sha[0-9]{3}:[0-9a-f]{32,128}$", image_id)
        return cls(pod["spec"].get("nodeName"), digest[0] if digest else None)


@dataclass(frozen=True, kw_only=True)
class LogEnd:
    placement: Placement
    container: str
    compressed: bytes
    """As the database stores it."""
    state: LogState

    @property
    def text(self) -> str:
        return zlib.decompress(self.compressed).decode()

    @property
    def truncated(self) -> bool:
        return self.state != LogState.STORED


def job_of(pod: Json) -> str | None:
    job: str | None = pod["metadata"].get("labels", {}).get(JOB_NAME_LABEL)
    return job


def has_failed(pod: Json) -> bool:
    return bool(pod["status"].get("phase") == "Failed")


async def pods_of_job(client: Client, namespace: str, job: str) -> list[Json]:
    """The one with the most useful log first: the newest that failed, or else the newest."""
    pods = await client.items(PODS.path(namespace), {"labelSelector": f"{JOB_NAME_LABEL}={job}"})
    pods.sort(key=lambda pod: (has_failed(pod), pod["metadata"]["creationTimestamp"]))
    return pods[::-1]


class Memory:
    """What one log may take. That is little, until it gets one of the places for long logs."""

    def __init__(self, places: asyncio.Semaphore, max_bytes: int) -> None:
        self._places, self._max_bytes = places, max_bytes
        self._has_place = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_place:
            self._places.release()

    @property
    def limit(self) -> int:
        return self._max_bytes if self._has_place else min(self._max_bytes, SHORT_LOG_BYTES)

    async def grow(self, *, wait: bool) -> None:
        if self.limit < self._max_bytes and (wait or not self._places.locked()):
            self._has_place = await self._places.acquire()


class _Tail(NamedTuple):
    end: bytearray
    lines: int
    """How many were read."""
    is_cut: bool


class LogReader:
    """Each method gives None if there is no log to be had, and raises KubeError if not yet."""

    def __init__(self, client: Client, max_bytes: int) -> None:
        self.client, self.max_bytes = client, max_bytes
        self.beginnings: dict[str, tuple[str, bytes]] = {}
        """By pod UID: a container, and how its log began when it was first read."""
        self._places = asyncio.Semaphore(max(_BYTES_FOR_LONG_LOGS // max(max_bytes, 1), 1))
        self._reads = asyncio.Semaphore(_READS_AT_ONCE)
        self._follows = asyncio.Semaphore(_FOLLOWS_AT_ONCE)

    def memory(self) -> Memory:
        """Leave this context once the log is stored, or is counted somewhere else."""
        return Memory(self._places, self.max_bytes)

    async def of_job(self, namespace: str, job: str, main: str | None) -> LogEnd | None:
        with self.memory() as memory:
            return await self.of_any(await pods_of_job(self.client, namespace, job), main, memory)

    async def of_any(self, pods: list[Json], main: str | None, memory: Memory) -> LogEnd | None:
        for pod in pods:
            if found := await self.of_pod(pod, main, memory):
                return found
        return None

    async def of_pod(
        self, pod: Json, main: str | None, memory: Memory, *, follow: bool = False
    ) -> LogEnd | None:
        if not (container := started_container(pod, main)):
            return None
        began_in, began = self.beginnings.get(pod["metadata"]["uid"], (None, b""))
        # The API takes a number of lines, not of bytes. Ask for a likely number first.
        likely, enough = self.max_bytes // _USUAL_LINE_BYTES + 1, self.max_bytes + 1
        tail = await self._tail(pod, container, enough if follow else likely, memory, follow)
        if tail is None:
            return None
        lacked_memory = tail.is_cut and len(tail.end) < self.max_bytes
        if lacked_memory or (not follow and not tail.is_cut and tail.lines >= likely - 1):
            await memory.grow(wait=lacked_memory)
            again = await self._tail(pod, container, enough, memory, follow=False)
            tail = again or tail._replace(is_cut=True)

        state = LogState.TRUNCATED if tail.is_cut else LogState.STORED
        compressed = await asyncio.to_thread(_compress, tail)
        placement = Placement.of(pod, main)
        found = LogEnd(placement=placement, container=container, compressed=compressed, state=state)
        if began_in == container and not tail.is_cut:
            begins = await self.beginning(pod, container)
            if begins is not None and not begins.startswith(began):
                return replace(found, state=LogState.ROTATED)
        return found

    async def beginning(self, pod: Json, container: str) -> bytes | None:
        """The time and the start of the first line. They change when the node rotates the log."""
        query: Query = {
            "container": container,
            "timestamps": "true",
            "limitBytes": _BEGINNING_BYTES,
        }
        try:
            stream = self.client.stream(_log_path(pod), query, lasting=TIMEOUT_SECONDS)
            async with self._reads, stream as body:
                content = await body.read()
        except ApiError as error:
            if _is_removed(error):
                return None
            raise
        return content if content[:1].isdigit() or not content else None

    async def _tail(
        self, pod: Json, container: str, lines: int, memory: Memory, follow: bool
    ) -> _Tail | None:
        query: Query = {
            "container": container,
            "tailLines": lines,
            "follow": "true" if follow else None,
        }
        end, read, is_cut = bytearray(), 0, False
        lasting = _LONGEST_FOLLOW if follow else TIMEOUT_SECONDS
        stream = self.client.stream(_log_path(pod), query, lasting=lasting)
        try:
            async with self._follows if follow else self._reads, stream as body:
                async for chunk in body.iter_any():
                    read += chunk.count(b"\n")
                    end += chunk
                    if len(end) > memory.limit:
                        await memory.grow(wait=False)
                        is_cut |= len(end) > memory.limit
                        del end[: -memory.limit]
        except ApiError as error:
            if _is_removed(error):
                return None
            raise
        return None if is_node_error(pod, end) else _Tail(end, read, is_cut)


def _log_path(pod: Json) -> str:
    return PODS.path(pod["metadata"]["namespace"], pod["metadata"]["name"], "log")


def _is_removed(error: ApiError) -> bool:
    """Whether the container or the pod is gone."""
    return error.code in (400, 404)


def _compress(tail: _Tail) -> bytes:
    """As valid UTF-8. It goes piece by piece, since a str can take four bytes for each one."""
    start = len(tail.end[:3]) - len(tail.end[:3].lstrip(_CONTINUATION_BYTES)) if tail.is_cut else 0
    pieces = (tail.end[at : at + _PIECE_BYTES] for at in range(start, len(tail.end), _PIECE_BYTES))
    texts = codecs.iterdecode(map(bytes, pieces), "utf-8", "replace")
    compressor = zlib.compressobj()
    return b"".join([*(compressor.compress(text.encode()) for text in texts), compressor.flush()])
