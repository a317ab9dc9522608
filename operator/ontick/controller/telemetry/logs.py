"""Log lines on standard error, as text or JSON."""

import logging
import time

from pythonjsonlogger.json import JsonFormatter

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
