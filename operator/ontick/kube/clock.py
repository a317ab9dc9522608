"""The API server's time, estimated from the Date header of its replies."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache

from ontick.kube.client import Exchange

TOLERANCE_SECONDS = 1.0
"""The local clock is used as it is while it is this close, for it is finer than a Date header."""

AGREEMENT_SECONDS = 30
"""For so long every reply must show a step of the server's clock before it is believed."""

_AGREEMENT_REPLIES = 3
_DRIFT = 0.25  # A reply that misses the estimate by no more than this shows drift, and no step.
_NOTICEABLE_STEP = 0.01


@dataclass
class _Estimate:
    """The interval in which the base lies, by some replies that agree with each other."""

    low: float
    high: float
    first_reply: float = math.inf
    last_reply: float = -math.inf
    replies: int = 0

    @property
    def lasting(self) -> bool:
        long_enough = self.last_reply - self.first_reply >= AGREEMENT_SECONDS
        return long_enough and self.replies >= _AGREEMENT_REPLIES

    def absorb(self, reply: "_Estimate") -> bool:
        """Narrow the interval by one more reply. False if that disagrees."""
        low, high = max(self.low, reply.low), min(self.high, reply.high)
        if low - high > _DRIFT:
            return False
        self.low, self.high = (low, high) if low <= high else (reply.low, reply.high)
        self.first_reply = min(self.first_reply, reply.first_reply)
        self.last_reply = reply.last_reply
        self.replies += 1
        return True

    def outweighs(self, other: "_Estimate") -> bool:
        """Just after the start neither has lasted, and the first reply may be the odd one."""
        return self.lasting or (not other.lasting and self.replies > other.replies)


class ServerClock:
    """Time is the monotonic clock plus a base, and only a reply can move the base.

    So a jump of the local clock has no effect, even for a moment. Each reply bounds the base to
    an interval about a second wide, and the intersection of those intervals narrows with time.
    Replies that disagree with it form a rival estimate, which one agreeing reply discards.
    """

    def __init__(
        self,
        system: Callable[[], float] = time.time,
        monotonic: Callable[[], float] = time.monotonic,
    ) -> None:
        self._system, self._monotonic = system, monotonic
        self._base = self._local_base()
        self._estimate = _Estimate(-math.inf, math.inf)
        self._rival: _Estimate | None = None
        self.on_step: Callable[[], None] = lambda: None
        """Called when the time has been corrected, so that sleepers can count again."""

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.timestamp(), UTC)

    def timestamp(self) -> float:
        return self._monotonic() + self._base

    @property
    def offset(self) -> float:
        """The seconds by which the API server is ahead of the local clock, at the least."""
        local = self._local_base()
        return min(max(local, self._estimate.low), self._estimate.high) - local

    def observe(self, exchange: Exchange) -> None:
        # An error may come from a load balancer, and bear its time.
        succeeded = exchange.code is not None and exchange.code < 300
        stamped = _parse_date(exchange.date) if succeeded and exchange.date else None
        if stamped is None:
            return
        low, high = stamped - exchange.received, stamped + 1 - exchange.sent
        reply = _Estimate(low, high, exchange.received, exchange.received, replies=1)
        if not self._estimate.absorb(reply):
            if not (self._rival and self._rival.absorb(reply)):
                self._rival = reply
            if not self._rival.outweighs(self._estimate):
                return
            self._estimate = self._rival
        self._rival = None

        # Of all the times that fit, the earliest is the one that starts nothing too soon.
        base = self._local_base() if abs(self.offset) <= TOLERANCE_SECONDS else self._estimate.low
        stepped = abs(base - self._base) > _NOTICEABLE_STEP
        self._base = base
        if stepped:
            self.on_step()

    def _local_base(self) -> float:
        return self._system() - self._monotonic()


@lru_cache(maxsize=4)
def _parse_date(header: str) -> float | None:
    try:
        return parsedate_to_datetime(header).timestamp()
    except ValueError:
        return None
