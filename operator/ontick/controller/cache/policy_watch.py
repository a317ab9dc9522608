"""The watch of SchedulePolicies. With no CRD there are none. With one, they must be readable."""

import asyncio
import logging
from http import HTTPStatus

from ontick.api.names import API_VERSION
from ontick.controller.cache.policies import PolicyCache
from ontick.controller.first_of import first_of
from ontick.kube.client import Client
from ontick.kube.errors import ApiError, KubeError, NotFoundError
from ontick.kube.resources import POLICIES
from ontick.kube.watch import Feed, Scope, list_and_watch

log = logging.getLogger(__name__)

_ASK_AGAIN_SECONDS = 5
_REFUSALS = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


class PolicyWatch:
    def __init__(self, client: Client, cache: PolicyCache) -> None:
        self._client, self._cache = client, cache
        self.feed = Feed(Scope(POLICIES, None), cache)
        self._start_again = asyncio.Event()

    async def refresh(self) -> None:
        """Returns when the policies have been listed again. A watch can lag, and hide a freeze."""
        self.feed.loaded.clear()
        self._start_again.set()
        await self.feed.loaded.wait()

    async def run(self, *, watch_seconds: int) -> None:
        while True:
            self._start_again.clear()
            await first_of(self._start_again.wait(), self._follow(watch_seconds))

    async def _follow(self, watch_seconds: int) -> None:
        said = None
        while True:
            try:
                if await self._is_served():
                    await list_and_watch(
                        self._client, self.feed, watch_seconds=watch_seconds, give_up_on=_REFUSALS
                    )
                self._cache.prune(None, set(), 0)
                self.feed.loaded.set()
            except NotFoundError:
                pass  # The CRD is on its way in or out.
            except KubeError as error:
                if isinstance(error, ApiError) and error.code == HTTPStatus.FORBIDDEN:
                    self.feed.loaded.clear()
                if said != str(error):
                    log.warning("Cannot read the SchedulePolicies: %s", said := str(error))
            self.feed.progress()
            await asyncio.sleep(_ASK_AGAIN_SECONDS)

    async def _is_served(self) -> bool:
        """A list would not tell: without the right to it, a missing resource is forbidden too."""
        try:
            served = await self._client.get(f"/apis/{API_VERSION}")
        except NotFoundError:
            return False
        return any(each["name"] == POLICIES.plural for each in served["resources"])
