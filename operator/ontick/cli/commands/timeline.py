"""`ontick timeline`."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import click

from ontick.api.model import Json
from ontick.api.scalars import format_duration, format_instant
from ontick.cli import options
from ontick.cli.cluster import flags
from ontick.cli.cluster.session import Target, connect, read_tasks
from ontick.cli.declared_tasks import declared_tasks
from ontick.cli.errors import CommandError
from ontick.cli.options import local_now
from ontick.cli.terminal.chart import column_chart
from ontick.cli.terminal.output import console, print_items, say, table
from ontick.kube.resources import TASKS
from ontick.views.policies import freeze_facts
from ontick.views.timeline import MOST_STARTS, Entry, Starts, TooManyStartsError, coming_starts
from ontick.views.words import counted, some_of

_MINUTE = timedelta(minutes=1)
_LONGEST = timedelta(days=31)
# The minutes that a column or the space between two labels may stand for.
_STEPS = (1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 720, 1440, 2880, 10080, 20160)
_LABEL_WIDTH = 8
_BUSIEST = 5
_NAMES_SHOWN = 12
_TOO_MANY = f"there are more than {MOST_STARTS:,} starts; use a shorter --for, or fewer tasks"


@click.command("timeline")
@options.files
@flags.duration("--for", "span", default="24h", help="How far to look, up to 31d.")
@options.after
@options.time_zone("The zone to show times in.", default="UTC", show_default=True)
@options.output("wide")
@flags.labels_and_namespaces
@flags.connection
def command(
    filenames: tuple[str, ...],
    words: tuple[str, ...],
    span: timedelta,
    after: str | None,
    time_zone: ZoneInfo,
    output: str | None,
    **parameters: Any,
) -> None:
    """Chart the coming starts across tasks, and name those that pile up.

    It reads the cluster, or with -f manifests. Jitter is included; tasks that are suspended, held
    or stalled are not, nor are slots in a freeze. With -o wide, every name is shown.

    \b
      ontick timeline -A
      ontick timeline -f tasks/ --for 7d
    """
    if span > _LONGEST:
        raise click.BadParameter("must be 31d or less", param_hint="--for")
    target, start = flags.take_target(parameters), options.instant(after, time_zone)
    if filenames or words:
        entries = _from_files(options.paths(filenames, words), target, start)
    else:
        entries = asyncio.run(_from_cluster(target))
    try:
        starts = coming_starts(entries, start, start + span)
    except TooManyStartsError:
        raise CommandError(_TOO_MANY) from None

    if output in ("json", "yaml"):
        print_items(output, _listed(starts, time_zone))
    elif starts:
        _draw(starts, start, span, time_zone)
        _name_the_busiest(starts, time_zone, len(entries) if output else _NAMES_SHOWN)
    else:
        say(f"Of {counted(len(entries), 'task')}, none starts within {format_duration(span)}.")
    if output not in ("json", "yaml"):
        _name_the_freezes(entries, start, start + span)


def _from_files(paths: tuple[str, ...], target: Target, start: datetime) -> list[Entry]:
    if target.selector:
        raise click.UsageError("-l selects tasks on a cluster, and does not go with -f")
    namespace = target.namespace or "default"
    return [
        Entry(
            task.namespace or namespace,
            task.name,
            task.spec,
            task.created or start,
            freezes=task.freezes,
        )
        for task in declared_tasks(paths, local_now(), namespace)
    ]


async def _from_cluster(target: Target) -> list[Entry]:
    async with connect(target) as session:
        return [Entry.of(task) for task in read_tasks(await session.select(TASKS))]


def _listed(starts: Starts, zone: ZoneInfo) -> Iterable[Json]:
    if sum(crowd.size for crowd in starts.values()) > MOST_STARTS:
        raise CommandError(_TOO_MANY)
    return (
        {"time": format_instant(minute.astimezone(zone)), "tasks": crowd.names()}
        for minute, crowd in starts.items()
    )


def _draw(starts: Starts, start: datetime, span: timedelta, zone: ZoneInfo) -> None:
    room = min(max(console().width, 40), 160) - 7
    step = next(step for step in _STEPS if span / _MINUTE / step <= room)
    gap = next(gap for gap in _STEPS if gap >= _LABEL_WIDTH * step and gap % step == 0)
    # Columns and labels fall on round times of the day on which the chart begins.
    midnight = start.astimezone(zone).replace(hour=0, minute=0, second=0).astimezone(UTC)
    width = step * _MINUTE
    first, last = (start - midnight) // width, (start + span - midnight) // width

    values = [0] * (last - first + 1)
    for minute, crowd in starts.items():
        column = (minute - midnight) // width - first
        values[column] = max(values[column], crowd.size)
    labels = {
        column - first: _label((midnight + column * width).astimezone(zone), gap)
        for column in range(first, last + 1)
        if column * step % gap == 0
    }
    say(
        ("Tasks that start in the same minute", "bold"),
        f", for {format_duration(span)} from {start.astimezone(zone):%a %Y-%m-%d %H:%M %Z}",
    )
    say()
    column_chart(values, labels)


def _label(time: datetime, gap: int) -> str:
    """A label stays near its day even if the clocks have gone back since the chart began."""
    return f"{time + timedelta(hours=2):%a %d}" if gap >= 1440 else f"{time:%H:%M}"


def _name_the_busiest(starts: Starts, zone: ZoneInfo, limit: int) -> None:
    crowds = defaultdict(list)  # The same crowd every hour is one line, not five.
    for minute, crowd in starts.items():
        if crowd.size > 1:
            crowds[crowd].append(minute.astimezone(zone))
    say()
    if not crowds:
        say("No two tasks start in the same minute.")
        return
    busiest = sorted(crowds, key=lambda crowd: -crowd.size)[:_BUSIEST]
    rows = ((_when(crowds[each]), str(each.size), some_of(each.names(), limit)) for each in busiest)
    table(("BUSIEST", "TASKS", "NAMES"), rows)


def _name_the_freezes(entries: list[Entry], start: datetime, end: datetime) -> None:
    freezes = (each for entry in entries for each in entry.freezes if each.from_ < end)
    for (label, words), tasks in Counter(freeze_facts(freezes, start)).items():
        say((f"{label} {words} ({counted(tasks, 'task')})", "yellow"))


def _when(minutes: Iterable[datetime]) -> str:
    first, *others = minutes
    return f"{first:%a %H:%M}" + (f" and {len(others):,} more" if others else "")
