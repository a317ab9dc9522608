"""All that the routes read from, which lasts as long as the server."""

import asyncio
from collections.abc import Callable
from datetime import datetime, timedelta

from aiohttp import web
from async_lru import alru_cache

from ontick.console.current import CurrentTasks
from ontick.console.settings import Settings
from ontick.console.storage.database import Database
from ontick.console.storage.space import losses_since
from ontick.console.storage.tables import LossKind
from ontick.console.web.access.identity import identity_for
from ontick.console.web.access.reviews import CACHE_SECONDS, Reviews
from ontick.console.web.access.visibility import Rights
from ontick.console.web.acting import Requests
from ontick.console.web.reading import history
from ontick.console.web.reading.fleet import Fleet
from ontick.console.web.reading.forecast import Forecast
from ontick.console.web.reading.output import LogEnds
from ontick.console.web.reading.pod_logs import PodLogs
from ontick.kube.client import Client


class Backend:
    def __init__(
        self,
        settings: Settings,
        client: Client,
        database: Database,
        tasks: CurrentTasks,
        *,
        now: Callable[[], datetime],
        recording_lag: Callable[[], timedelta],
        notify_troubles: Callable[[], list[str]],
    ) -> None:
        self.settings, self.database, self.tasks, self.now = settings, database, tasks, now
        self.recording_lag, self.notify_troubles = recording_lag, notify_troubles
        self.fleet = Fleet(tasks, now)
        self.forecast = Forecast(tasks, now)
        self.pod_logs, self.log_ends = PodLogs(client), LogEnds(database)
        reviews = Reviews(client)
        self.identity = identity_for(settings, reviews, database)
        self.rights = Rights(reviews, self.fleet.oldest_task)
        self.requests = Requests(client, reviews)
        self._recorded = alru_cache(1, ttl=CACHE_SECONDS)(self._read_namespaces)

    async def keep_current(self) -> None:
        """Prepare what the overview needs, until cancelled."""
        await asyncio.gather(self.fleet.keep_current(), self.forecast.keep_current())

    async def namespaces(self) -> frozenset[str]:
        """Those with tasks, or with runs of tasks that are gone."""
        return self.fleet.namespaces | await self._recorded()

    async def losses(self) -> dict[LossKind, datetime]:
        since = self.now() - self.settings.retention
        return await self.database.read(lambda connection: losses_since(connection, since))

    async def _read_namespaces(self) -> frozenset[str]:
        return await self.database.read(history.namespaces)


BACKEND = web.AppKey("backend", Backend)
