"""The part of the cluster, and of its past, that a viewer may see."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from async_lru import alru_cache

from ontick.console.web.access.reviews import CACHE_SECONDS, Permission, Reviews, User

BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)

_CACHED = 4096


@dataclass(frozen=True)
class Visible:
    namespaces: Mapping[str, datetime] | None = None
    """Each namespace with its creation: older runs may be another tenant's. None is everything."""

    def since(self, namespace: str) -> datetime | None:
        """The time from which the namespace is visible, if it is."""
        return BEGINNING if self.namespaces is None else self.namespaces.get(namespace)

    def covers(self, namespace: str, time: datetime) -> bool:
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
        starts = await asyncio.gather(*(self._since(user, right, each) for each in among))
        return Visible({each: start for each, start in zip(among, starts, strict=True) if start})

    async def _since(self, user: User, right: Permission, namespace: str) -> datetime | None:
        if not await self._reviews.allows(user, right, namespace):
            return None
        # Read after the review, so a new tenant's rights never meet the old namespace's age.
        return await self._reviews.creation_of(namespace) or self._oldest_task(namespace)
