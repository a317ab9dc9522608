"""Reading a cron expression in CronJob's dialect."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache

from cronsim import CronSim, CronSimError

from ontick.core.schedule.minutes import Minutes

LAST, LAST_WEEKDAY = CronSim.LAST, CronSim.LAST_WEEKDAY

_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_FIELDS = (
    ("minute", "0-59"),
    ("hour", "0-23"),
    ("day of the month", "1-31, L or LW"),
    ("month", "1-12 or JAN-DEC"),
    ("day of the week", "0-7 or SUN-SAT, 5L or MON#2"),
)
_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Cron:
    text: str
    """The five fields, normalised."""
    minutes: Minutes = field(compare=False)
    fixed: bool = field(compare=False)
    """Whether it names times of day, which fire once across a clock change."""
    either_day: bool = field(compare=False)
    """Whether both day fields are restricted, so that a day need match only one."""
    months: tuple[int, ...] = field(compare=False)
    dates: tuple[int, ...] = field(compare=False)
    """Days of the month, `LAST` and `LAST_WEEKDAY`."""
    weekdays: tuple[tuple[int, int], ...] = field(compare=False)
    """Each a weekday, 0 for Monday, and which in the month: 1 to 5, `LAST`, or 0 for all."""


@lru_cache(maxsize=4096)
def parse_cron(text: str) -> Cron:
    """Raises ValueError, with the cause and the cure."""
    text = text.strip()
    if text.startswith(("CRON_TZ=", "TZ=")):
        raise ValueError("move the zone out of the expression, into spec.trigger.timeZone")
    if text.startswith("@every"):
        raise ValueError("for a fixed rate, use spec.trigger.every in place of @every")
    if text.startswith("@") and text not in _MACROS:
        raise ValueError(f'unknown macro "{text}"; use one of {", ".join(_MACROS)}')
    written = _MACROS.get(text, text).split()
    if len(written) != len(_FIELDS):
        raise ValueError(
            f'"{text}" has {len(written)} fields; write five: '
            "minute, hour, day of the month, month and day of the week"
        )
    fields = [_to_cronsim(index, part) for index, part in enumerate(written)]
    # The day of the month is parsed apart, so that 30 February is no error.
    rest, by_date = _parse(fields, 0, 1, 3, 4), _parse(fields, 2)
    if not (rest and by_date):
        wrong = next(index for index in range(len(fields)) if not _parse(fields, index))
        raise ValueError(_fault(wrong, written[wrong]))
    in_an_hour = sum(1 << minute for minute in rest.minutes)
    weekdays = (each if isinstance(each, tuple) else (each, 0) for each in rest.weekdays)
    return Cron(
        text=" ".join(fields),
        minutes=sum(in_an_hour << 60 * hour for hour in rest.hours),
        fixed="*" not in fields[0] + fields[1],
        either_day=_restricted(fields[2]) and _restricted(fields[4]),
        months=tuple(rest.months),
        dates=tuple(by_date.days),
        weekdays=tuple(((weekday - 1) % 7, which) for weekday, which in weekdays),
    )


def _to_cronsim(index: int, part: str) -> str:
    terms = [term for term in part.upper().replace("?", "*").split(",") if term]
    if index == 4:
        # In a CronJob an open-ended step stops at Saturday, not at a second Sunday.
        terms = [re.sub(r"^([0-6]|[A-Z]{3})/", r"\1-6/", term) for term in terms]
        # SAT-SUN ends on the Sunday that follows it.
        terms = [re.sub(r"^(?!0|SUN)(\w+)-(0|SUN)\b", r"\1-7", term) for term in terms]
    return ",".join(terms)


def _restricted(part: str) -> bool:
    """CronJob takes `*/2` as a restriction, but not a list that holds `*`."""
    return not {"*", "*/1"} & set(part.split(","))


def _parse(fields: list[str], *wanted: int) -> CronSim | None:
    """Only the fields at these indexes. None if one of them is invalid."""
    expression = " ".join(part if index in wanted else "*" for index, part in enumerate(fields))
    try:
        return CronSim(expression, _ANY_TIME)
    except (CronSimError, TypeError, AssertionError):  # The last two: a step on `5L` or `L,1`.
        return None


def _fault(index: int, written: str) -> str:
    name, values = _FIELDS[index]
    if re.search(r"(^|,)H\b", written.upper()):
        cure = "in place of H, write a fixed value and spread the starts with spec.trigger.jitter"
    else:
        cure = f"use {values}, in lists, rising ranges and steps of 1 or more"
    return f'"{written}" is not a valid {name}; {cure}'
