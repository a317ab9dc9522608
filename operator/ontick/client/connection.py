"""Reading and writing tasks as one user."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from http import HTTPStatus
from typing import TYPE_CHECKING, TypeVar

from pydantic import ValidationError

from ontick.api.model import Json, first_fault
from ontick.api.names import API_VERSION
from ontick.api.task import ScheduledTask
from ontick.client.errors import UnreadableError, deleted
from ontick.core.inheritance import as_in_force
from ontick.kube.backoff import backoff
from ontick.kube.errors import ApiError, KubeError, NotFoundError, UnreachableError
from ontick.kube.resources import TASKS, Resource

if TYPE_CHECKING:  # They are slow to import, and the command line's help does not need them.
    from ontick.kube.client import Client
    from ontick.kube.clock import ServerClock

T = TypeVar("T")

NO_CRD = "this cluster has no ScheduledTasks; install ontick first"
# Flux undoes what any other field manager adds to an object that it applied.
FIELD_MANAGER = "flux-client-side-apply"
_SELF_REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
_REQUESTS_AT_ONCE = 16


@dataclass(kw_only=True)
class Connection:
    client: "Client"
    clock: "ServerClock"
    """The API server's, so that a wrong local clock misleads nobody."""
    namespace: str
    agent: str
    """The first word of the token of each request, such as cli."""
    requester: str | None = None
    """Whom the requests name. By default the API server is asked who we are."""
    retry_seconds: float = 0
    """How long to go on trying after a failure that may pass."""
    warn: Callable[[str], None] = logging.getLogger("ontick.client").warning
    _has_crd: bool = field(default=False, init=False)
    _at_once: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(_REQUESTS_AT_ONCE), init=False
    )

    async def send(self, request: Callable[[], Awaitable[T]]) -> T:
        """`request` must be safe to repeat, because a reply can be lost after it took effect."""
        failures, deadline = 0, None
        while True:
            try:
                async with self._at_once:
                    deadline = deadline or time.monotonic() + self.retry_seconds
                    return await request()
            except KubeError as error:
                failures += 1
                left = (deadline or 0) - time.monotonic()
                if left <= 0 or not may_pass(error):
                    raise
                await asyncio.sleep(min(backoff(failures, error), left))

    async def items(
        self, resource: Resource, namespace: str | None, selector: str | None
    ) -> list[Json]:
        path = resource.path(namespace)
        try:
            return await self.send(lambda: self.client.items(path, {"labelSelector": selector}))
        except NotFoundError:
            raise KubeError(NO_CRD) from None

    async def task(self, name: str) -> Json:
        if name.strip("."):  # Any other name would be read as the path of a list.
            try:
                return await self.send(lambda: self.client.get(TASKS.path(self.namespace, name)))
            except NotFoundError:
                await self.require_crd()
        raise NotFoundError(404, f'there is no task "{name}" in namespace {self.namespace}')

    async def username(self) -> str:
        """The user as the API server knows them. Empty if it will not say."""
        if self.requester is None:
            body = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
            try:
                review = await self.send(lambda: self.client.create(_SELF_REVIEWS, body))
            except ApiError as error:
                self.warn(f"your user name is not recorded: {error}")
                review = {}
            self.requester = review.get("status", {}).get("userInfo", {}).get("username", "")
        return self.requester or ""

    async def now(self) -> datetime:
        """The API server's time, also before the first request."""
        if not self._has_crd:
            await self.require_crd()
        return self.clock.now()

    async def require_crd(self) -> None:
        try:
            await self.send(lambda: self.client.get(f"/apis/{API_VERSION}"))
        except NotFoundError:
            raise KubeError(NO_CRD) from None
        self._has_crd = True

    async def reread(self, task: Json) -> Json:
        """That very task as it is now, and never a later one of the same name."""
        metadata = task["metadata"]
        path = TASKS.path(metadata["namespace"], metadata["name"])
        current = await self.send(lambda: self.client.get(path))
        if current["metadata"]["uid"] != metadata["uid"]:
            raise deleted(metadata["name"])
        return current

    async def patch(self, resource: Resource, obj: Json, changes: Json) -> Json:
        """Merge `changes` into that very object, and never into a later one of the same name."""
        metadata = obj["metadata"]
        body = changes | {"metadata": {"uid": metadata["uid"], **changes.get("metadata", {})}}
        path, query = (
            resource.path(metadata["namespace"], metadata["name"]),
            {"fieldManager": FIELD_MANAGER},
        )
        return await self.send(lambda: self.client.patch(path, body, query=query))


def may_pass(error: KubeError) -> bool:
    if isinstance(error, ApiError):
        return error.code == HTTPStatus.TOO_MANY_REQUESTS or error.code >= 500
    return isinstance(error, UnreachableError)


def read_task(raw: Json) -> ScheduledTask:
    try:
        return as_in_force(ScheduledTask.model_validate(raw))
    except ValidationError as error:
        raise UnreadableError(
            f"cannot read task {raw['metadata']['name']}: {first_fault(error)}; "
            "is the operator newer than this program?"
        ) from None
