"""The watches of Jobs and pods with no task label. They run only while a task follows a CronJob.

No selector matches an owner, so they bring all such objects. The caches drop the unrelated ones.
"""

import asyncio

from ontick.api.names import JOB_NAME_LABEL, TASK_LABEL
from ontick.controller.cache.store import Store
from ontick.controller.first_of import first_of
from ontick.kube.client import Client
from ontick.kube.resources import JOBS, PODS
from ontick.kube.watch import Feed, Scope, list_and_watch

_IDLE_SECONDS = 30
_PAGE_SIZE = 100  # The process keeps the memory that its largest pages took.


def followed_feeds(store: Store, namespace: str | None) -> tuple[Feed, Feed]:
    of_jobs = f"{JOB_NAME_LABEL},!{TASK_LABEL}"
    return (
        Feed(Scope(JOBS, namespace, f"!{TASK_LABEL}", page_size=_PAGE_SIZE), store.followed_jobs),
        Feed(Scope(PODS, namespace, of_jobs, page_size=_PAGE_SIZE), store.followed_pods),
    )


class FollowedWatch:
    def __init__(self, client: Client, store: Store, namespace: str | None) -> None:
        self._client, self._cron_jobs, self._namespace = client, store.cron_jobs, namespace
        self._jobs, self._pods = followed_feeds(store, namespace)
        self._wanted = asyncio.Event()
        store.cron_jobs.on_new_follower.append(self._hear_of_follower)

    async def ready(self) -> None:
        """Pods that the cache lacks are read when they are needed, so only Jobs are waited for."""
        if self._wanted.is_set():
            await first_of(self._jobs.loaded.wait(), self._until_unwanted())

    async def run(self, tasks_loaded: asyncio.Event, *, watch_seconds: int) -> None:
        await tasks_loaded.wait()  # They say which Jobs to keep.
        while True:
            await self._wanted.wait()
            watches = (
                list_and_watch(self._client, feed, watch_seconds=watch_seconds)
                for feed in (self._jobs, self._pods)
            )
            await first_of(*watches, self._until_unwanted())

    def _hear_of_follower(self, namespace: str) -> None:
        if self._namespace in (None, namespace):
            self._wanted.set()

    async def _until_unwanted(self) -> None:
        while self._wanted.is_set():
            await asyncio.sleep(_IDLE_SECONDS)
            if not self._cron_jobs.has_followers_in(self._namespace):
                self._wanted.clear()
