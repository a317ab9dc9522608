"""A warning about writes that succeed late, which nothing else would explain."""

import logging
import math

from ontick.kube.client import SLOW_ADMISSION, Exchange

log = logging.getLogger(__name__)

_SLOW_SECONDS = 2.5
_WARNING_SECONDS = 60


class SlowWrites:
    def __init__(self) -> None:
        self._quiet_until = -math.inf

    def observe(self, exchange: Exchange) -> None:
        seconds = exchange.received - exchange.sent
        slow = exchange.method != "GET" and exchange.code and seconds > _SLOW_SECONDS
        if slow and exchange.received > self._quiet_until:
            self._quiet_until = exchange.received + _WARNING_SECONDS
            request = f"{exchange.method} {exchange.path}"
            log.warning("%s took %.0fs; %s", request, seconds, SLOW_ADMISSION)
