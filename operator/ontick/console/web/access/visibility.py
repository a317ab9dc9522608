"""The part of the cluster, and of its past, that a viewer may see."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from async_lru import alru_cache

from ontick.console.web.access.reviews import CACHE_SECONDS, Permission, Reviews, Tenant, User

BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)
ANY_TENANT = Tenant(BEGINNING)

_CACHED = 4096


@dataclass(frozen=True)
class Visible:
    namespaces: Mapping[str, Tenant] | None = None
    """Each namespace with its present tenant. None is everything."""

    def tenant(self, namespace: str) -> Tenant | None:
        """Whose part of the namespace's past is visible, if any is."""
        return ANY_TENANT if self.namespaces is None else self.namespaces.get(namespace)

    def since(self, namespace: str) -> datetime | None:
        tenant = self.tenant(namespace)
        return tenant.since if tenant else None

    def covers(self, namespace: str, time: datetime) -> bool:
        """By the time alone. For a stored run, ask its `is_within`."""
        since = self.since(namespace)
        return since is not None and time >= since


EVERYTHING = Visible()


class Rights:
    def __init__(self, reviews: Reviews, oldest_task: Callable[[str], datetime | None]) -> None:
        """`oldest_task` stands in for the creation of a namespace that cannot be read."""
        self._reviews = reviews
        self._oldest_task = oldest_task
        self._cached = alru_cache(_CACHED, ttl=CACHE_SECONDS)(self._review)

    async def visible(self, user: User | None, right: Permission, among: frozenset[str]) -> Visible:
        """No user stands for `--auth none`."""
        return await self._cached(user, right, among) if user else EVERYTHING

    async def _review(self, user: User, right: Permission, among: frozenset[str]) -> Visible:
        if await self._reviews.allows(user, right, None):
            return EVERYTHING
        found = await asyncio.gather(*(self._tenant(user, right, each) for each in among))
        return Visible({each: tenant for each, tenant in zip(among, found, strict=True) if tenant})

    async def _tenant(self, user: User, right: Permission, namespace: str) -> Tenant | None:
        if not await self._reviews.allows(user, right, namespace):
            return None
        # Read after the review, so a new tenant's rights never meet the old namespace.
        if tenant := await self._reviews.tenant_of(namespace):
            return tenant
        oldest = self._oldest_task(namespace)
        return Tenant(oldest) if oldest else None
