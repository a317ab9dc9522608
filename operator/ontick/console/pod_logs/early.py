"""Reading a log as soon as its pod ends or is being deleted.

A pod can be gone by the time that its task's status shows the end of the attempt: after an
eviction, under `historyLimit: 0`, or with a short `ttlSecondsAfterFinished`.
"""

import asyncio
import logging
from typing import NamedTuple

from ontick.api.model import Json
from ontick.api.names import TASK_LABEL, task_label
from ontick.console.current import CurrentTask, CurrentTasks
from ontick.console.pod_logs.reading import LogEnd, LogReader, has_failed, job_of
from ontick.kube.errors import KubeError
from ontick.kube.resources import PODS
from ontick.kube.watch import Feed, Scope, list_and_watch

log = logging.getLogger(__name__)

_WATCH_SECONDS = 60
_MAX_BYTES = 32 << 20
_MAX_READS = 500
_SHORTEST_SHORTENED = 50  # A label shorter than this is a whole name, so no search is needed.


class _Read(NamedTuple):
    pod: str
    failed: bool
    result: asyncio.Task[LogEnd | None]


class EarlyLogs:
    """Watches the pods of tasks, and holds their logs in memory until they are asked for."""

    def __init__(self, reader: LogReader, current: CurrentTasks) -> None:
        self._reader, self._current = reader, current
        self._reads: dict[tuple[str, str], _Read] = {}
        self._capacity = min(max(_MAX_BYTES // reader.max_bytes, 1), _MAX_READS)
        self.feeds = [
            Feed(Scope(PODS, feed.scope.namespace, TASK_LABEL), self) for feed in current.feeds
        ]

    async def watch(self) -> None:
        async with asyncio.TaskGroup() as group:
            for feed in self.feeds:
                watch = list_and_watch(self._reader.client, feed, watch_seconds=_WATCH_SECONDS)
                group.create_task(watch)

    async def take(self, namespace: str, job: str) -> LogEnd | None:
        read = self._reads.pop((namespace, job), None)
        return await read.result if read else None

    def put(self, raw: Json) -> None:
        metadata, job = raw["metadata"], job_of(raw)
        ended = raw["status"].get("phase") in ("Succeeded", "Failed")
        if not job or not (ended or "deletionTimestamp" in metadata):
            return
        key, failed = (metadata["namespace"], job), has_failed(raw)
        # Of a Job's pods the first to end is read, and then the first to fail.
        earlier = self._reads.get(key)
        if earlier and (earlier.pod == metadata["uid"] or earlier.failed or not failed):
            return
        task = self._task_of(metadata["namespace"], metadata["labels"][TASK_LABEL])
        if not task or not _is_running(source := task.json(), job):
            return

        self._discard(key)
        if len(self._reads) == self._capacity:  # Another replica has stored the oldest by now.
            self._discard(next(iter(self._reads)))
        reading = self._read(raw, source["spec"].get("mainContainer"), follow=not ended)
        self._reads[key] = _Read(metadata["uid"], failed, asyncio.create_task(reading))

    def remove(self, raw: Json) -> None:
        """Nothing is kept of a pod but its log, which must outlive it."""

    def prune(self, namespace: str | None, listed: set[str], version: int) -> None:
        """As for `remove`."""

    def _task_of(self, namespace: str, label: str) -> CurrentTask | None:
        """A long name is shortened in the label."""
        same_namespace = (t for t in self._current.entries.values() if t.namespace == namespace)
        shortened = (task for task in same_namespace if task_label(task.name) == label)
        found = self._current.get(namespace, label)
        return found or (next(shortened, None) if len(label) > _SHORTEST_SHORTENED else None)

    def _discard(self, key: tuple[str, str]) -> None:
        if read := self._reads.pop(key, None):
            read.result.cancel()

    async def _read(self, pod: Json, main: str | None, *, follow: bool) -> LogEnd | None:
        try:
            return await self._reader.of_pod(pod, main, follow=follow)
        except KubeError as error:  # It is tried again once the attempt has ended.
            log.debug("Cannot read the log of pod %s early: %s", pod["metadata"]["name"], error)
            return None


def _is_running(task: Json, job: str) -> bool:
    attempts = (a for run in task["status"].get("active", ()) for a in run.get("attempts", ()))
    return any(attempt["job"] == job and "endTime" not in attempt for attempt in attempts)
