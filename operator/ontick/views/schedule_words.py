"""A trigger in words."""

import re
from contextlib import suppress
from functools import lru_cache, partial

from cron_descriptor import FormatError, Options, get_description  # type: ignore[import-untyped]

from ontick.api.spec import OnExcept, Trigger
from ontick.core.schedule import one_line, source_of
from ontick.core.schedule.cron import Cron, parse_cron
from ontick.views.words import some_of

_CYCLES = (range(60), range(24), range(1, 32), range(1, 13), range(7))
_OPEN_STEP = re.compile(r"(?<![^,])(\*|[0-9]+)/([0-9]+)")
_LONGEST_LIST = 4
_EXCEPTIONS_SHOWN = 2
_MOVED: dict[OnExcept | None, str] = {
    OnExcept.PREVIOUS_WEEKDAY: "; those slots move to the previous weekday",
    OnExcept.NEXT_WEEKDAY: "; those slots move to the next weekday",
}


def in_words(trigger: Trigger | None, *, name_utc: bool = False) -> str:
    """Set `name_utc` where the times beside it are in another zone."""
    if trigger is None:
        return one_line(trigger)
    words = _kind(trigger)
    if (trigger.week_interval or 1) > 1:
        words += f", one week in {trigger.week_interval} counted from {trigger.not_before}"
    if trigger.except_:
        words += f", except {some_of(exceptions_in_words(trigger), _EXCEPTIONS_SHOWN)}"
        words += _MOVED.get(trigger.on_except, "")
    local = source_of(trigger).uses_zone or trigger.except_ or trigger.week_interval
    named = local and (name_utc or trigger.time_zone != "UTC")
    return f"{words} ({trigger.time_zone})" if named else words


def exceptions_in_words(trigger: Trigger) -> list[str]:
    return [_exception(text.strip()) for text in trigger.except_ or ()]


def _kind(trigger: Trigger) -> str:
    if trigger.cron is not None:
        with suppress(ValueError, FormatError):
            return "; ".join(_cron(line) for line in trigger.cron.splitlines() if line.strip())
    return source_of(trigger).in_words()


def _exception(text: str) -> str:
    if re.match("[0-9]{4}", text):
        return text.replace("/", " until " if ":" in text else " to ")
    try:
        return re.sub("^every minute,? ", "", _cron(text))
    except (ValueError, FormatError):
        return text


def restarts_its_step(cron: Cron) -> bool:
    """Whether a step in the minutes or hours is not the fixed rate that it looks like."""
    return _fields(cron)[:2] != cron.text.split()[:2]


def _fields(cron: Cron) -> list[str]:
    """With each step that does not divide its cycle spelt out: `*/45` is not every 45 minutes."""

    def spell_out(term: re.Match[str], cycle: range) -> str:
        first, step = cycle.start if term[1] == "*" else int(term[1]), int(term[2])
        values = range(first, cycle.stop, step)
        if len(cycle) % step == 0 or not values:
            return term[0]
        if len(values) > _LONGEST_LIST:
            return f"{first}-{values[-1]}/{step}"
        return ",".join(map(str, values))

    fields = zip(cron.text.split(), _CYCLES, strict=True)
    return [_OPEN_STEP.sub(partial(spell_out, cycle=cycle), text) for text, cycle in fields]


@lru_cache(maxsize=4096)
def _cron(expression: str) -> str:
    cron = parse_cron(expression)
    minute, hour, day, month, weekday = fields = _fields(cron)
    if cron.either_day:
        by_date = _describe(f"{minute} {hour} {day} {month} *")
        by_weekday = _describe(f"{minute} {hour} * {month} {weekday}")
        return f"{by_date}, and also {by_weekday}"
    words = _describe(" ".join(fields))
    daily = cron.minutes.bit_count() == 1 and day == month == weekday == "*"
    return f"daily {words}" if daily else words


def _describe(expression: str) -> str:
    options = Options(locale_code="en_US", use_24hour_time_format=True)
    words: str = get_description(expression, options).replace(", only on ", " on ")
    return words[0].lower() + words[1:]
