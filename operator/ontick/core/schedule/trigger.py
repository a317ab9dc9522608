"""From a trigger as written to the schedule that it means."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from math import ceil
from typing import TypeVar
from zoneinfo import ZoneInfo

from ontick.api.names import digest
from ontick.api.scalars import format_duration
from ontick.api.spec import OnExcept, Trigger
from ontick.core.schedule.batches import Grid
from ontick.core.schedule.calendar import Weeks
from ontick.core.schedule.cron import Cron, parse_cron
from ontick.core.schedule.exclusions import Exclusions, join_exclusions, parse_exclusion
from ontick.core.schedule.minutes import day_of, weekday_of
from ontick.core.schedule.slots import END_OF_TIME, Schedule, Successes
from ontick.core.schedule.zones import load_zone, parse_time

T = TypeVar("T")

_MOST_EXPRESSIONS = 32
_TOO_MANY = f"has more than {_MOST_EXPRESSIONS} cron expressions; join some with lists and ranges"
_STEPS: dict[OnExcept | None, int] = {OnExcept.PREVIOUS_WEEKDAY: -1, OnExcept.NEXT_WEEKDAY: 1}


class TriggerError(ValueError):
    """A trigger that the schema accepts but that cannot work."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"spec.trigger.{field}: {cause}")
        self.field = field
        self.cause = cause


def schedule_of(
    trigger: Trigger, *, created: datetime, last_run_end: datetime | None = None
) -> Schedule:
    """The slots of `trigger` on a task created at `created`. Raises TriggerError.

    `afterEachRun` has one slot that matters, a pause after `last_run_end`. The schedule repeats
    it at the same pause, which is when the task tries again if that slot gets no run.
    """
    zone = _field("timeZone", load_zone, trigger.time_zone)

    def instant(field: str, text: str, *, end_of_day: bool = False) -> int:
        parsed = _field(field, lambda text: parse_time(text, zone, end_of_day=end_of_day), text)
        return int(parsed.timestamp())

    def after_creation(delay: timedelta | None) -> int:
        return int((created + (delay or timedelta(0))).timestamp())

    start, end = 0, END_OF_TIME
    if trigger.not_before:
        start = instant("notBefore", trigger.not_before)
    if trigger.not_after:
        end = instant("notAfter", trigger.not_after, end_of_day=True)
    if end < start:
        raise TriggerError("notAfter", "is earlier than notBefore, which leaves no time to run")
    exclusions = _parse_exclusions(tuple(trigger.except_ or ()), zone)
    weeks = None
    if trigger.week_interval and trigger.week_interval > 1:
        day = day_of(datetime.fromtimestamp(start, zone))
        weeks = Weeks(day - weekday_of(day), trigger.week_interval)
    if trigger.on_except and trigger.cron is None:
        raise TriggerError("onExcept", "moves the slots of a cron schedule, and there is none")

    source: tuple[Cron, ...] | Grid | Successes
    if trigger.cron is not None:
        source = _field("cron", _parse_lines, trigger.cron)
    elif trigger.after_task:
        source = Successes(trigger.after_task)
    elif trigger.every:
        delayed = 0 if trigger.initial_delay is None else after_creation(trigger.initial_delay)
        source = Grid(start or delayed, int(trigger.every.total_seconds()))
        start = max(start, delayed)
    elif pause := trigger.after_each_run:
        first = after_creation(trigger.initial_delay)
        start = max(start, ceil((last_run_end + pause).timestamp()) if last_run_end else first)
        # A pause that ends in excluded time lasts until that is over.
        any_second = Schedule(Grid(start, 1), zone, start, end, exclusions, weeks)
        if allowed := any_second.next_after(datetime.fromtimestamp(start - 1, UTC)):
            start = int(allowed.timestamp())
        source = Grid(start, int(pause.total_seconds()))
    elif not trigger.has_kind:
        raise TriggerError("cron", "comes from the CronJob that the task follows, which is unknown")
    else:
        once = instant("at", trigger.at) if trigger.at else after_creation(trigger.once_after)
        source, start, end = Grid(once, 1), max(start, once), min(end, once)
    return Schedule(source, zone, start, end, exclusions, weeks, _STEPS.get(trigger.on_except, 0))


def jitter_offset(trigger: Trigger, namespace: str, name: str) -> timedelta:
    """How long after each slot this task is due: whole seconds, below the trigger's jitter."""
    spread = int(trigger.jitter.total_seconds())
    return timedelta(seconds=int(digest(f"{namespace}/{name}", 16), 16) % spread if spread else 0)


def one_line(trigger: Trigger | None) -> str:
    """The trigger as `kubectl get` shows it."""
    if trigger is None:
        return "on request"
    if not trigger.has_kind:
        return "as its CronJob"
    zone = "" if trigger.time_zone == "UTC" else f" ({trigger.time_zone})"
    weeks = f", one week in {trigger.week_interval}" if (trigger.week_interval or 1) > 1 else ""
    if trigger.cron is not None:
        return "; ".join(" ".join(line.split()) for line in _lines(trigger.cron)) + weeks + zone
    if trigger.every:
        return f"every {format_duration(trigger.every)}{weeks}"
    if trigger.after_task:
        return f"after {trigger.after_task}{weeks}"
    if trigger.after_each_run:
        return f"{format_duration(trigger.after_each_run)} after each run"
    if trigger.once_after is not None:
        return f"once after {format_duration(trigger.once_after)}"
    return f"at {trigger.at}{zone}"


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]


def _parse_lines(text: str) -> tuple[Cron, ...]:
    if len(_lines(text)) > _MOST_EXPRESSIONS:
        raise ValueError(_TOO_MANY)
    return tuple(map(parse_cron, _lines(text) or [text]))


@lru_cache(maxsize=256)
def _parse_exclusions(texts: tuple[str, ...], zone: ZoneInfo) -> Exclusions:
    parsed, crons = [], 0
    for index, text in enumerate(texts):
        parsed.append(_field(f"except[{index}]", partial(parse_exclusion, zone=zone), text))
        crons += isinstance(parsed[-1], Cron)
        if crons > _MOST_EXPRESSIONS:
            raise TriggerError("except", _TOO_MANY)
    return join_exclusions(parsed)


def _field(field: str, parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise TriggerError(field, str(error)) from None
