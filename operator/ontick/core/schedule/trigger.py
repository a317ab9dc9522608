"""From a trigger as written to the schedule that it means: the part that all kinds share."""

from datetime import datetime, timedelta
from functools import lru_cache, partial
from zoneinfo import ZoneInfo

from pydantic import Field

from ontick.api.names import digest
from ontick.api.spec import OnExcept, Trigger
from ontick.core.schedule.batches import Grid
from ontick.core.schedule.calendar import Weeks
from ontick.core.schedule.cron import Cron
from ontick.core.schedule.exclusions import Exclusions, join_exclusions, parse_exclusion
from ontick.core.schedule.minutes import day_of, weekday_of
from ontick.core.schedule.slots import END_OF_TIME, Schedule
from ontick.core.schedule.sources import (
    MOST_EXPRESSIONS,
    TOO_MANY,
    Origin,
    TriggerError,
    parse_field,
    source_of,
)
from ontick.core.schedule.zones import load_zone, parse_time

_STEPS: dict[OnExcept | None, int] = {OnExcept.PREVIOUS_WEEKDAY: -1, OnExcept.NEXT_WEEKDAY: 1}


def schedule_of(
    trigger: Trigger, *, created: datetime, last_run_end: datetime | None = None
) -> Schedule:
    """The slots of `trigger` on a task created at `created`. Raises TriggerError."""
    zone = parse_field("timeZone", load_zone, trigger.time_zone)

    def instant(field: str, text: str, *, end_of_day: bool = False) -> int:
        parse = partial(parse_time, zone=zone, end_of_day=end_of_day)
        return int(parse_field(field, parse, text).timestamp())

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
    move = _STEPS.get(trigger.on_except, 0)
    allowed = Schedule(Grid(0, 1), zone, start, end, exclusions, weeks, move)
    return source_of(trigger).lay_out(allowed, Origin(created, last_run_end))


def jitter_offset(trigger: Trigger, namespace: str, name: str) -> timedelta:
    """How long after each slot this task is due: whole seconds, below the trigger's jitter."""
    spread = int(trigger.jitter.total_seconds())
    return timedelta(seconds=int(digest(f"{namespace}/{name}", 16), 16) % spread if spread else 0)


def one_line(trigger: Trigger | None) -> str:
    """The trigger as `kubectl get` shows it."""
    source = source_of(trigger)
    words, interval, zone = (
        source.in_words(),
        source.trigger.week_interval,
        source.trigger.time_zone,
    )
    if interval and interval > 1 and source.value is not None:
        words += f", one week in {interval}"
    return f"{words} ({zone})" if source.uses_zone and zone != "UTC" else words


def save_trigger(trigger: Trigger | None) -> str | None:
    """The trigger as a status holds it."""
    return trigger.model_dump_json(exclude={"jitter"}, exclude_defaults=True) if trigger else None


class _SavedTrigger(Trigger):
    """With the days that policies add, its `except` can be longer than a spec's."""

    except_: list[str] | None = Field(default=None, alias="except")


def saved_trigger(saved: str | None) -> Trigger | None:
    try:
        return _SavedTrigger.model_validate_json(saved) if saved else None
    except ValueError:  # Somebody has edited the status.
        return None


@lru_cache(maxsize=256)
def _parse_exclusions(texts: tuple[str, ...], zone: ZoneInfo) -> Exclusions:
    parsed, crons = [], 0
    for index, text in enumerate(texts):
        parsed.append(parse_field(f"except[{index}]", partial(parse_exclusion, zone=zone), text))
        crons += isinstance(parsed[-1], Cron)
        if crons > MOST_EXPRESSIONS:
            raise TriggerError("except", TOO_MANY)
    return join_exclusions(parsed)
