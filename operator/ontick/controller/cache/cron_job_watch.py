"""The watch of CronJobs. The rights for it are optional, and may come and go."""

import asyncio
import logging
from contextlib import suppress
from http import HTTPStatus

from ontick.controller.cache.cron_jobs import CronJobCache
from ontick.kube.backoff import backoff
from ontick.kube.client import Client
from ontick.kube.errors import ApiError, KubeError
from ontick.kube.preflight import Right, missing_rights
from ontick.kube.resources import CRON_JOBS
from ontick.kube.watch import Feed, Scope, list_and_watch

log = logging.getLogger(__name__)

_RIGHTS = (("list", ""), ("watch", ""), ("patch", "status"))
_ASK_AGAIN_SECONDS = 5
_PAUSES_WITHOUT_FOLLOWERS = 60


class CronJobWatch:
    def __init__(self, client: Client, cache: CronJobCache, namespace: str | None) -> None:
        self._client, self._cache, self._namespace = client, cache, namespace
        self._feed = Feed(Scope(CRON_JOBS, namespace), cache)

    async def ready(self) -> None:
        """Returns once the CronJobs are listed, or are known to be forbidden."""
        await self._feed.loaded.wait()

    async def run(self, tasks_loaded: asyncio.Event, *, watch_seconds: int) -> None:
        await tasks_loaded.wait()  # They say which CronJobs to keep whole.
        while True:
            await self._wait_for_rights()
            with suppress(ApiError):
                await list_and_watch(
                    self._client,
                    self._feed,
                    watch_seconds=watch_seconds,
                    give_up_on=[HTTPStatus.FORBIDDEN],
                )
            self._forbid()
            await self._pause()

    async def _wait_for_rights(self) -> None:
        if missing := await self._missing_rights():
            log.warning("Tasks cannot follow CronJobs. Missing permissions: %s", missing)
        while missing:
            self._forbid()
            await self._pause()
            missing = await self._missing_rights()

    async def _missing_rights(self) -> str:
        rights = [Right(verb, CRON_JOBS, sub, self._namespace) for verb, sub in _RIGHTS]
        failures = 0
        while True:
            try:
                return await missing_rights(self._client, rights)
            except KubeError as error:
                failures += 1
                log.warning("Cannot check the rights to CronJobs yet: %s", error)
                await asyncio.sleep(backoff(failures, error))

    def _forbid(self) -> None:
        self._cache.forbid(self._namespace)
        self._feed.loaded.set()

    async def _pause(self) -> None:
        """Asking often is worth it only while a task waits for the rights."""
        for _ in range(_PAUSES_WITHOUT_FOLLOWERS):
            await asyncio.sleep(_ASK_AGAIN_SECONDS)
            if self._cache.has_followers_in(self._namespace):
                return
