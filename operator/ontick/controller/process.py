"""The operator process, from login to a clean exit."""

import asyncio
import gc
import logging
import math
import secrets
import signal
import socket
import time
from collections.abc import Coroutine, Iterator
from contextlib import AsyncExitStack
from typing import Any

import uvloop
from prometheus_client import generate_latest

from ontick import __version__
from ontick.api.names import TASK_LABEL
from ontick.controller.cache.cron_job_watch import CronJobWatch
from ontick.controller.cache.followed_watch import FollowedWatch
from ontick.controller.cache.policy_watch import PolicyWatch
from ontick.controller.cache.task_watch import TaskWatch
from ontick.controller.controller import Controller
from ontick.controller.first_of import first_of
from ontick.controller.memory import configure_memory
from ontick.controller.settings import Settings
from ontick.controller.telemetry.events import EventRecorder
from ontick.controller.telemetry.logs import SlowWrites, log_loop_error
from ontick.controller.telemetry.metrics import Gauges, Metrics
from ontick.controller.telemetry.probes import Health, serve_probes
from ontick.controller.telemetry.reporter import Reporter
from ontick.core.snapshot import Leader
from ontick.kube.backoff import LONGEST_BACKOFF, backoff
from ontick.kube.client import Client, Exchange
from ontick.kube.clock import ServerClock
from ontick.kube.election import Election, request_timeout
from ontick.kube.errors import KubeError
from ontick.kube.gateway import Gateway
from ontick.kube.lease import LeaseApi
from ontick.kube.login import Login
from ontick.kube.preflight import preflight
from ontick.kube.resources import JOBS, PODS, TASKS, Resource
from ontick.kube.watch import Feed, Scope, Sink, list_and_watch, list_into, silence_limit

log = logging.getLogger(__name__)

_EVENT_FLUSH_SECONDS = 0.2
_WATCHES_TO_LOSE = 3  # So many dead watches in a row mean that the process is at fault.


def run_operator(settings: Settings) -> None:
    """Run until SIGTERM or SIGINT. Raises KubeError or ListenError if it cannot start."""
    configure_memory()
    uvloop.run(_log_in_and_run(settings))


async def _log_in_and_run(settings: Settings) -> None:
    asyncio.get_running_loop().set_exception_handler(log_loop_error)
    await Process(settings, await Login.load(settings.kubeconfig, settings.context)).run()


class Process:
    def __init__(self, settings: Settings, login: Login) -> None:
        self._settings = settings
        self._identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self._lease_namespace = settings.lease_namespace or login.namespace
        self._lease_name = settings.lease_name or settings.scope_name
        self._watch_seconds = int(settings.watch_timeout.total_seconds())
        self._stopping = asyncio.Event()
        self._clock, self._metrics = ServerClock(), Metrics()
        self._slow_writes = SlowWrites()
        self._login = login
        self._clients: list[Client] = []

        seconds = int(settings.lease_duration.total_seconds())
        timeout = request_timeout(seconds)
        self._lease_client = self._client(timeout=timeout, write_timeout=timeout)
        lease = self._lease_namespace, self._lease_name
        self._election = Election(
            LeaseApi(self._lease_client, *lease, watch_seconds=self._watch_seconds),
            identity=self._identity,
            seconds=seconds,
            now=self._clock.now,
            monotonic=time.monotonic,
        )
        self._reader = self._client(timeout=30)
        self._writer = self._client(before_write=self._election.require_leadership)
        workloads = self._client(before_write=self._before_workload_write)
        self._controller = Controller(
            limits=settings.limits,
            clock=self._clock,
            gateway=Gateway(
                self._writer, settings.selector, workloads=workloads, unfenced=self._client()
            ),
        )
        self._event_client = self._client(before_write=self._before_event)
        self._events = EventRecorder(
            self._event_client,
            self._clock,
            instance=self._identity,
            is_launching=self._controller.is_launching,
        )

        store = self._controller.store
        self._task_feeds = {
            namespace: Feed(Scope(TASKS, namespace, settings.selector), store.tasks)
            for namespace in settings.scopes
        }
        sinks: dict[Resource, Sink] = {JOBS: store.jobs, PODS: store.pods}
        self._workload_feeds = [
            Feed(Scope(resource, namespace, TASK_LABEL), sink)
            for namespace in settings.scopes
            for resource, sink in sinks.items()
        ]
        self._policy_watch = PolicyWatch(self._reader, store.policies)
        self._feeds = [*self._task_feeds.values(), *self._workload_feeds, self._policy_watch.feed]
        self._cron_job_watches: list[tuple[str | None, CronJobWatch | FollowedWatch]] = []
        for namespace in settings.scopes:
            self._cron_job_watches += [
                (namespace, CronJobWatch(self._reader, store.cron_jobs, namespace)),
                (namespace, FollowedWatch(self._reader, store, namespace)),
            ]

    async def run(self) -> None:
        self._catch_signals()
        async with AsyncExitStack() as stack:
            for client in self._clients:
                await stack.enter_async_context(client)
            await self._serve(stack)
            await first_of(self._preflight(), self._stopping.wait())
            if not self._stopping.is_set():
                await first_of(self._take_part(), *self._background())

    def _client(self, **options: Any) -> Client:
        """Each has connections of its own, so that the Lease waits behind no other request."""
        self._clients.append(Client(self._login, observe=self._observe, **options))
        return self._clients[-1]

    def _catch_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stopping.set)

    def _observe(self, exchange: Exchange) -> None:
        self._clock.observe(exchange)
        self._metrics.count_request(exchange)
        self._slow_writes.observe(exchange)

    def _before_workload_write(self) -> float:
        """A webhook may hold a Job for longer than a Lease lasts, so this may outlast the term.

        That is safe where a late claim is not: the status already says what is to be done.
        """
        self._election.require_leadership()
        return math.inf

    def _before_event(self) -> float:
        """A leader's last Events follow the handover, so that they do not delay it."""
        return math.inf if self._stopping.is_set() else self._election.require_leadership()

    async def _serve(self, stack: AsyncExitStack) -> None:
        registry, election = self._metrics.registry, self._election
        gauges = Gauges(self._controller, self._clock, self._settings, lambda: election.leading)
        registry.register(gauges)
        health = Health(
            timers=self._controller.timers,
            feeds=self._feeds,
            election=election,
            watch_patience=_WATCHES_TO_LOSE * silence_limit(self._watch_seconds) + LONGEST_BACKOFF,
        )

        def metrics() -> Iterator[bytes]:
            yield generate_latest(registry)
            yield from gauges.of_each_task()

        await stack.enter_async_context(serve_probes(*self._settings.listen, health, metrics))

    async def _preflight(self) -> None:
        await preflight(
            self._lease_client,
            namespaces=self._settings.scopes,
            selector=self._settings.selector,
            lease_namespace=self._lease_namespace,
            lease_name=self._lease_name,
            launcher=self._settings.launcher,
        )

    def _background(self) -> list[Coroutine[Any, Any, None]]:
        seconds = self._watch_seconds
        tasks = TaskWatch(
            self._reader,
            self._controller.store.tasks,
            self._task_feeds,
            watch_seconds=seconds,
            observe=self._observe,
        )
        return [
            tasks.run(self._loaded),
            *(list_and_watch(self._reader, f, watch_seconds=seconds) for f in self._workload_feeds),
            *(
                watch.run(self._task_feeds[namespace].loaded, watch_seconds=seconds)
                for namespace, watch in self._cron_job_watches
            ),
            self._policy_watch.run(watch_seconds=seconds),
            self._controller.timers.run(),
        ]

    async def _loaded(self) -> None:
        for feed in self._feeds:
            await feed.loaded.wait()
        for _, watch in self._cron_job_watches:
            await watch.ready()

    async def _take_part(self) -> None:
        """Stand by and lead in turns until told to stop, then hand over."""
        await first_of(self._terms(), self._stopping.wait())
        log.info("Stopping")
        await self._controller.stand_down()
        await self._election.release()
        await self._controller.finish_pods()
        await self._events.close(_EVENT_FLUSH_SECONDS)

    async def _terms(self) -> None:
        log.info("ontick %s is starting as %s", __version__, self._identity)
        await self._loaded()
        gc.freeze()  # Spares each later collection a walk through all that has been loaded.
        while True:
            log.info("Standing by for the Lease %s/%s", self._lease_namespace, self._lease_name)
            await self._election.acquire()
            await first_of(self._election.hold(), self._lead())
            log.warning("No longer leading: the Lease could not be renewed")
            await self._controller.stand_down()

    async def _lead(self) -> None:
        controller, limits = self._controller, self._settings.limits
        while True:
            if limits.pools or limits.max_running:
                await self._catch_up()
            if controller.restored.is_set():
                log.warning("etcd was restored. Starting over once Jobs and pods are listed again")
                await controller.stand_down()
                for feed in self._workload_feeds:
                    await feed.current.wait()
                controller.restored.clear()
            await self._policy_watch.refresh()
            self._begin_work()
            await controller.restored.wait()

    def _begin_work(self) -> None:
        settings = self._settings
        leader = Leader(
            identity=self._identity,
            since=self._clock.now(),
            pools=settings.limits.pools.keys(),
            prepare_ahead=settings.prepare_ahead,
            launcher=settings.launcher,
            selector=settings.selector,
        )
        self._controller.lead(leader, Reporter(self._events, self._metrics, self._clock).report)
        log.info("Leading, with %d tasks", len(self._controller.store.tasks.entries))

    async def _catch_up(self) -> None:
        """A limit spans tasks, so no guard on one task shows that its count is stale."""
        failures = 0
        while True:
            try:
                for feed in self._task_feeds.values():
                    await list_into(self._reader, Feed(feed.scope, feed.sink))
                return
            except KubeError as error:
                failures += 1
                log.warning("Cannot count the running attempts yet: %s", error)
                await asyncio.sleep(backoff(failures, error))
