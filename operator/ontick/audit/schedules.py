"""What is wrong with a CronJob's schedule."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from ontick.api.spec import Trigger
from ontick.audit.findings import Finding, Reason
from ontick.core.cronjob.spec import CronJobError, CronJobSpec
from ontick.core.cronjob.trigger import trigger_of
from ontick.core.schedule import Schedule, schedule_of
from ontick.core.schedule.cron import Cron, parse_cron
from ontick.core.schedule.minutes import DAY
from ontick.core.schedule.zones import stretches
from ontick.manifests.checks.traps import cron_traps

_SECOND = timedelta(seconds=1)


@dataclass(frozen=True)
class Timetable:
    """A CronJob's schedule, as a task would have it."""

    trigger: Trigger
    cron: Cron | None
    """None for `@every`."""
    names_zone: bool
    zone_is_known: bool
    """If not, UTC stands in for the controller manager's zone."""

    @classmethod
    def of(cls, spec: CronJobSpec, default_zone: str | None) -> "Timetable":
        """Raises CronJobError."""
        named = "timeZone" in trigger_of(spec, None, [])
        trigger = Trigger.model_validate(trigger_of(spec, default_zone, []))
        cron = parse_cron(trigger.cron) if trigger.cron else None
        if cron and _only_tasks_know(cron, spec.schedule):
            raise CronJobError("schedule", "a CronJob knows no L, no #, and no 7 for Sunday")
        return cls(trigger, cron, named, named or default_zone is not None)

    @property
    def depends_on_zone(self) -> bool:
        """`*/5 * * * *` is every five minutes in any zone."""
        return self.cron is not None and set(self.cron.text.split()[1:]) - {"*", "*/1"} != set()

    def after(self, last_slot: datetime) -> Schedule:
        """An `@every` counts from the last slot."""
        return schedule_of(self.trigger, created=last_slot)

    def names(self, slot: datetime) -> bool:
        return self.after(slot).next_after(slot - _SECOND) == slot


def _only_tasks_know(cron: Cron, written: str) -> bool:
    _, _, day, _, weekday = cron.text.split()
    seventh = not written.split()[-1].startswith("@") and re.search("(?<!/)7", written.split()[-1])
    return bool(re.search("[L#]", day + weekday) or seventh)


def check_schedule(timetable: Timetable, now: datetime) -> Iterator[Finding]:
    if (cron := timetable.cron) is None:
        return
    if timetable.after(now).next_after(now) is None:
        yield Finding(Reason.NEVER_FIRES, f'"{cron.text}" names a date that does not exist')
        return
    for trap in cron_traps(cron):
        yield Finding(Reason.SCHEDULE_TRAP, f'"{cron.text}": {trap.effect}')
    if message := _next_clock_change(cron, timetable.trigger.time_zone, now):
        yield Finding(Reason.CLOCK_CHANGE, message)
    if timetable.depends_on_zone and not timetable.names_zone:
        message = f'"{cron.text}" is read in the controller manager\'s zone; set spec.timeZone'
        yield Finding(Reason.NO_TIME_ZONE, message)


@lru_cache(maxsize=4096)
def _next_clock_change(cron: Cron, zone_name: str, now: datetime) -> str | None:
    """A schedule with `*` in its hours is a rate, and nobody misses one particular hour of it."""
    zone = schedule_of(Trigger(cron=cron.text, time_zone=zone_name), created=now).zone
    start = int(now.timestamp())
    change = next((each for each in stretches(zone, start, start + 366 * DAY) if each.shift), None)
    if change is None or re.search(r"\*|^0-23$", cron.text.split()[1]):
        return None
    # The wall times that are left out or repeated, written as if they were in UTC.
    first = datetime.fromtimestamp(change.start + change.offset - max(change.shift, 0), UTC)
    on_the_wall = schedule_of(Trigger(cron=cron.text), created=now)
    slots = on_the_wall.span(first - _SECOND, first + (abs(change.shift) - 1) * _SECOND)
    if slots is None:
        return None
    what = "is skipped" if change.shift > 0 else "runs twice"
    return f"{slots.first:%H:%M on %Y-%m-%d} {what}, when the clocks change in {zone_name}"
