"""`ontick next`."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import click
from pydantic import ValidationError

from ontick.api.model import Json, first_fault
from ontick.api.scalars import format_duration, format_instant
from ontick.api.spec import TaskSpec, Trigger
from ontick.cli import options
from ontick.cli.declared_tasks import DeclaredTask, declared_tasks
from ontick.cli.errors import CommandError
from ontick.cli.options import local_now
from ontick.cli.terminal.output import print_as, say, table
from ontick.core.policy.applying import freeze_drops_slots
from ontick.core.schedule import Schedule, TriggerError, jitter_offset, schedule_of, source_of
from ontick.core.schedule.zones import load_zone
from ontick.views.policies import freeze_facts, inherited_facts
from ontick.views.schedule_words import in_words
from ontick.views.words import relative, some_of

_SECOND = timedelta(seconds=1)
_ORIGINS_SHOWN = 3


@dataclass(frozen=True)
class _Preview:
    task: DeclaredTask
    schedule: Schedule | None
    zone: ZoneInfo
    after: datetime
    slots: list[datetime]


@click.command("next", options_metavar="(EXPRESSION | -f PATH...) [OPTIONS]")
@options.files
@options.time_zone("The expression's zone, UTC by default. With -f, the zone to show times in.")
@options.after
@click.option(
    "--count", type=click.IntRange(1, 100_000), default=5, show_default=True, help="How many slots."
)
@options.output()
def command(
    filenames: tuple[str, ...],
    words: tuple[str, ...],
    time_zone: ZoneInfo | None,
    after: str | None,
    count: int,
    output: str | None,
) -> None:
    """Show the coming slots of a cron expression or of manifests.

    \b
      ontick next "30 2 * * *" --time-zone Europe/Berlin
      ontick next -f task.yaml --after 2027-03-01 --count 10
    """
    if filenames:
        tasks = declared_tasks(filenames + words, local_now())
    else:
        tasks = [_from_expression(words, time_zone)]
    previews = [_preview(task, time_zone, after, count) for task in tasks]
    if output:
        print_as(output, [_as_json(each) for each in previews])
        return
    for index, preview in enumerate(previews):
        if index:
            say()
        _show(preview)


def _from_expression(words: tuple[str, ...], zone: ZoneInfo | None) -> DeclaredTask:
    if not words:
        raise click.UsageError("give a cron expression, or manifests with -f")
    if len(words) > 1:
        raise click.UsageError('put the expression in quotes, as in: ontick next "* * * * *"')
    try:
        trigger = Trigger(cron=words[0], time_zone=zone.key if zone else "UTC")
        schedule_of(trigger, created=local_now())
    except ValidationError as error:
        raise CommandError(first_fault(error)) from None
    except TriggerError as error:
        raise CommandError(error.cause.replace("spec.trigger.timeZone", "--time-zone")) from None
    return DeclaredTask(words[0].strip(), "", TaskSpec.model_construct(trigger=trigger))


def _preview(
    task: DeclaredTask, shown_in: ZoneInfo | None, start: str | None, count: int
) -> _Preview:
    trigger = task.spec.trigger
    zone = shown_in or load_zone(trigger.time_zone if trigger else "UTC")
    after = options.instant(start, zone)
    if trigger is None or not trigger.has_kind:
        return _Preview(task, None, zone, after, [])
    schedule = schedule_of(trigger, created=task.created or after)
    # The first slot may be the very moment of creation, for which `after` stands in.
    source = source_of(trigger)
    from_creation = not task.created and source.delay_from_creation is not None
    slots = schedule.slots_after(after - _SECOND if from_creation else after)
    known = 1 if source.follows_own_runs else count
    return _Preview(task, schedule, zone, after, list(islice(slots, known)))


def _as_json(preview: _Preview) -> Json:
    times = {slot: format_instant(slot.astimezone(preview.zone)) for slot in preview.slots}
    frozen = [text for slot, text in times.items() if _frozen(preview.task, slot)]
    listed = {"name": preview.task.name, "times": list(times.values())}
    return listed | {"frozen": frozen} if frozen else listed


def _frozen(task: DeclaredTask, slot: datetime) -> list[str]:
    """A remark, if the slot comes due in a freeze."""
    trigger = task.spec.trigger
    due = slot + jitter_offset(trigger, task.namespace or "default", task.name) if trigger else slot
    if not any(each.covers(due) for each in task.freezes):
        return []
    return [f"frozen: {'gets no run' if freeze_drops_slots(task.spec) else 'runs afterwards'}"]


def _show(preview: _Preview) -> None:
    say((preview.task.name, "bold"), ": ", in_words(preview.task.spec.trigger))
    pattern = "%a %Y-%m-%d %H:%M" + (":%S" if any(slot.second for slot in preview.slots) else "")
    rows = [
        (
            slot.astimezone(preview.zone).strftime(f"{pattern} %Z"),
            (relative(slot, preview.after), "dim"),
            (
                "; ".join(
                    [*_frozen(preview.task, slot), *_remarks(preview.schedule, previous, slot)]
                ),
                "yellow",
            ),
        )
        for previous, slot in pairwise([preview.after, *preview.slots])
        if preview.schedule
    ]
    table((), rows, indent="  ")
    for caveat in _caveats(preview):
        say("  ", (caveat, "yellow"))
    task = preview.task
    freezes = task.freezes
    if source_of(task.spec.trigger).runs_once:  # Of all its days off, one matters.
        freezes = [each for each in freezes if any(map(each.covers, preview.slots))]
    for label, words in (*inherited_facts(task.inherited), *freeze_facts(freezes, preview.after)):
        say("  ", (f"{label} {words}", "dim"))


def _remarks(schedule: Schedule, previous: datetime, slot: datetime) -> Iterator[str]:
    wall = slot.astimezone(schedule.zone)
    if shift := _offset(wall) - _offset(previous.astimezone(schedule.zone)):
        direction = "forward" if shift > timedelta(0) else "back"
        yield f"clocks went {direction} {format_duration(abs(shift))}"
    if not schedule.crons:
        return
    naming, origins = schedule.naming(slot), schedule.moved_from(slot)
    if origins:
        days = some_of([f"{day:%a %Y-%m-%d}" for day in origins], _ORIGINS_SHOWN)
        yield f"also stands for {days}" if naming else f"moved from {days}"
    elif not naming:
        yield "moved out of the missing hour"
    if _offset(wall.replace(fold=1)) != _offset(wall) and all(cron.fixed for cron in naming):
        yield f"{wall:%H:%M} comes twice today, and only the first counts"


def _offset(wall: datetime) -> timedelta:
    return wall.utcoffset() or timedelta(0)


def _caveats(preview: _Preview) -> Iterator[str]:
    task, trigger = preview.task, preview.task.spec.trigger
    if trigger is None or not trigger.has_kind:
        return
    source = source_of(trigger)
    if name := source.upstream:
        yield f"It runs each time {name} succeeds for a newer slot, and for that same slot."
    elif not preview.slots:
        yield "It never fires from this time on."
    if preview.schedule and any(cron.either_day for cron in preview.schedule.crons):
        yield "Both day fields are restricted, so it fires when either one matches."
    if not task.created and source.delay_from_creation is not None:
        yield "Counted as if the task were created at the start of this preview."
    if source.follows_own_runs:
        yield "Later slots depend on when each run ends."
    if trigger.jitter and task.namespace:
        offset = jitter_offset(trigger, task.namespace, task.name)
        yield f"Jitter starts each run {format_duration(offset)} after its slot."
    elif trigger.jitter:
        yield f"Jitter starts each run up to {format_duration(trigger.jitter)} after its slot."
    if task.spec.suspend or task.spec.cancel:
        yield f"None runs while spec.{'cancel' if task.spec.cancel else 'suspend'} is true."
