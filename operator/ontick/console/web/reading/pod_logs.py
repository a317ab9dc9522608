"""The log of an attempt whose pod still exists, from its last lines or from where a reader left it.

A kubelet has no offsets, and serves only the newest file of a log. But it has the time of each
line, which stays the same however often the log is read or rotated.
"""

from collections import Counter, deque
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum, auto
from http import HTTPStatus
from typing import NamedTuple

from ontick.api.model import Json
from ontick.api.scalars import format_instant
from ontick.console.pod_logs.reading import pods_of_job
from ontick.console.web.errors import RequestError
from ontick.kube.client import Client, Query
from ontick.kube.errors import ApiError
from ontick.kube.resources import PODS
from ontick.views.log_container import is_node_error, started_container

_LINES = 2000
_BYTES = 4 << 20
_LONGEST_LINE = 1 << 20
_READ_SECONDS = 30
_MOST_READERS = 100
_MOST_FOR_ONE_VIEWER = 10


class NoLogError(Exception):
    """The pod has just gone, its container never ran, or the node has removed its log."""


@dataclass(frozen=True)
class Source:
    pod: Json
    container: str

    @property
    def name(self) -> str:
        return f"{self.pod['metadata']['name']}/{self.container}"


class Offset(NamedTuple):
    """The place in a log after the first `lines` lines that have this time."""

    time: datetime
    lines: int


class Gap(Enum):
    START = auto()
    """Earlier lines were left out."""
    ROTATION = auto()
    """The node no longer serves the lines before this place."""


class Piece(NamedTuple):
    """Whole lines."""

    text: str
    end: Offset | None
    gap_before: Gap | None = None


class _Line(NamedTuple):
    time: datetime
    content: bytes


class PodLogs:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._readers: Counter[str | None] = Counter()
        self.beginnings: Mapping[str, tuple[str, bytes]] = {}
        """The recorder's `LogReader.beginnings`, which show that a log has been rotated."""

    async def find(self, namespace: str, job: str, main: str | None) -> Source | None:
        """The pod and the container that the recorder would choose, once one has started."""
        for pod in await pods_of_job(self._client, namespace, job):
            if container := started_container(pod, main):
                return Source(pod, container)
        return None

    async def read(
        self, source: Source, after: Offset | None, *, follow: bool, viewer: str | None
    ) -> AsyncGenerator[Piece]:
        """The first piece comes at once, and may be empty. Raises NoLogError before it."""
        with self._place_for(viewer):
            if after is None:
                yield (last := await self._last_lines(source))
                if not follow:
                    return
                after = last.end
            async with aclosing(self._after(source, after, follow=follow)) as pieces:
                async for piece in pieces:
                    yield piece

    @contextmanager
    def _place_for(self, viewer: str | None) -> Iterator[None]:
        if viewer and self._readers[viewer] >= _MOST_FOR_ONE_VIEWER:
            message = f"You have {_MOST_FOR_ONE_VIEWER} live logs open. Close one, and try again."
            raise RequestError(HTTPStatus.TOO_MANY_REQUESTS, message)
        if self._readers.total() >= _MOST_READERS:
            message = "Too many live logs are open. Try again later."
            raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, message)
        self._readers[viewer] += 1
        try:
            yield
        finally:
            self._readers -= Counter([viewer])  # This also drops a count of 0.

    async def _last_lines(self, source: Source) -> Piece:
        kept: deque[_Line] = deque()
        size, gap = 0, None
        async with aclosing(self._lines(source, {"tailLines": _LINES + 1})) as batches:
            async for lines in batches:
                kept += lines
                size += sum(len(line.content) for line in lines)
                while len(kept) > _LINES or size > _BYTES:
                    size, gap = size - len(kept.popleft().content), Gap.START
        if kept and not gap and self._began_before(source, kept[0].time):
            gap = Gap.ROTATION
        return _piece(list(kept), None, gap)

    def _began_before(self, source: Source, time: datetime) -> bool:
        container, beginning = self.beginnings.get(source.pod["metadata"]["uid"], (None, b""))
        first = _time_of(beginning.partition(b" ")[0])
        return container == source.container and first is not None and first < time

    async def _after(
        self, source: Source, offset: Offset | None, *, follow: bool
    ) -> AsyncGenerator[Piece]:
        # The API takes whole seconds, so the lines up to the offset come again.
        since = offset and format_instant(offset.time.astimezone(UTC).replace(microsecond=0))
        query: Query = {"sinceTime": since, "follow": "true" if follow else None}
        seeking, repeated = offset, 0
        async with aclosing(self._lines(source, query)) as batches:
            async for lines in batches:
                gap = None
                if seeking:
                    first, repeated = _first_new(lines, seeking, repeated)
                    if lines := lines[first:]:
                        gap, seeking = (None if repeated else Gap.ROTATION), None
                yield (piece := _piece(lines, offset, gap))
                offset = piece.end

    async def _lines(self, source: Source, query: Query) -> AsyncGenerator[list[_Line]]:
        """In batches as they come. The first is empty."""
        metadata = source.pod["metadata"]
        path = PODS.path(metadata["namespace"], metadata["name"], "log")
        query = {**query, "container": source.container, "timestamps": "true"}
        lasting, rest = None if query.get("follow") else _READ_SECONDS, b""
        try:
            async with self._client.stream(path, query, lasting=lasting) as body:
                yield []
                async for chunk in body.iter_any():
                    *whole, rest = (rest + chunk).split(b"\n")
                    if len(rest) > _LONGEST_LINE:  # Such as a progress bar. Its end is kept.
                        rest = rest.partition(b" ")[0][:64] + b" ..." + rest[-_LONGEST_LINE // 2 :]
                    if lines := list(filter(None, (_line(each + b"\n") for each in whole))):
                        yield lines
        except ApiError as error:
            if error.code in (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND):
                raise NoLogError from None
            raise
        if is_node_error(source.pod, rest):
            raise NoLogError
        if last := _line(rest):
            yield [last]


def _line(stamped: bytes) -> _Line | None:
    """None for the kubelet's own words, which have no time."""
    stamp, _, content = stamped.partition(b" ")
    return _Line(time, content) if (time := _time_of(stamp)) else None


def _time_of(stamp: bytes) -> datetime | None:
    try:
        return datetime.fromisoformat(stamp.decode())
    except ValueError:
        return None


def _first_new(lines: list[_Line], offset: Offset, repeated: int) -> tuple[int, int]:
    """The index of the first line after the offset, and how many with its time have come again."""
    for index, line in enumerate(lines):
        if line.time > offset.time or (line.time == offset.time and repeated == offset.lines):
            return index, repeated
        repeated += line.time == offset.time
    return len(lines), repeated


def _piece(lines: list[_Line], offset: Offset | None, gap: Gap | None) -> Piece:
    """The times of stdout and stderr may be a little out of order, so the latest one counts."""
    if lines and (latest := max(line.time for line in lines)) >= (offset or lines[0]).time:
        before = offset.lines if offset and offset.time == latest else 0
        offset = Offset(latest, before + sum(line.time == latest for line in lines))
    text = b"".join(line.content for line in lines).decode(errors="backslashreplace")
    return Piece(text, offset, gap)
