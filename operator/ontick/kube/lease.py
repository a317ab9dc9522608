"""The requests about one coordination.k8s.io Lease."""

from collections.abc import AsyncGenerator

from ontick.api.model import Json
from ontick.kube.client import Client
from ontick.kube.errors import ApiError, KubeError, NotFoundError
from ontick.kube.resources import LEASES
from ontick.kube.watch import Scope, versions


class LeaseApi:
    def __init__(self, client: Client, namespace: str, name: str, *, watch_seconds: int) -> None:
        self._client, self._watch_seconds = client, watch_seconds
        self._namespace, self._name = namespace, name

    def __str__(self) -> str:
        return f"{self._namespace}/{self._name}"

    async def read(self) -> Json | None:
        try:
            return await self._client.get(LEASES.path(self._namespace, self._name))
        except NotFoundError:
            return None

    async def write(self, known: Json | None, spec: Json) -> Json:
        """Raises ConflictError unless the Lease is still `known`, so only one replica can win."""
        if known is None:
            lease = {"metadata": {"name": self._name}, "spec": spec}
            return await self._client.create(LEASES.path(self._namespace), lease)
        path = LEASES.path(self._namespace, self._name)
        return await self._client.replace(path, known | {"spec": spec})

    def watch(self, known: Json) -> AsyncGenerator[Json | None]:
        """Each version after `known`, and None if it is deleted. Raises KubeError."""
        return versions(
            self._client,
            Scope(LEASES, self._namespace, name=self._name),
            since=known["metadata"]["resourceVersion"],
            watch_seconds=self._watch_seconds,
            on_failure=_give_up_unless_expired,
        )


def _give_up_unless_expired(error: KubeError, _: int) -> None:
    if not (isinstance(error, ApiError) and error.code == 410):
        raise error
