"""One request, from a viewer whose identity has been checked."""

from dataclasses import dataclass
from http import HTTPStatus

from aiohttp import web

from ontick.console.current import CurrentTask
from ontick.console.web.access.reviews import Permission, User
from ontick.console.web.access.visibility import Visible
from ontick.console.web.backend import Backend
from ontick.console.web.errors import RequestError
from ontick.console.web.parameters import Parameters, number, object_name
from ontick.console.web.reading import history
from ontick.console.web.reading.history import StoredRun, TaskName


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
        run_id, uid = given.require("id", number()), given.get("uid", object_name)
        if run := await self.backend.database.read(
            lambda connection: history.find_run(connection, task, run_id, uid)
        ):
            return run
        raise RequestError(
            HTTPStatus.NOT_FOUND,
            f"No run {run_id} of {task.namespace}/{task.name} is recorded. It may be older than "
            "the history, or have ended while the console was not running.",
        )
