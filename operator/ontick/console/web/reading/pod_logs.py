"""The log of an attempt whose pod still exists."""

import codecs
from collections import Counter
from collections.abc import AsyncGenerator
from http import HTTPStatus

from ontick.console.pod_logs.reading import pods_of_job
from ontick.console.web.errors import RequestError
from ontick.kube.client import Client
from ontick.kube.resources import PODS
from ontick.views.log_container import started_container

_LINES = 2000
_BYTES = 4 * 2**20
_READ_SECONDS = 30
_MOST_READERS = 100
_MOST_FOR_ONE_VIEWER = 10


class PodLogs:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._readers: Counter[str | None] = Counter()

    async def find(self, namespace: str, job: str, main: str | None) -> tuple[str, str] | None:
        """The pod and the container that the recorder would choose, once one has started."""
        for pod in await pods_of_job(self._client, namespace, job):
            if container := started_container(pod, main):
                return pod["metadata"]["name"], container
        return None

    async def read(
        self, namespace: str, pod: str, container: str, *, follow: bool, viewer: str | None
    ) -> AsyncGenerator[str]:
        """Its last lines. The first piece is empty, and says that the log could be opened."""
        if viewer and self._readers[viewer] >= _MOST_FOR_ONE_VIEWER:
            message = f"You have {_MOST_FOR_ONE_VIEWER} live logs open. Close one, and try again."
            raise RequestError(HTTPStatus.TOO_MANY_REQUESTS, message)
        if self._readers.total() >= _MOST_READERS:
            message = "Too many live logs are open. Try again later."
            raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, message)
        query: dict[str, str | int] = {"container": container, "tailLines": _LINES}
        query |= {"follow": "true"} if follow else {"limitBytes": _BYTES}
        path, lasting = PODS.path(namespace, pod, "log"), None if follow else _READ_SECONDS
        decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        self._readers[viewer] += 1
        try:
            async with self._client.stream(path, query, lasting=lasting) as body:
                yield ""
                async for chunk in body.iter_any():
                    yield decoder.decode(chunk)
        finally:
            self._readers -= Counter([viewer])  # This also drops a count of 0.
