"""Reading a log as soon as its pod ends or is being deleted.

A pod can be gone by the time that its task's status shows the end of the attempt: after an
eviction, under `historyLimit: 0`, or with a short `ttlSecondsAfterFinished`.

The node serves only the newest file of a log, and does not say whether there were others. So the
first line is read while the pod runs. If the log later begins differently, it was rotated.
"""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from ontick.api.model import Json
from ontick.api.names import JOB_NAME_LABEL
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


class _Read(NamedTuple):
    pod: str
    failed: bool
    result: asyncio.Task[LogEnd | None]


class EarlyLogs:
    """Watches the pods of Jobs. For those of tasks, it holds the logs until they are asked for."""

    def __init__(self, reader: LogReader, current: CurrentTasks) -> None:
        self._reader, self._current = reader, current
        self._reads: dict[tuple[str, str], _Read] = {}
        self._sizes: dict[tuple[str, str], int] = {}
        """Of the reads that have finished, oldest first."""
        self._looks: dict[str, tuple[str, asyncio.Task[None]]] = {}
        """By UID, for each pod that has run: its namespace, and the wait for its first line."""
        self.feeds = [
            Feed(Scope(PODS, feed.scope.namespace, JOB_NAME_LABEL), self) for feed in current.feeds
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
        if not (task := self._task_of(raw)):
            return

        self.discard(*key)
        if len(self._reads) == _MAX_READS:  # Another replica has stored the oldest by now.
            self.discard(*next(iter(self._reads)))
        reading = self._read(key, raw, task.json()["spec"].get("mainContainer"), follow=not ended)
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
        task = self._task_of(pod)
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

    def _task_of(self, pod: Json) -> CurrentTask | None:
        """The task whose attempt has not ended, or that may be about to record this Job."""
        namespace, job = pod["metadata"]["namespace"], job_of(pod) or ""
        if task := self._current.running(namespace, job):
            return task
        created = datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
        task = self._current.following(namespace, job.rpartition("-")[0])
        return task if task and created >= task.last_seen_job else None

    async def _read(
        self, key: tuple[str, str], pod: Json, main: str | None, *, follow: bool
    ) -> LogEnd | None:
        try:
            with self._reader.memory() as memory:
                found = await self._reader.of_pod(pod, main, memory, follow=follow)
        except KubeError as error:  # It is tried again once the attempt has ended.
            log.debug("Cannot read the log of pod %s early: %s", pod["metadata"]["name"], error)
            return None
        log.debug("Read the log of pod %s early", pod["metadata"]["name"])
        self._sizes[key] = len(found.compressed) if found else 0
        while sum(self._sizes.values()) > _MAX_BYTES:  # A long log never pushes out a short one.
            self.discard(*max(self._sizes, key=lambda each: self._sizes[each] > SHORT_LOG_BYTES))
        return found
