"""Leadership, by a coordination.k8s.io Lease.

Expiry is judged on each replica's own monotonic clock, from when it last saw the Lease change,
so the times written in the Lease are only for people.
"""

import asyncio
import logging
import math
import random
from collections.abc import Callable
from contextlib import aclosing, suppress
from datetime import datetime
from typing import NamedTuple

from ontick.api.model import Json
from ontick.kube.errors import ApiError, ConflictError, KubeError, NotLeaderError
from ontick.kube.lease import LeaseApi

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2  # A standby that cannot watch still notices a released Lease this soon.
_REWATCH_SECONDS, _REWATCH_FORBIDDEN_SECONDS = 2, 600
_WARNING_SECONDS = 60
_MARGIN = 1 / 3  # A leader starts no write in this last part of its Lease, so that all can land.


class Contact(NamedTuple):
    """The first and last of an unbroken series of replies, on the monotonic clock."""

    since: float
    last: float


def request_timeout(lease_seconds: int) -> float:
    """The longest that two renewals in a row can each take before the leader has to stop."""
    return max(lease_seconds * (1 - _MARGIN) / 2, 1)


class Election:
    def __init__(
        self,
        api: LeaseApi,
        *,
        identity: str,
        seconds: int,
        now: Callable[[], datetime],
        monotonic: Callable[[], float],
    ) -> None:
        """`monotonic` must run at the rate of the event loop's clock, by which this sleeps."""
        self._api, self._identity, self._seconds = api, identity, seconds
        self._now, self._monotonic = now, monotonic
        self._lease: Json | None = None
        self._changed_at = self._leading_until = self._watch_after = -math.inf
        self._may_hold = False
        self._warn_at = monotonic() + seconds / 2
        self.contact: Contact | None = None
        """None while the API server does not answer."""

    @property
    def leading(self) -> bool:
        return self._monotonic() < self._leading_until

    def require_leadership(self) -> float:
        """The seconds for which no other replica can lead. Raises NotLeaderError."""
        left = self._leading_until - self._monotonic()
        if left <= 0:
            raise NotLeaderError
        return left + self._seconds * _MARGIN

    async def acquire(self) -> None:
        """Return once this replica leads."""
        while True:
            pause = await self._try(read_first=True)
            if self.leading:
                return
            if not await self._watch_until_free():
                await asyncio.sleep(pause)

    async def hold(self) -> None:
        """Renew the Lease, and return once this replica no longer leads."""
        renewed, pause = True, 0.0
        while True:
            before = self._leading_until
            left = before - self._monotonic()
            if renewed:
                # Count from the start of the last write, which a webhook may have held up. An
                # uneven beat samples the server's clock at all fractions of a second.
                since_last = self._seconds * (1 - _MARGIN) - left
                pause = self._seconds / 5 * random.uniform(0.9, 1) - since_last
            await asyncio.sleep(min(pause, left))
            if not self.leading:
                return
            # A renewal that came later would hide that another replica may have led meanwhile.
            with suppress(TimeoutError):
                async with asyncio.timeout(before - self._monotonic()):
                    pause = await self._try(read_first=not renewed)
            renewed = self._leading_until > before

    async def release(self) -> None:
        """Let a standby take over at once."""
        self._leading_until = -math.inf
        known = self._lease
        for _ in range(3 if self._may_hold else 0):
            try:
                lease = known if self._is_ours(known) else await self._api.read()
                known = None  # If it is out of date, the write is refused.
                if lease and self._is_ours(lease):
                    await self._api.write(lease, lease["spec"] | {"holderIdentity": ""})
                return
            except ConflictError:
                continue
            except KubeError as error:
                log.warning("Cannot release the Lease: %s", error)

    async def _try(self, *, read_first: bool) -> float:
        """Take or renew the Lease if it is free. Returns the pause before another try."""
        try:
            if read_first:
                self._remember(await self._api.read())
            if self._seconds_until_free() <= 0:
                await self._write()
            else:
                self._leading_until, self._may_hold = -math.inf, False
        except KubeError as error:
            if not isinstance(error, ConflictError):
                self._note_failure(error)
                return max(_POLL_SECONDS, error.retry_after if isinstance(error, ApiError) else 0)
        self._note_contact()
        return _POLL_SECONDS * random.uniform(0.75, 1)

    async def _watch_until_free(self) -> bool:
        """Wait until the holder releases the Lease or lets it expire. False if that cannot be."""
        left = self._seconds_until_free()
        if not (self._lease and self.contact) or left <= 0 or self._monotonic() < self._watch_after:
            return False
        try:
            async with aclosing(self._api.watch(self._lease)) as versions:
                with suppress(TimeoutError):
                    while (left := self._seconds_until_free()) > 0:
                        async with asyncio.timeout(left):
                            self._remember(await anext(versions))
                        self._note_contact()
        except KubeError as error:
            forbidden = isinstance(error, ApiError) and error.code == 403
            if forbidden:
                log.info("Polling the Lease %s, since watching it is forbidden", self._api)
            pause = _REWATCH_FORBIDDEN_SECONDS if forbidden else _REWATCH_SECONDS
            self._watch_after = self._monotonic() + pause
            return False
        return True

    def _note_contact(self) -> None:
        now = self._monotonic()
        self.contact = Contact(self.contact.since if self.contact else now, now)
        self._warn_at = now + self._seconds / 2

    def _note_failure(self, error: KubeError) -> None:
        self.contact = None
        if self._monotonic() > self._warn_at:
            log.warning("Cannot use the Lease %s: %s", self._api, error)
            self._warn_at = self._monotonic() + _WARNING_SECONDS

    def _remember(self, lease: Json | None) -> None:
        if _spec(lease) != _spec(self._lease):
            self._changed_at = self._monotonic()
        self._lease = lease

    def _is_ours(self, lease: Json | None) -> bool:
        return _spec(lease).get("holderIdentity") == self._identity

    def _seconds_until_free(self) -> float:
        spec = _spec(self._lease)
        if spec.get("holderIdentity") in (None, "", self._identity):
            return 0
        seconds: int = spec.get("leaseDurationSeconds", self._seconds)
        return self._changed_at + seconds - self._monotonic()

    async def _write(self) -> None:
        started, now = self._monotonic(), self._now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = _spec(self._lease) | {"leaseDurationSeconds": self._seconds, "renewTime": now}
        if not self._is_ours(self._lease):
            transitions = _spec(self._lease).get("leaseTransitions", -1) + 1
            spec |= {"holderIdentity": self._identity, "acquireTime": now}
            spec["leaseTransitions"] = transitions
        self._may_hold = True  # Even if no reply comes.
        self._remember(await self._api.write(self._lease, spec))
        self._leading_until = started + self._seconds * (1 - _MARGIN)


def _spec(lease: Json | None) -> Json:
    return lease.get("spec", {}) if lease else {}
