"""The console process, from its settings to a clean exit."""

import asyncio
import logging
import math
import signal
from contextlib import AsyncExitStack, suppress

from ontick import __version__
from ontick.api.names import digest
from ontick.console.background import Background
from ontick.console.current import CurrentTasks
from ontick.console.metrics import Metrics
from ontick.console.notify.notifier import Notifier
from ontick.console.notify.routes import RoutesFile
from ontick.console.pod_logs.collector import LogCollector
from ontick.console.pod_logs.early import EarlyLogs
from ontick.console.pod_logs.reading import LogReader
from ontick.console.probes import probe_routes
from ontick.console.recorder.recorder import Recorder
from ontick.console.recorder.retention import enforce_retention
from ontick.console.recorder.tenants import record_tenants
from ontick.console.rights import needed_rights, require_admission_policy
from ontick.console.settings import Settings
from ontick.console.storage.database import Database, DatabaseError, default_url
from ontick.console.web.backend import Backend
from ontick.console.web.server import serve
from ontick.kube.client import Client
from ontick.kube.clock import ServerClock
from ontick.kube.login import Login
from ontick.kube.preflight import check_cluster

log = logging.getLogger(__name__)

_LAST_FLUSH_SECONDS = 5


async def run_console(settings: Settings) -> None:
    """Run until SIGTERM or SIGINT. Raises ConsoleError or KubeError if it cannot start."""
    running = asyncio.create_task(_run(settings))
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    with suppress(asyncio.CancelledError):
        await running


async def _run(settings: Settings) -> None:
    routes = RoutesFile(settings.notify) if settings.notify else None
    async with AsyncExitStack() as stack:
        # A wrong URL is reported first. The default file is named after the cluster, so it waits.
        database, limit = None, settings.max_database_bytes
        if settings.database:
            database = await stack.enter_async_context(
                await Database.open(settings.database, limit)
            )
        clock, login = ServerClock(), await Login.load(settings.kubeconfig, settings.context)
        client = await stack.enter_async_context(Client(login, timeout=30, observe=clock.observe))
        if database is None:
            url = default_url(client.server)
            database = await stack.enter_async_context(await Database.open(url, limit))
        await Process(settings, routes, client, Background(database, clock.now, Metrics())).run()


def _cluster_name(client: Client) -> str:
    """Pods in many clusters see the same address, but not the same certificate authority."""
    authorities = sorted(client.login.latest.tls.get_ca_certs(binary_form=True))
    return digest(client.server + b"".join(authorities).hex(), 12)


class Process:
    def __init__(
        self, settings: Settings, routes: RoutesFile | None, client: Client, background: Background
    ) -> None:
        self._settings = settings
        self._client, self._background = client, background
        self._current = CurrentTasks(settings.scopes, settings.selector)
        self._notifier = Notifier(background, routes, settings.base_url, _cluster_name(client))
        self._recorder = Recorder(background, self._current, settings, self._notifier.routes)
        self._backend = Backend(
            settings,
            client,
            background.database,
            self._current,
            now=background.now,
            recording_lag=lambda: self._recorder.lag,
            notify_troubles=self._notifier.troubles,
        )

        metrics = background.metrics
        metrics.watch_silence.set_function(lambda: self._current.silence.total_seconds())
        metrics.recording_lag.set_function(lambda: self._recorder.lag.total_seconds())
        space, unknown = background.space, (math.nan, math.nan)
        metrics.database_bytes.set_function(lambda: (space.usage or unknown)[0])
        metrics.database_limit.set_function(lambda: (space.usage or unknown)[1])

    async def run(self) -> None:
        settings, database = self._settings, self._background.database
        registry = self._background.metrics.registry
        probes = probe_routes(lambda: self._recorder.ready, registry)
        async with serve(self._backend, probes, registry):
            await check_cluster(
                self._client,
                needed_rights(settings),
                namespace=settings.scopes[0],
                selector=settings.selector,
            )
            await require_admission_policy(self._client, settings)
            self._backend.requests.enabled = settings.actions
            await self._recorder.prepare()
            log.info("ontick %s keeps its history in %s", __version__, database.name)
            log.info("The console is at %s/", settings.base_url)
            try:
                await self._work()
            finally:
                log.info("Stopping")
                with suppress(DatabaseError, TimeoutError):
                    await asyncio.wait_for(self._recorder.flush(), _LAST_FLUSH_SECONDS)

    async def _work(self) -> None:
        settings, background = self._settings, self._background
        async with asyncio.TaskGroup() as group:
            group.create_task(self._current.watch(self._client))
            group.create_task(self._recorder.run())
            group.create_task(self._recorder.cron_jobs.watch(self._client))
            group.create_task(self._backend.keep_current())
            group.create_task(enforce_retention(background, settings.retention))
            group.create_task(background.repeat("check the space", background.space.check))
            group.create_task(record_tenants(background, self._client))
            group.create_task(self._notifier.run())
            if settings.log_bytes:
                reader = LogReader(self._client, settings.log_bytes)
                self._backend.pod_logs.beginnings = reader.beginnings
                early = EarlyLogs(reader, self._current)
                group.create_task(early.watch())
                group.create_task(LogCollector(background, reader, early).run())
