"""One command's connection to a cluster."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pydantic import ValidationError

from ontick.api.model import Json, first_fault
from ontick.api.names import API_VERSION
from ontick.api.task import ScheduledTask
from ontick.cli.errors import CommandError
from ontick.cli.terminal.output import remark
from ontick.core.inheritance import as_in_force
from ontick.kube.errors import ApiError, NotFoundError
from ontick.kube.resources import TASKS, Resource

if TYPE_CHECKING:
    from ontick.kube.client import Client
    from ontick.kube.clock import ServerClock

NO_CRD = "this cluster has no ScheduledTasks; install ontick first"
# Flux undoes what any other field manager adds to an object that it applied.
FIELD_MANAGER = "flux-client-side-apply"
_SELF_REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
_REQUESTS_AT_ONCE = 16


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


@dataclass
class Session:
    client: "Client"
    clock: "ServerClock"
    """The API server's, so that a laptop's wrong clock misleads nobody."""
    target: Target
    namespace: str
    _username: str | None = field(default=None, init=False)
    _at_once: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(_REQUESTS_AT_ONCE), init=False
    )

    @property
    def where(self) -> str:
        return "any namespace" if self.target.all_namespaces else f"namespace {self.namespace}"

    async def select(self, resource: Resource) -> list[Json]:
        """The objects that `-n`, `-A` and `-l` name."""
        path = resource.path(None if self.target.all_namespaces else self.namespace)
        try:
            return await self.client.items(path, {"labelSelector": self.target.selector})
        except NotFoundError:
            raise CommandError(NO_CRD) from None

    async def task(self, name: str) -> Json:
        try:
            return await self.client.get(TASKS.path(self.namespace, name))
        except NotFoundError:
            await self._require_crd()
            raise CommandError(f'there is no task "{name}" in namespace {self.namespace}') from None

    async def username(self) -> str:
        """The user as the API server knows them. Empty if it will not say."""
        if self._username is None:
            body = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
            try:
                review = await self.client.create(_SELF_REVIEWS, body)
            except ApiError as error:
                remark(("warning: ", "yellow"), f"your user name is not recorded: {error}")
                review = {}
            self._username = review.get("status", {}).get("userInfo", {}).get("username", "")
        return self._username or ""

    async def _require_crd(self) -> None:
        try:
            await self.client.get(f"/apis/{API_VERSION}")
        except NotFoundError:
            raise CommandError(NO_CRD) from None

    async def reread(self, task: Json) -> Json:
        """That very task as it is now, and never a later one of the same name."""
        metadata = task["metadata"]
        async with self._at_once:
            current = await self.client.get(TASKS.path(metadata["namespace"], metadata["name"]))
        if current["metadata"]["uid"] != metadata["uid"]:
            raise CommandError(f"task {metadata['name']} was deleted")
        return current

    async def patch(self, resource: Resource, obj: Json, changes: Json) -> Json:
        """Merge `changes` into that very object, and never into a later one of the same name."""
        metadata = obj["metadata"]
        body = changes | {"metadata": {"uid": metadata["uid"], **changes.get("metadata", {})}}
        path = resource.path(metadata["namespace"], metadata["name"])
        async with self._at_once:
            return await self.client.patch(path, body, query={"fieldManager": FIELD_MANAGER})


@asynccontextmanager
async def connect(target: Target) -> AsyncIterator[Session]:
    # The client takes half a second to import, which help and offline work should not pay.
    from ontick.kube.client import Client
    from ontick.kube.clock import ServerClock
    from ontick.kube.login import Login

    login = await Login.load(target.kubeconfig, target.context, acting_as=target.acting_as)
    clock = ServerClock()
    async with Client(login, observe=clock.observe) as client:
        yield Session(client, clock, target, target.namespace or login.namespace)


def read_task(raw: Json) -> ScheduledTask:
    try:
        return as_in_force(ScheduledTask.model_validate(raw))
    except ValidationError as error:
        raise CommandError(
            f"cannot read task {raw['metadata']['name']}: {first_fault(error)}; "
            "is the operator newer than this command?"
        ) from None


def read_tasks(raws: list[Json]) -> list[ScheduledTask]:
    """One task that cannot be read does not hide the others."""
    tasks = []
    for raw in raws:
        try:
            tasks.append(read_task(raw))
        except CommandError as error:
            remark(("warning: ", "yellow"), error.message)
    return tasks
