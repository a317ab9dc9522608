"""Questions to the API server about a viewer."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from http import HTTPStatus
from typing import NamedTuple

from ontick.api import names
from ontick.api.model import Json
from ontick.kube.client import Client
from ontick.kube.errors import ApiError
from ontick.kube.resources import Resource

CACHE_SECONDS = 30
"""How long an answer is used, and so how long a revoked right or token still works."""

_TOKEN_REVIEWS = Resource("authentication.k8s.io", "tokenreviews")
_ACCESS_REVIEWS = Resource("authorization.k8s.io", "subjectaccessreviews")
_NAMESPACES = Resource("", "namespaces")
_AT_ONCE = 16


@dataclass(frozen=True)
class User:
    name: str
    groups: tuple[str, ...] = ()
    uid: str = ""
    extra: tuple[tuple[str, tuple[str, ...]], ...] = ()


class Tenant(NamedTuple):
    """One life of a namespace. After it is deleted, another team may get the same name."""

    since: datetime
    uid: str | None = None

    def owns(self, task_created: datetime | None, namespace_uid: str | None) -> bool:
        """Whether a task is this tenant's, as far as its creation and namespace are known."""
        in_another = self.uid and namespace_uid and self.uid != namespace_uid
        return not in_another and (task_created or self.since) >= self.since


class Permission(Enum):
    """A verb, an API group, a resource and a subresource."""

    TASKS = "list", names.GROUP, names.PLURAL, ""
    LOGS = "get", "", "pods", "log"
    REQUESTS = "patch", names.GROUP, names.PLURAL, ""


class Reviews:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._turn = asyncio.Semaphore(_AT_ONCE)

    async def user_of(self, token: str, audience: str | None) -> User | None:
        """With no audience, the token must be one for the API server."""
        spec = {"token": token, "audiences": [audience] if audience else []}
        status = await self._review(_TOKEN_REVIEWS, spec)
        # An authenticator that knows nothing of audiences accepts the token, and names none.
        if not status.get("authenticated") or audience not in (None, *status.get("audiences", ())):
            return None
        user = status["user"]
        extra = tuple((key, tuple(values)) for key, values in user.get("extra", {}).items())
        return User(user["username"], tuple(user.get("groups", ())), user.get("uid", ""), extra)

    async def allows(
        self, user: User, right: Permission, namespace: str | None, name: str = ""
    ) -> bool:
        """With no namespace: whether the user has the right in the whole cluster."""
        attributes = zip(("verb", "group", "resource", "subresource"), right.value, strict=True)
        spec = {
            "user": user.name,
            "groups": user.groups,
            "uid": user.uid,
            "extra": dict(user.extra),
            "resourceAttributes": {**dict(attributes), "namespace": namespace or "", "name": name},
        }
        return bool((await self._review(_ACCESS_REVIEWS, spec))["allowed"])

    async def tenant_of(self, namespace: str) -> Tenant | None:
        """None if the namespace is gone, or the console may not read it."""
        try:
            async with self._turn:
                found = await self._client.get(_NAMESPACES.path(None, namespace))
        except ApiError as error:
            if error.code in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                return None
            raise
        metadata = found["metadata"]
        return Tenant(datetime.fromisoformat(metadata["creationTimestamp"]), metadata["uid"])

    async def _review(self, kind: Resource, spec: Json) -> Json:
        async with self._turn:
            status: Json = (await self._client.create(kind.path(None), {"spec": spec}))["status"]
        return status
