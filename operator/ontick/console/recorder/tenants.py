"""Recording the UID of each task's namespace, since a later tenant may get the same name."""

import logging
from datetime import datetime
from functools import partial
from http import HTTPStatus

from sqlalchemy import Connection, select, update

from ontick.console.background import Background
from ontick.console.storage.tables import tasks
from ontick.kube.client import Client
from ontick.kube.errors import ApiError, KubeError
from ontick.kube.resources import Resource

log = logging.getLogger(__name__)

_NAMESPACES = Resource("", "namespaces")
_SECONDS, _SECONDS_WITHOUT_RIGHT = 5, 600
_UNKNOWN = (tasks.c.namespace_uid.is_(None), tasks.c.gone.is_(None))


async def record_tenants(background: Background, client: Client) -> None:
    await background.repeat("record namespaces", partial(record_namespaces, background, client))


async def record_namespaces(background: Background, client: Client) -> float:
    """Until a task has the UID, the time of its creation alone says whose it is."""
    query = select(tasks.c.namespace).where(*_UNKNOWN).distinct()
    pause = _SECONDS
    for namespace in await background.database.read(lambda c: c.scalars(query).all()):
        try:
            found = (await client.get(_NAMESPACES.path(None, namespace)))["metadata"]
        except KubeError as error:
            log.debug("Cannot read the namespace %s: %s", namespace, error)
            if isinstance(error, ApiError) and error.code == HTTPStatus.FORBIDDEN:
                pause = _SECONDS_WITHOUT_RIGHT
            continue
        created = datetime.fromisoformat(found["creationTimestamp"])
        await background.database.write(partial(_assign, namespace, found["uid"], created))
    return pause


def _assign(namespace: str, uid: str, created: datetime, connection: Connection) -> None:
    """A task that is older than the namespace was in an earlier one."""
    own = update(tasks).where(*_UNKNOWN, tasks.c.namespace == namespace, tasks.c.created >= created)
    connection.execute(own.values(namespace_uid=uid))
