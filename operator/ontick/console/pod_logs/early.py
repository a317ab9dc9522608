"""Reading a log as soon as its pod ends or is being deleted.

A pod can be gone by the time that its task's status shows the end of the attempt: after an
eviction, under `historyLimit: 0`, or with a short `ttlSecondsAfterFinished`.

The node serves only the newest file of a log, and does not say whether there were others. So the
first line is read while the pod runs. If the log later begins differently, it was rotated.
"""

import asyncio
import logging
from contextlib import suppress
from typing import NamedTuple

from ontick.api.model import Json
from ontick.api.names import TASK_LABEL, task_label
from ontick.console.current import CurrentTask, CurrentTasks
from ontick.console.pod_logs.reading import SHORT_LOG_BYTES, LogEnd, LogReader, has_failed, job_of
from ontick.kube.errors import KubeError
from ontick.kube.resources import PODS
from ontick.kube.watch import Feed, Scope, list_and_watch
from ontick.views.log_container import started_container

log = logging.getLogger(__name__)

_WATCH_SECONDS = 60
_MAX_BYTES = 32 << 20
_MAX_READS = 5000
_FIRST_LOOK_SECONDS, _SLOWEST_LOOK_SECONDS = 1, 60
_POD_NAMES = ("namespace", "name", "uid")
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
        self._sizes: dict[tuple[str, str], int] = {}
        """Of the reads that have finished, oldest first."""
        self._looks: dict[str, tuple[str, asyncio.Task[None]]] = {}
        """By UID, for each pod that has run: its namespace, and the wait for its first line."""
        self.feeds = [
            Feed(Scope(PODS, feed.scope.namespace, TASK_LABEL), self) for feed in current.feeds
        ]

    async def watch(self) -> None:
        async with asyncio.TaskGroup() as group:
            for feed in self.feeds:
                watch = list_and_watch(self._reader.client, feed, watch_seconds=_WATCH_SECONDS)
                group.create_task(watch)

    async def get(self, namespace: str, job: str) -> LogEnd | None:
        """It stays here until `discard`, in case the database does not take it."""
        if not (read := self._reads.get((namespace, job))):
            return None
        await asyncio.wait([read.result])
        return None if read.result.cancelled() else read.result.result()

    def discard(self, namespace: str, job: str) -> None:
        self._sizes.pop((namespace, job), None)
        if read := self._reads.pop((namespace, job), None):
            read.result.cancel()

    def put(self, raw: Json) -> None:
        metadata, job = raw["metadata"], job_of(raw)
        ended = raw["status"].get("phase") in ("Succeeded", "Failed")
        if not job:
            return
        if not (ended or "deletionTimestamp" in metadata):
            self._look_for_first_line(raw)
            return
        if look := self._looks.get(metadata["uid"]):
            look[1].cancel()
        key, failed = (metadata["namespace"], job), has_failed(raw)
        # Of a Job's pods the first to end is read, and then the first to fail.
        earlier = self._reads.get(key)
        if earlier and (earlier.pod == metadata["uid"] or earlier.failed or not failed):
            return
        task = self._task_of(metadata["namespace"], metadata["labels"][TASK_LABEL])
        if not task or not _is_running(source := task.json(), job):
            return

        self.discard(*key)
        if len(self._reads) == _MAX_READS:  # Another replica has stored the oldest by now.
            self.discard(*next(iter(self._reads)))
        reading = self._read(key, raw, source["spec"].get("mainContainer"), follow=not ended)
        self._reads[key] = _Read(metadata["uid"], failed, asyncio.create_task(reading))

    def remove(self, raw: Json) -> None:
        """The log must outlive its pod, so it stays."""
        self._forget(raw["metadata"]["uid"])

    def prune(self, namespace: str | None, listed: set[str], version: int) -> None:
        for uid, (its_namespace, _) in list(self._looks.items()):
            if namespace in (None, its_namespace) and uid not in listed:
                self._forget(uid)

    def _forget(self, uid: str) -> None:
        self._reader.beginnings.pop(uid, None)
        if look := self._looks.pop(uid, None):
            look[1].cancel()

    def _look_for_first_line(self, pod: Json) -> None:
        uid, namespace = pod["metadata"]["uid"], pod["metadata"]["namespace"]
        if pod["status"].get("phase") != "Running" or uid in self._looks:
            return
        task = self._task_of(namespace, pod["metadata"]["labels"][TASK_LABEL])
        if task and (container := started_container(pod, task.json()["spec"].get("mainContainer"))):
            names = {"metadata": {field: pod["metadata"][field] for field in _POD_NAMES}}
            self._looks[uid] = namespace, asyncio.create_task(self._first_line(names, container))

    async def _first_line(self, pod: Json, container: str) -> None:
        pause, beginning = _FIRST_LOOK_SECONDS, None
        while not beginning:
            await asyncio.sleep(pause)
            pause = min(2 * pause, _SLOWEST_LOOK_SECONDS)
            with suppress(KubeError):
                beginning = await self._reader.beginning(pod, container)
        self._reader.beginnings[pod["metadata"]["uid"]] = container, beginning
        log.debug("Noted the first line of pod %s", pod["metadata"]["name"])

    def _task_of(self, namespace: str, label: str) -> CurrentTask | None:
        """A long name is shortened in the label."""
        same_namespace = (t for t in self._current.entries.values() if t.namespace == namespace)
        shortened = (task for task in same_namespace if task_label(task.name) == label)
        found = self._current.get(namespace, label)
        return found or (next(shortened, None) if len(label) > _SHORTEST_SHORTENED else None)

    async def _read(
        self, key: tuple[str, str], pod: Json, main: str | None, *, follow: bool
    ) -> LogEnd | None:
        try:
            with self._reader.memory() as memory:
                found = await self._reader.of_pod(pod, main, memory, follow=follow)
        except KubeError as error:  # It is tried again once the attempt has ended.
            log.debug("Cannot read the log of pod %s early: %s", pod["metadata"]["name"], error)
            return None
        self._sizes[key] = len(found.compressed) if found else 0
        while sum(self._sizes.values()) > _MAX_BYTES:  # A long log never pushes out a short one.
            self.discard(*max(self._sizes, key=lambda each: self._sizes[each] > SHORT_LOG_BYTES))
        return found


def _is_running(task: Json, job: str) -> bool:
    attempts = (a for run in task["status"].get("active", ()) for a in run.get("attempts", ()))
    return any(attempt["job"] == job and "endTime" not in attempt for attempt in attempts)
