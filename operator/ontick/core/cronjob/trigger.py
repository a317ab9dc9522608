"""From a CronJob's schedule and zone to a trigger."""

import re
from datetime import datetime, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

from ontick.api.model import Json
from ontick.api.scalars import format_duration
from ontick.core.cronjob.spec import CronJobError, CronJobSpec
from ontick.core.schedule.cron import Cron, parse_cron
from ontick.core.schedule.zones import load_zone

_LONGEST = timedelta(days=9999)
_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9}
_NANOSECONDS |= {"m": 60 * 10**9, "h": 3600 * 10**9}
_GO_TERM = rf"([0-9]{{1,19}}(?:\.[0-9]{{0,19}})?|\.[0-9]{{1,19}})({'|'.join(_NANOSECONDS)})"
_SMALL_HOURS = (1 << 4 * 60) - 1  # The minutes in which clocks change.


def duration_of(seconds: int) -> str:
    """The nearest duration that a task can state."""
    return format_duration(timedelta(seconds=min(max(seconds, 1), _LONGEST.total_seconds())))


def trigger_of(spec: CronJobSpec, default_zone: str | None, notes: list[str]) -> Json:
    """Raises CronJobError. Adds to `notes` what will differ."""
    schedule, zone_name, zone_field = _split_off_zone(spec)
    if schedule.startswith("@every "):
        return _fixed_rate(schedule.removeprefix("@every "), notes)

    zone_name = zone_name or default_zone
    try:
        cron = parse_cron(schedule)
    except ValueError as error:
        raise CronJobError("schedule", str(error)) from None
    if zone_name is None:
        notes.append(
            "no time zone is named, so the task uses UTC where the CronJob used the controller "
            "manager's zone; pass --time-zone if that is not UTC"
        )
        return {"cron": schedule}
    if _meets_clock_changes(cron, _load_zone(zone_name, zone_field)):
        notes.append(
            "a time that a clock change leaves out or repeats runs exactly once; "
            "the CronJob skipped it or ran it twice"
        )
    return {"cron": schedule, "timeZone": zone_name}


def named_zone(spec: CronJobSpec) -> str | None:
    """The zone that the CronJob names, if it does. Raises CronJobError."""
    _, name, field = _split_off_zone(spec)
    if name:
        _load_zone(name, field)
    return name


def _split_off_zone(spec: CronJobSpec) -> tuple[str, str | None, str]:
    """The schedule, its zone, and the field that names the zone."""
    schedule = " ".join(spec.schedule.split())
    if prefix := re.fullmatch(r"(?:CRON_)?TZ=(\S+) (.*)", schedule):
        return prefix[2], prefix[1], "schedule"
    return schedule, spec.time_zone, "timeZone"


def _load_zone(name: str, field: str) -> ZoneInfo:
    try:
        return load_zone(name)
    except ValueError as error:
        raise CronJobError(field, str(error)) from None


def _fixed_rate(text: str, notes: list[str]) -> Json:
    """A CronJob reads a Go duration, rounds it down to a second, and counts from its creation."""
    if not re.fullmatch(f"(?:{_GO_TERM})+", text):
        raise CronJobError("schedule", f'"{text}" is not a duration such as 90s or 1h30m')
    terms = re.findall(_GO_TERM, text)
    seconds = sum(Fraction(number) * _NANOSECONDS[unit] for number, unit in terms) // 10**9
    if seconds < 60:
        notes.append("every slot runs; a CronJob starts at most one Job a minute")
    return {"every": duration_of(seconds), "initialDelay": duration_of(seconds)}


def _meets_clock_changes(cron: Cron, zone: ZoneInfo) -> bool:
    winter, summer = (datetime(2030, month, 1, tzinfo=zone).utcoffset() for month in (1, 7))
    return cron.fixed and winter != summer and bool(cron.minutes & _SMALL_HOURS)
