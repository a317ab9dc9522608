"""Times, amounts and lists, as people say them."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from ontick.api.scalars import format_duration


def roughly(duration: timedelta) -> str:
    """A duration in its two largest units, or in one from ten of that upwards: 3m20s, 14m."""
    units = re.findall("[0-9]+[dhms]", format_duration(abs(duration)))
    adjacent = "".join(unit[-1] for unit in units[:2]) in "dhms"
    return "".join(units[: 2 if adjacent and len(units[0]) == 2 else 1])


def relative(instant: datetime, now: datetime) -> str:
    if abs(instant - now) < timedelta(seconds=1):
        return "now"
    return f"in {roughly(instant - now)}" if instant > now else f"{roughly(now - instant)} ago"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_of(names: Sequence[str], limit: int) -> str:
    rest = len(names) - limit
    return ", ".join(names[:limit]) + (f" and {rest:,} more" if rest > 0 else "")
