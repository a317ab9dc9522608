"""Watching the CronJobs that tasks follow, so that Activity shows their changes."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import NamedTuple

from ontick.api.model import Json
from ontick.console.current import CurrentTask
from ontick.console.outline import Editor, Outline, editors_of, outline_of
from ontick.kube.client import Client
from ontick.kube.errors import ApiError
from ontick.kube.resources import CRON_JOBS
from ontick.kube.watch import Feed, Scope, list_and_watch

log = logging.getLogger(__name__)

_WATCH_SECONDS = 60
_SECONDS_WITHOUT_RIGHT = 600

_Key = tuple[str, str]
"""The namespace and name of a CronJob."""


class CronJob(NamedTuple):
    name: str
    version: int
    outline: Outline
    editors: tuple[Editor, ...]


class FollowedCronJobs:
    def __init__(
        self, scopes: Sequence[str | None], report: Callable[[str, CronJob], None]
    ) -> None:
        """`report` gets the UID of a task, and each version of the spec of its CronJob."""
        self._report = report
        self._feeds = [Feed(Scope(CRON_JOBS, namespace), self) for namespace in scopes]
        self._cron_jobs: dict[_Key, CronJob] = {}
        self._followers: dict[_Key, set[str]] = {}
        self._followed: dict[str, _Key] = {}
        self._needed = asyncio.Event()

    async def watch(self, client: Client) -> None:
        """Until a task follows a CronJob, this asks for nothing."""
        await self._needed.wait()
        await asyncio.gather(*(self._watch(client, feed) for feed in self._feeds))

    async def _watch(self, client: Client, feed: Feed) -> None:
        while True:
            try:
                await list_and_watch(
                    client, feed, watch_seconds=_WATCH_SECONDS, give_up_on=[HTTPStatus.FORBIDDEN]
                )
            except ApiError:
                log.warning("Activity lacks changes of CronJobs: grant list and watch on cronjobs")
                await asyncio.sleep(_SECONDS_WITHOUT_RIGHT)

    def task_changed(self, task: CurrentTask, *, is_first: bool) -> None:
        key = (task.namespace, task.cron_job) if task.cron_job else None
        if key == self._followed.get(task.uid) and not is_first:
            return
        self.task_removed(task.uid)
        if key:
            self._followed[task.uid] = key
            self._followers.setdefault(key, set()).add(task.uid)
            self._needed.set()
            if cron_job := self._cron_jobs.get(key):
                self._report(task.uid, cron_job)

    def task_removed(self, uid: str) -> None:
        if key := self._followed.pop(uid, None):
            self._followers[key].remove(uid)
            if not self._followers[key]:
                del self._followers[key]

    def put(self, raw: Json) -> None:
        metadata = raw["metadata"]
        key, version = (metadata["namespace"], metadata["name"]), int(metadata["resourceVersion"])
        before, same = self._cron_jobs.get(key), (metadata["uid"], metadata["generation"])
        if before and (before.outline.uid, before.outline.generation) == same:
            return
        editors = editors_of(metadata)
        outline = outline_of(metadata, raw["spec"], editors)
        self._cron_jobs[key] = CronJob(metadata["name"], version, outline, editors)
        for uid in self._followers.get(key, ()):
            self._report(uid, self._cron_jobs[key])

    def remove(self, raw: Json) -> None:
        self._cron_jobs.pop((raw["metadata"]["namespace"], raw["metadata"]["name"]), None)

    def prune(self, namespace: str | None, listed: set[str], version: int) -> None:
        for key, cron_job in list(self._cron_jobs.items()):
            if namespace in (None, key[0]) and cron_job.outline.uid not in listed:
                del self._cron_jobs[key]
