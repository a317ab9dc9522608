"""Triggers that are valid, but most likely do not mean what their author thinks."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from ontick.api.spec import Trigger
from ontick.core.schedule import Schedule
from ontick.core.schedule.cron import Cron
from ontick.core.schedule.exclusions import Exclusions
from ontick.core.schedule.minutes import DAY
from ontick.core.schedule.zones import stretches
from ontick.views.schedule_words import restarts_its_step

_BY_WEEKS = "name one weekday, and set spec.trigger.weekInterval and notBefore"
_SLOTS_CHECKED = 120


class Trap(NamedTuple):
    effect: str
    cure: str
    """What to write in a task."""


def traps(trigger: Trigger, schedule: Schedule, now: datetime) -> Iterator[tuple[str, str]]:
    """Each as a field of the trigger and a warning that names the cure."""
    crons = schedule.crons
    for trap in dict.fromkeys(trap for cron in crons for trap in cron_traps(cron)):
        yield "cron", f"{trap.effect}; {trap.cure}"
    if trigger.every and _drifts(trigger.every, schedule, now):
        days = trigger.every.days
        weeks = (
            f", with weekInterval: {days // 7} and notBefore" if days % 7 == 0 < days - 7 else ""
        )
        warning = (
            f"is a fixed rate, so its time of day shifts when the clocks change in "
            f"{trigger.time_zone}; to keep the time, use cron{weeks}"
        )
        yield "every", warning
    if trigger.on_except is None and (lost := _lost_monthly_slot(crons, schedule, now)):
        warning = (
            f"drops the slot of {lost.astimezone(schedule.zone):%Y-%m-%d}, and nothing runs in "
            "its place; set onExcept to PreviousWeekday or NextWeekday to move it, or to Skip"
        )
        yield "except", warning


def cron_traps(cron: Cron) -> Iterator[Trap]:
    minute, hour, day, _, weekday = cron.text.split()
    if cron.either_day:
        yield Trap(
            "both day fields are restricted, so it fires when either one matches",
            "for a first Monday, write * and MON#1",
        )
    if restarts_its_step(cron):
        yield Trap(
            "a step starts over each hour or day, so this one gives uneven or shorter gaps",
            "for a fixed rate, use spec.trigger.every",
        )
    if minute == "*" and (_has_step(hour) or re.fullmatch("[0-9,]+", hour)):
        yield Trap(
            "fires 60 times in each of those hours",
            f'for once, write "0 {hour}", and if every minute is meant, "0-59 {hour}"',
        )
    if _has_step(day) and "-" not in day:
        yield Trap(
            "a step in the day of the month starts over each month, so the gaps are uneven",
            f"use spec.trigger.every, or for whole weeks {_BY_WEEKS}",
        )
    if _has_step(weekday):
        yield Trap(
            "a step in the day of the week picks days within every week",
            f"list the days if that is meant, or to skip weeks {_BY_WEEKS}",
        )


def _has_step(field: str) -> bool:
    return any(int(step) > 1 for step in re.findall("/([0-9]+)", field))


def _drifts(period: timedelta, schedule: Schedule, now: datetime) -> bool:
    start = int(now.timestamp())
    year = stretches(schedule.zone, start, start + 366 * DAY)
    return not period.seconds and any(stretch.shift for stretch in year)


def _lost_monthly_slot(
    crons: tuple[Cron, ...], schedule: Schedule, now: datetime
) -> datetime | None:
    """The first slot that `except` covers, of an expression that fires once or twice a month."""
    monthly = tuple(filter(_is_monthly, crons))
    if not monthly or schedule.exclusions == Exclusions():
        return None
    kept = replace(schedule, source=monthly)
    named = islice(replace(kept, exclusions=Exclusions()).slots_after(now), _SLOTS_CHECKED)
    remaining = kept.slots_after(now)
    return next((slot for slot in named if slot != next(remaining, None)), None)


def _is_monthly(cron: Cron) -> bool:
    rare = len(cron.dates) <= 2 or all(which for _, which in cron.weekdays)
    return rare and not cron.either_day and cron.minutes.bit_count() == 1
