"""The web server here, with tasks and runs put straight into its memory and database."""

import asyncio
import re
import threading
import time
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta
from html import unescape

import requests
from prometheus_client import CollectorRegistry
from sqlalchemy import update

from devtools.cluster.ports import free_port
from devtools.cluster.waiting import wait_for
from ontick.api.scalars import format_instant
from ontick.console.current import CurrentTasks
from ontick.console.probes import probe_routes
from ontick.console.recorder.history import HistoryWriter
from ontick.console.settings import Settings
from ontick.console.storage.database import Database
from ontick.console.storage.tables import attempts
from ontick.console.web.backend import Backend
from ontick.console.web.server import serve
from ontick.kube.client import Client
from ontick.kube.login import Login

NOW = datetime(2027, 3, 9, 8, 42, 17, tzinfo=UTC)


def ago(**amount):
    return NOW - timedelta(**amount)


def task(namespace, name, *, uid=None, created=None, labels=None, about=None, status=None, **spec):
    metadata = {
        "namespace": namespace,
        "name": name,
        "uid": uid or f"{namespace}-{name}",
        "labels": labels or {},
        "annotations": about or {},
        "generation": 1,
        "resourceVersion": str(time.monotonic_ns()),
        "creationTimestamp": format_instant(created or ago(days=90)),
    }
    status = {"observedGeneration": 1, "phase": "Idle", **(status or {})}
    return {"metadata": metadata, "spec": {"image": "job", **spec}, "status": status}


def run(number, start, *ends, seconds=60, late=0, **fields):
    """A run with an attempt for each of `ends`: (exit code, message), or None while it runs."""
    body = {"id": number, "scheduledTime": format_instant(start), "attempts": []}
    start += timedelta(seconds=late)
    body |= {"startTime": format_instant(start), "state": "Running"}
    for index, end in enumerate(ends or [(0, None)], start=1):
        attempt = {"number": index, "job": f"job-{number}-{index}"}
        body["attempts"].append(attempt)
        attempt["startTime"] = format_instant(start)
        if end is None:
            return body | fields
        ended = start + timedelta(seconds=seconds)
        start = ended + timedelta(seconds=20 * index)
        attempt |= {"endTime": format_instant(ended), "exitCode": end[0]}
        attempt["reason"] = {0: "Completed", 137: "OOMKilled"}.get(end[0], "Error")
        attempt |= {"message": end[1]} if end[1] else {}
    result = (
        {"state": "Failed", "reason": "AttemptsExhausted"} if end[0] else {"state": "Succeeded"}
    )
    return body | result | {"endTime": format_instant(ended)} | fields


def problem(kind, message, since, **fields):
    return {
        "type": kind,
        "reason": "Some",
        "message": message,
        "since": format_instant(since),
    } | fields


def words(response):
    """The text of a page, as a reader sees it."""
    return " ".join(unescape(re.sub("<[^>]*>", " ", response.text)).split())


class Site:
    """It serves from a thread of its own, at a time that stands still."""

    def __init__(self, database_url, *, kubeconfig=None, now=NOW, port=None, **settings):
        """Reviews and live logs need `kubeconfig`."""
        self.now, self.lag = now, timedelta(0)
        self._kubeconfig, self._settings = kubeconfig, settings
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.tasks = CurrentTasks()
        self.tasks.feeds[0].loaded.set()
        self.last_heard(timedelta(days=-1))
        self._database_url = database_url
        self._loop, self._stack = asyncio.new_event_loop(), AsyncExitStack()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self.call(self._start())
        return self

    def __exit__(self, *_):
        self.call(self._stack.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        self.database = await self._stack.enter_async_context(
            await Database.open(self._database_url)
        )
        client, registry = None, CollectorRegistry()
        if self._kubeconfig:
            login = await Login.load(str(self._kubeconfig), None)
            client = await self._stack.enter_async_context(Client(login, timeout=30))
        self.backend = Backend(
            Settings(listen=("127.0.0.1", self.port), **self._settings),
            client,
            self.database,
            self.tasks,
            now=lambda: self.now,
            recording_lag=lambda: self.lag,
            notify_troubles=list,
        )
        self.backend.requests.enabled = self.backend.settings.actions
        probes = probe_routes(lambda: True, registry)
        await self._stack.enter_async_context(serve(self.backend, probes, registry))
        self._stack.callback(asyncio.create_task(self.backend.keep_current()).cancel)

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def last_heard(self, silence):
        self.tasks.feeds[0].last_progress = time.monotonic() - silence.total_seconds()

    def put(self, *tasks):
        async def put():
            for each in tasks:
                self.tasks.put(each)
            self.backend.fleet.refresh()

        self.call(put())

    def record(self, of_task, runs):
        metadata = of_task["metadata"]

        def write(connection):
            history = HistoryWriter(
                connection=connection,
                **{field: metadata[field] for field in ("namespace", "name", "uid")},
                now=self.now,
                keeps_logs=True,
                due_after=timedelta(0),
            )
            for each in runs:
                history.write_run(each)

        self.write(write)

    def write(self, work):
        return self.call(self.database.write(work))

    def store_log(self, text, container="task", log_state="Stored"):
        """For every attempt so far."""
        stored = update(attempts).values(log=text, log_state=log_state, container=container)
        self.write(lambda connection: connection.execute(stored))

    def get(self, path, *, method="GET", **options):
        with requests.Session() as session:
            session.trust_env = False
            return session.request(method, self.url + path, timeout=30, **options)

    def wait_for_text(self, path, text, **options):
        wait_for(lambda: text in words(self.get(path, **options)), f"{text!r} on {path}")
