"""One command's connection to a cluster."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from ontick.api.model import Json
from ontick.api.task import ScheduledTask
from ontick.cli.terminal.output import remark
from ontick.client.connection import Connection, read_task
from ontick.client.errors import UnreadableError
from ontick.kube.resources import Resource


@dataclass(frozen=True, kw_only=True)
class Target:
    """What kubectl's usual flags say."""

    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None
    all_namespaces: bool = False
    selector: str | None = None
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()
    as_uid: str | None = None

    @property
    def acting_as(self) -> Json:
        fields = {"as": self.as_user, "as-groups": self.as_groups, "as-uid": self.as_uid}
        return {name: value for name, value in fields.items() if value}


@dataclass(kw_only=True)
class Session(Connection):
    target: Target

    @property
    def where(self) -> str:
        return "any namespace" if self.target.all_namespaces else f"namespace {self.namespace}"

    async def select(self, resource: Resource) -> list[Json]:
        """The objects that `-n`, `-A` and `-l` name."""
        namespace = None if self.target.all_namespaces else self.namespace
        return await self.items(resource, namespace, self.target.selector)


@asynccontextmanager
async def connect(target: Target) -> AsyncIterator[Session]:
    # The client takes half a second to import, which help and offline work should not pay.
    from ontick.kube.client import Client
    from ontick.kube.clock import ServerClock
    from ontick.kube.login import Login

    login = await Login.load(target.kubeconfig, target.context, acting_as=target.acting_as)
    clock = ServerClock()
    async with Client(login, observe=clock.observe) as client:
        namespace = target.namespace or login.namespace
        yield Session(
            client=client, clock=clock, namespace=namespace, agent="cli", warn=_warn, target=target
        )


def _warn(text: str) -> None:
    remark(("warning: ", "yellow"), text)


def read_tasks(raws: list[Json]) -> list[ScheduledTask]:
    """One task that cannot be read does not hide the others."""
    tasks = []
    for raw in raws:
        try:
            tasks.append(read_task(raw))
        except UnreadableError as error:
            _warn(str(error))
    return tasks
