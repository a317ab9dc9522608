"""Durations and instants as they are written in a manifest or a status."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import (
    AfterValidator,
    AwareDatetime,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
)

from ontick.api.model import Json, Rule

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
# The digit limits keep any duration below a century, so that no sum of times overflows.
_DIGITS = {"d": 4, "h": 5, "m": 7, "s": 9}
_DURATION = "".join(f"([0-9]{{1,{digits}}}{unit})?" for unit, digits in _DIGITS.items())
_TIME = (
    "[0-9]{4}-[0-9]{2}-[0-9]{2}"
    "([Tt ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]{1,9})?)?([Zz]|[+-][0-9]{2}:[0-9]{2})?)?"
)

IS_DURATION = Rule(
    f"self != '' && self.matches('^{_DURATION}$')",
    lambda text: isinstance(text, str) and text and re.fullmatch(_DURATION, text),
    "write a duration in whole d, h, m and s, largest first, such as 90s, 5m, 1h30m or 7d",
)
IS_POSITIVE = Rule(
    "self.matches('[1-9]')", lambda text: re.search("[1-9]", text), "must be 1s or more"
)
IS_TIME = Rule(
    f"self.matches('^{_TIME}$')",
    lambda text: re.fullmatch(_TIME, text),
    "write a time such as 2027-03-01T09:00:00Z; without an offset it is read in timeZone",
)


def parse_duration(text: str) -> timedelta:
    """Raises ValueError with the cure if `text` is not a duration."""
    IS_DURATION.check(text)
    parts = re.findall("([0-9]+)(.)", text)
    return timedelta(seconds=sum(int(number) * _UNITS[unit] for number, unit in parts))


def format_duration(duration: timedelta) -> str:
    """The shortest spelling of `duration`, rounded down to a second."""
    rest, text = max(int(duration.total_seconds()), 0), ""
    for unit, size in _UNITS.items():
        number, rest = divmod(rest, size)
        text += f"{number}{unit}" if number else ""
    return text or "0s"


def format_instant(instant: datetime) -> str:
    """RFC 3339 in the instant's own zone, with milliseconds only where it has some."""
    precision = "milliseconds" if instant.microsecond >= 1000 else "seconds"
    return instant.isoformat(timespec=precision).replace("+00:00", "Z")


def _write_duration(duration: timedelta) -> str:
    """Like `format_duration`, but within the digit limits, so that it can be read again."""
    rest, text = int(duration.total_seconds()), ""
    for unit, size in _UNITS.items():
        number = min(rest // size, 10 ** _DIGITS[unit] - 1)
        rest, text = rest - number * size, text + (f"{number}{unit}" if number else "")
    return text or "0s"


def _positive_duration(text: str) -> timedelta:
    duration = parse_duration(text)
    IS_POSITIVE.check(text)
    return duration


def _time_text(text: str) -> str:
    IS_TIME.check(text)
    return text


def string_schema(*rules: Rule, longest: int = 40) -> WithJsonSchema:
    schema: Json = {"type": "string", "maxLength": longest}
    return WithJsonSchema(schema | {"x-kubernetes-validations": [r.schema() for r in rules]})


Duration = Annotated[
    timedelta,
    PlainValidator(parse_duration),
    PlainSerializer(_write_duration),
    string_schema(IS_DURATION),
]
PositiveDuration = Annotated[
    timedelta,
    PlainValidator(_positive_duration),
    PlainSerializer(_write_duration),
    string_schema(IS_DURATION, IS_POSITIVE),
]
# A time in a spec stays text, because its meaning may depend on the task's zone.
TimeText = Annotated[str, AfterValidator(_time_text), string_schema(IS_TIME)]
Instant = Annotated[
    AwareDatetime,
    PlainSerializer(lambda instant: format_instant(instant.astimezone(UTC)), when_used="json"),
    WithJsonSchema({"type": "string", "format": "date-time", "maxLength": 40}),
]
