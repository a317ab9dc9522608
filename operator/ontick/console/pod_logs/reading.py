"""Reading the end of a pod's log."""

from dataclasses import dataclass

from ontick.api.model import Json
from ontick.kube.client import Client, Query
from ontick.kube.errors import ApiError
from ontick.kube.resources import PODS
from ontick.views.log_container import started_container

TIMEOUT_SECONDS = 15

_JOB_NAME_LABEL = "batch.kubernetes.io/job-name"
_LONGEST_FOLLOW = 600
_USUAL_LINE_BYTES = 32
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


@dataclass(frozen=True, kw_only=True)
class LogEnd:
    container: str
    text: str
    truncated: bool


def job_of(pod: Json) -> str | None:
    job: str | None = pod["metadata"].get("labels", {}).get(_JOB_NAME_LABEL)
    return job


def has_failed(pod: Json) -> bool:
    return bool(pod["status"].get("phase") == "Failed")


async def pods_of_job(client: Client, namespace: str, job: str) -> list[Json]:
    """The one with the most useful log first: the newest that failed, or else the newest."""
    pods = await client.items(PODS.path(namespace), {"labelSelector": f"{_JOB_NAME_LABEL}={job}"})
    pods.sort(key=lambda pod: (has_failed(pod), pod["metadata"]["creationTimestamp"]))
    return pods[::-1]


@dataclass(frozen=True)
class LogReader:
    """Each method gives None if there is no log to be had, and raises KubeError if not yet."""

    client: Client
    max_bytes: int

    async def of_job(self, namespace: str, job: str, main: str | None) -> LogEnd | None:
        for pod in await pods_of_job(self.client, namespace, job):
            if found := await self.of_pod(pod, main):
                return found
        return None

    async def of_pod(self, pod: Json, main: str | None, *, follow: bool = False) -> LogEnd | None:
        if not (container := started_container(pod, main)):
            return None
        # The API takes a number of lines, not of bytes. Ask for a likely number first.
        likely, enough = self.max_bytes // _USUAL_LINE_BYTES + 1, self.max_bytes + 1
        try:
            end, lines = await self._tail(pod, container, enough if follow else likely, follow)
            if not follow and lines >= likely - 1 and len(end) <= self.max_bytes:
                end, _ = await self._tail(pod, container, enough, follow)
        except ApiError as error:
            if error.code in (400, 404):  # The container or the pod has been removed.
                return None
            raise
        truncated = len(end) > self.max_bytes
        if truncated:
            end = end[-self.max_bytes :].lstrip(_CONTINUATION_BYTES)
        return LogEnd(container=container, text=end.decode(errors="replace"), truncated=truncated)

    async def _tail(self, pod: Json, container: str, lines: int, follow: bool) -> tuple[bytes, int]:
        """One byte more than is kept, if there is that much, and the number of lines read."""
        path = PODS.path(pod["metadata"]["namespace"], pod["metadata"]["name"], "log")
        query: Query = {
            "container": container,
            "tailLines": lines,
            "follow": "true" if follow else None,
        }
        end, read = bytearray(), 0
        lasting = _LONGEST_FOLLOW if follow else TIMEOUT_SECONDS
        async with self.client.stream(path, query, lasting=lasting) as body:
            async for chunk in body.iter_any():
                read += chunk.count(b"\n")
                end += chunk
                del end[: -self.max_bytes - 1]
        return bytes(end), read
