"""The task that one follows with `trigger.afterTask`, and the tasks that follow it."""

from http import HTTPStatus

from ontick.api.task import ScheduledTask
from ontick.cli.cluster.session import Session, read_tasks
from ontick.kube.errors import ApiError
from ontick.kube.resources import TASKS

# Who may read one task need not have the right to read others.
_HIDDEN = (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN)


async def upstream_of(session: Session, task: ScheduledTask) -> ScheduledTask | None:
    if not (name := task.spec.trigger and task.spec.trigger.after_task):
        return None
    try:
        raw = await session.client.get(TASKS.path(task.metadata.namespace, name))
    except ApiError as error:
        if error.code not in _HIDDEN:
            raise
        return None
    return next(iter(read_tasks([raw])), None)


async def followers_of(session: Session, task: ScheduledTask) -> list[str]:
    name, path = task.metadata.name, TASKS.path(task.metadata.namespace)
    # Before Kubernetes 1.31 the API server refuses the selector.
    for selector in (f"spec.trigger.afterTask={name}", None):
        try:
            tasks = await session.client.items(path, {"fieldSelector": selector})
        except ApiError as error:
            if error.code not in (*_HIDDEN, HTTPStatus.BAD_REQUEST):
                raise
        else:
            return [
                each["metadata"]["name"]
                for each in tasks
                if (each["spec"].get("trigger") or {}).get("afterTask") == name
            ]
    return []
