"""One request, from a viewer whose identity has been checked."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus

from aiohttp import web

from ontick.console.current import CurrentTask
from ontick.console.web.access.reviews import Permission, User
from ontick.console.web.access.visibility import Visible
from ontick.console.web.backend import Backend
from ontick.console.web.errors import RequestError
from ontick.console.web.parameters import Parameters, object_name, run_name
from ontick.console.web.reading import history
from ontick.console.web.reading.history import StoredRun
from ontick.console.web.reading.output import has_output, last_failure, last_lines, without_output
from ontick.console.web.reading.tenancy import TaskName


@dataclass(frozen=True)
class Visit:
    request: web.Request
    backend: Backend
    user: User | None

    async def visible(self) -> Visible:
        """Everything whose tasks and runs the viewer may see."""
        among = await self.backend.namespaces() if self.user else frozenset()
        return await self.backend.rights.visible(self.user, Permission.TASKS, among)

    async def visible_in(self, namespace: str, right: Permission = Permission.TASKS) -> Visible:
        """Raises RequestError without the right, and in the same words if nothing is there."""
        visible = await self.backend.rights.visible(self.user, right, frozenset([namespace]))
        if visible.since(namespace) is None:
            what = "list scheduledtasks" if right is Permission.TASKS else "get pods/log"
            message = f"You need the right to {what} in the namespace {namespace}."
            raise RequestError(HTTPStatus.FORBIDDEN, message)
        return visible

    async def named_task(self, given: Parameters) -> tuple[TaskName, CurrentTask | None]:
        """The past of the task that the path names, and the task itself if it exists."""
        namespace = given.require("namespace", object_name)
        name = given.require("name", object_name)
        named = TaskName.within(await self.visible_in(namespace), namespace, name)
        task = self.backend.tasks.get(namespace, name)
        return named, task if task and task.created >= named.since else None

    async def named_run(self, given: Parameters, task: TaskName) -> StoredRun:
        wanted = run_name(given)
        if run := await self.backend.database.read(
            lambda connection: history.find_run(connection, task, wanted)
        ):
            return run
        raise RequestError(
            HTTPStatus.NOT_FOUND,
            f"No such run {wanted.run_id} of {task.namespace}/{task.name} is recorded. It may be "
            "older than the history, or have ended while the console was not running.",
        )

    async def with_readable_logs(self, runs: Sequence[StoredRun]) -> set[int]:
        """The rows of those runs whose logs, and all else that they wrote, the viewer may read."""

        async def readable(*namespaces: str) -> Visible:
            return await self.backend.rights.visible(
                self.user, Permission.LOGS, frozenset(namespaces)
            )

        if not runs or (await readable()).namespaces is None:
            return {run.id for run in runs}
        namespaces = list({run.namespace for run in runs})
        found = dict(zip(namespaces, await asyncio.gather(*map(readable, namespaces)), strict=True))
        return {run.id for run in runs if run.is_within(found[run.namespace])}

    async def redacted(self, runs: Sequence[StoredRun]) -> list[StoredRun]:
        """The runs, without the messages that the viewer may not read."""
        quoting = list(filter(has_output, runs))
        hidden = {run.id for run in quoting} - await self.with_readable_logs(quoting)
        return [without_output(run) if run.id in hidden else run for run in runs]

    async def last_words(self, runs: Sequence[StoredRun]) -> dict[int, str]:
        """By row: the end of each run's last failure. That is its message, or else its log."""
        failed = await self.redacted([run for run in runs if last_failure(run.run)])
        failures = [(run, attempt) for run in failed if (attempt := last_failure(run.run))]
        readable = await self.with_readable_logs(failed)
        silent = [(run, each) for run, each in failures if run.id in readable and not each.message]
        messages = {run.id: last_lines(each.message) for run, each in failures if each.message}
        return messages | await self.backend.log_ends.of(silent)
