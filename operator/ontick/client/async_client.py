"""The client, for asyncio."""

import asyncio
import builtins
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from datetime import datetime, timedelta
from typing import Any, Self

from ontick.api.reasons import RunState
from ontick.api.scalars import format_instant
from ontick.api.status import Run
from ontick.api.task import ScheduledTask
from ontick.client.cancelling import cancel_run, cancel_task
from ontick.client.connection import Connection, read_task
from ontick.client.errors import InvalidError, NameTakenError, NoRunError
from ontick.client.requests import ask, with_values
from ontick.client.runs import find_run, follow_run, is_one_off, wait_for_run
from ontick.client.submitting import When, checked_spec, literal, submit
from ontick.core.workload.parameters import accept_values
from ontick.kube.resources import TASKS


class AsyncClient:
    """Works on the tasks of one namespace. It connects at the first call. Errors are KubeErrors."""

    def __init__(
        self,
        namespace: str | None = None,
        *,
        kubeconfig: str | None = None,
        context: str | None = None,
        patience: timedelta = timedelta(seconds=30),
    ) -> None:
        """By default it uses kubectl's kubeconfig, or else the pod's account, and its namespace.

        `patience` is how long to retry a request that fails, and to wait for the operator's answer.
        """
        self._namespace, self._kubeconfig, self._context = namespace, kubeconfig, context
        self._patience = patience
        self._connection: Connection | None = None
        self._connecting, self._open = asyncio.Lock(), AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._connection = None
        await self._open.aclose()

    async def submit(
        self,
        /,
        name: str,
        *,
        image: str | None = None,
        command: Sequence[str] | None = None,
        args: Sequence[str] | None = None,
        env: Mapping[str, str] | Sequence[Mapping[str, Any]] | None = None,
        at: datetime | None = None,
        after: timedelta | None = None,
        ttl: timedelta | None = timedelta(days=1),
        labels: Mapping[str, str] | None = None,
        annotations: Mapping[str, str] | None = None,
        **fields: Any,
    ) -> ScheduledTask:
        """Create a task that runs once: `at` a time, `after` a delay, or else now.

        While the task exists, the same call again changes nothing and returns it. Other work under
        its name raises NameTakenError. The task is deleted `ttl` after it has finished.

        `command`, `args` and the values of a mapping in `env` reach the container as they are.
        `fields` are any other fields of the spec, such as `retry={"max_attempts": 5}`.
        """
        if isinstance(env, Mapping):
            env = [{"name": key, "value": literal(env[key])} for key in sorted(env)]
        container = {"image": image, "command": literal(command), "args": literal(args), "env": env}
        spec, when = checked_spec(container | fields), When(at, after)
        metadata = {
            "name": name,
            "labels": dict(labels or {}),
            "annotations": dict(annotations or {}),
        }
        return await submit(await self._connect(), metadata, spec, when, ttl)

    async def run(
        self,
        name: str,
        parameters: Mapping[str, str] | None = None,
        *,
        at: datetime | None = None,
        after: timedelta | None = None,
        key: str | None = None,
        reason: str | None = None,
    ) -> Run:
        """Ask for a run of a task that exists: `at` a time, `after` a delay, or else now.

        It returns once the operator has accepted that. For as long as the task lists the run,
        another call with the same `key` returns it, and asks for nothing.
        """
        when, given, connection = When(at, after), parameters or {}, await self._connect()
        if wrong := [key for key, value in given.items() if not isinstance(value, str)]:
            raise InvalidError(f"parameters: the value of {wrong[0]} must be a str")
        task = await connection.task(name)
        spec, time = read_task(task).spec, when.time(connection.clock.now())
        verb = f"run-at {format_instant(time)}" if at or after else "run"
        request = with_values(verb, spec, [f"{key}={value}" for key, value in given.items()])
        accepted = await ask(connection, task, request, self._patience, reason, key=key)
        run_id = accepted.answer.run or 0
        run = find_run(accepted.status, run_id) or await follow_run(
            connection, accepted.asked, run_id
        )
        if key and (
            (run.parameters or {}) != accept_values(spec, given)
            or (at and run.scheduled_time != time)
        ):
            raise NameTakenError(f"run {run.id} has that key, with other parameters or another at")
        return run

    async def get(self, name: str) -> ScheduledTask:
        """Raises NotFoundError if there is no such task."""
        return read_task(await (await self._connect()).task(name))

    async def list(self, selector: str | None = None) -> builtins.list[ScheduledTask]:
        """The tasks of the namespace, or those with some labels, such as `app=mail`."""
        connection = await self._connect()
        found = await connection.items(TASKS, connection.namespace, selector)
        return [read_task(raw) for raw in found]

    async def cancel(self, name: str, run: int | None = None, *, reason: str | None = None) -> bool:
        """Cancel a one-off task, or one run of any task.

        True means that it came before the start, so the work never runs. False means that the work
        may have run, in whole or in part. Whatever still runs is stopped.
        """
        connection = await self._connect()
        raw = await connection.task(name)
        if run is None and is_one_off(task := read_task(raw)):
            return await cancel_task(connection, raw)
        run = _only_active_run(task) if run is None else run
        return await cancel_run(connection, raw, run, self._patience, reason)

    async def wait(
        self,
        name: str,
        run: int | None = None,
        *,
        timeout: timedelta | float | None = None,  # noqa: ASYNC109 (Client has no other way)
    ) -> Run:
        """Wait until a run has succeeded, failed or been cancelled, and return it.

        By default that is the run of a one-off task, or else the task's newest run. Raises
        NoRunError or StalledError if none is to come, and TimeoutError after `timeout` seconds.
        """
        seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
        async with asyncio.timeout(seconds):
            connection = await self._connect()
            return await wait_for_run(connection, await connection.task(name), run)

    async def _connect(self) -> Connection:
        # They take half a second to import, which the command line's help should not pay.
        from ontick.kube.client import Client
        from ontick.kube.clock import ServerClock
        from ontick.kube.login import Login

        async with self._connecting:
            if not self._connection:
                login, clock = await Login.load(self._kubeconfig, self._context), ServerClock()
                client = Client(login, retries=0, observe=clock.observe)
                self._connection = Connection(
                    client=await self._open.enter_async_context(client),
                    clock=clock,
                    namespace=self._namespace or login.namespace,
                    agent="client",
                    retry_seconds=self._patience.total_seconds(),
                )
            return self._connection


def _only_active_run(task: ScheduledTask) -> int:
    name = task.metadata.name
    active = [run.id for run in task.status.active if run.state != RunState.STAGED]
    if not active:
        raise NoRunError(f"task {name} has no active run")
    if len(active) > 1:
        raise InvalidError(f"run: task {name} has {len(active)} active runs; give the id of one")
    return active[0]
