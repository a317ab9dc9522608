"""The faults of a trigger that the schema cannot see, and the traps in one that has none."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from ontick.api.model import Json
from ontick.api.spec import TaskSpec, Trigger
from ontick.api.status import TaskStatus
from ontick.core.schedule import Schedule, TriggerError, schedule_of, source_of
from ontick.core.schedule.cron import parse_cron
from ontick.core.schedule.exclusions import parse_exclusion
from ontick.core.schedule.zones import load_zone, parse_time
from ontick.manifests.checks.expectations import check_expectations
from ontick.manifests.checks.traps import traps
from ontick.manifests.faults import Fault, Path

_TRIGGER = ("spec", "trigger")
_TINY_LATENESS = timedelta(seconds=10)


def check_trigger_fields(trigger: Json) -> Iterator[Fault]:
    """Parse each field by itself, because `schedule_of` stops at the first fault."""
    cron, exclusions = trigger.get("cron"), trigger.get("except")
    for line in cron.splitlines() if isinstance(cron, str) else ():
        if line.strip():
            yield from _attempt(parse_cron, line, ("cron",))
    yield from _attempt(load_zone, trigger.get("timeZone"), ("timeZone",))
    zone = load_zone("UTC")
    with suppress(ValueError):
        zone = load_zone(str(trigger.get("timeZone")))
    for name in ("at", "notBefore", "notAfter"):
        yield from _attempt(partial(parse_time, zone=zone), trigger.get(name), (name,))
    for index, text in enumerate(exclusions if isinstance(exclusions, list) else ()):
        yield from _attempt(partial(parse_exclusion, zone=zone), text, ("except", index))


def _attempt(parse: Callable[[str], object], text: object, path: Path) -> Iterator[Fault]:
    if not isinstance(text, str):
        return
    try:
        parse(text)
    except ValueError as error:
        yield Fault(_TRIGGER + path, str(error))


def check_schedule(spec: TaskSpec, now: datetime) -> Iterator[Fault]:
    """For a trigger whose fields are each sound."""
    if spec.max_lateness and spec.max_lateness < _TINY_LATENESS:
        yield Fault(
            ("spec", "maxLateness"),
            "is so short that a busy moment or a change of leader will miss slots",
            warning=True,
        )
    if spec.ttl_after_finished is not None and _never_ends(spec):
        cause = "has no effect, because this task always has a slot to come"
        yield Fault(("spec", "ttlAfterFinished"), cause, warning=True)
    if spec.trigger and spec.trigger.has_kind:
        yield from check_trigger(spec.trigger, now)
        yield from check_expectations(spec, spec.trigger, now)


def _never_ends(spec: TaskSpec) -> bool:
    source = source_of(spec.trigger)
    if spec.cron_job_ref or source.upstream:
        return True
    return bool(spec.trigger and not (source.runs_once or spec.trigger.not_after))


def check_trigger(trigger: Trigger, now: datetime) -> Iterator[Fault]:
    try:
        schedule = schedule_of(trigger, created=now)
    except TriggerError as error:
        yield Fault((*_TRIGGER, error.field), error.cause)
        return
    for field, warning in traps(trigger, schedule, now):
        yield Fault((*_TRIGGER, field), warning, warning=True)
    source = source_of(trigger)
    opens = min(source.cursor(TaskStatus(), now), now - timedelta(seconds=1))
    if not (source.upstream or schedule.next_after(opens)):
        field = "cron" if trigger.cron else "at"
        cause = _why_never(trigger, schedule, now)
        yield Fault((*_TRIGGER, field), f"never fires: {cause}", warning=True)


def _why_never(trigger: Trigger, schedule: Schedule, now: datetime) -> str:
    if schedule.end < now.timestamp():
        return "its time has passed"
    written = trigger.to_json()
    limiting = ("notBefore", "notAfter", "weekInterval", "except")
    if bounds := [name for name in limiting if written.get(name)]:
        return f"no such time is left by {' and '.join(bounds)}"
    return "no day has such a time"
