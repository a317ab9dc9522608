"""Log lines on standard error, as text or JSON."""

import asyncio
import logging
import math
import time
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from ontick.kube.client import SLOW_ADMISSION, Exchange

log = logging.getLogger(__name__)

_SLOW_SECONDS = 2.5
_WARNING_SECONDS = 60
_FIELDS = ("task", "run", "attempt", "reason")
_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S"


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = (f" {name}={getattr(record, name)}" for name in _FIELDS if hasattr(record, name))
        return super().formatMessage(record) + "".join(fields)


def configure_logging(log_format: str, level: str) -> None:
    line = "%(asctime)s %(levelname)s %(message)s"
    formatter: logging.Formatter = (
        JsonFormatter(line, rename_fields={"asctime": "time", "levelname": "level"})
        if log_format == "json"
        else _TextFormatter(line)
    )
    formatter.converter = time.gmtime
    formatter.default_time_format, formatter.default_msec_format = _TIME_FORMAT, "%s.%03dZ"
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    # Libraries stay at WARNING: below it, kopf logs whole objects, environment values and all.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("ontick").setLevel(level.upper())
    logging.getLogger("kopf").setLevel(logging.CRITICAL)  # Its failures reach our own log.
    logging.captureWarnings(True)


def log_loop_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """A connection that breaks also fails its request, which is logged in plain words."""
    if "transport" in context:
        log.debug("%s: %s", context["message"], context.get("exception"))
    else:
        loop.default_exception_handler(context)


class SlowWrites:
    """Warns about writes that succeed late, which nothing else would explain."""

    def __init__(self) -> None:
        self._quiet_until = -math.inf

    def observe(self, exchange: Exchange) -> None:
        seconds = exchange.received - exchange.sent
        slow = exchange.method != "GET" and exchange.code and seconds > _SLOW_SECONDS
        if slow and exchange.received > self._quiet_until:
            self._quiet_until = exchange.received + _WARNING_SECONDS
            request = f"{exchange.method} {exchange.path}"
            log.warning("%s took %.0fs; %s", request, seconds, SLOW_ADMISSION)
