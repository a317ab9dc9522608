"""`ontick audit`."""

import asyncio
import shlex
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import click

from ontick.api.spec import TaskSpec
from ontick.audit.files import read_inventory
from ontick.audit.findings import Reason
from ontick.audit.inventory import Inventory
from ontick.audit.report import Item, audit
from ontick.cli import options
from ontick.cli.cluster import flags
from ontick.cli.cluster.inventory import list_inventory
from ontick.cli.cluster.session import Target, connect
from ontick.cli.errors import ExitCode
from ontick.cli.options import local_now
from ontick.cli.terminal.notes import print_fault
from ontick.cli.terminal.output import Part, print_as, say, table
from ontick.core.schedule.zones import load_zone
from ontick.manifests.documents import Reader
from ontick.views.timeline import Crowd, Entry, coming_starts
from ontick.views.words import counted, some_of

# With the lines around them, these fill a screen of 24.
_ROWS, _BUSIEST = 13, 3
_NAMES_SHOWN = 3
_LOOK_AHEAD = timedelta(days=1)


@click.command("audit")
@options.files
@click.option("--strict", is_flag=True, help="Exit 1 if there is a finding.")
@click.option(
    "--ignore",
    "ignored",
    multiple=True,
    type=click.Choice([reason.value for reason in Reason]),
    metavar="FINDING",
    help="Leave out this kind of finding, such as NoTimeZone. Repeatable.",
)
@options.time_zone("The zone of CronJobs that name none: that of the controller manager.")
@options.output("wide")
@flags.labels_and_namespaces
@flags.connection
def command(
    filenames: tuple[str, ...],
    words: tuple[str, ...],
    strict: bool,
    ignored: tuple[str, ...],
    time_zone: ZoneInfo | None,
    output: str | None,
    **parameters: Any,
) -> None:
    """Find CronJobs that fail, hang, or have a wrong schedule.

    It reads the cluster, or with -f manifests, and changes nothing. The cluster needs no ontick,
    and you need only the role view. With -o wide, every finding is shown.

    \b
      ontick audit -A
      helm template shop ./chart | ontick audit --strict -f -
    """
    target, reader = flags.take_target(parameters), None
    if filenames or words:
        if target.selector:
            raise click.UsageError("-l selects CronJobs on a cluster, and does not go with -f")
        reader, now = Reader(options.paths(filenames, words)), local_now()
        inventory = read_inventory(reader, target.namespace, now)
        for fault in reader.file_faults:
            print_fault(fault, err=True)
        where = "the input"
    else:
        inventory, now, where = asyncio.run(_from_cluster(target))

    zone = time_zone.key if time_zone else None
    items = audit(inventory, now, default_zone=zone, ignored=set(map(Reason, ignored)))
    if output in ("json", "yaml"):
        print_as(output, {"items": [item.to_json() for item in items]})
    elif items:
        _summarise(items)
        _list_findings(items, None if output else _ROWS)
        _name_the_busiest(items, now, time_zone or load_zone("UTC"))
        say()
        say(*_next_step(items, inventory, target, reader, zone))
    elif not (reader and reader.failed):
        say(f"There are no CronJobs in {where}.")
    if (reader and reader.failed) or (strict and any(item.findings for item in items)):
        raise SystemExit(ExitCode.FAILED)


async def _from_cluster(target: Target) -> tuple[Inventory, datetime, str]:
    async with connect(target) as session:
        inventory = await list_inventory(session)
        labels = f" with the labels {target.selector}" if target.selector else ""
        return inventory, session.clock.now(), session.where + labels


def _summarise(items: list[Item]) -> None:
    found = sum(bool(item.findings) for item in items)
    stopped = sum(item.is_stopped and not item.findings for item in items)
    say(
        (f"{counted(len(items), 'CronJob')}: ", "bold"),
        (f"{found:,} with findings", "red" if found else "green"),
        f", {len(items) - found - stopped:,} without",
        f", {stopped:,} suspended" if stopped else "",
    )


def _list_findings(items: list[Item], most_rows: int | None) -> None:
    """The kinds of finding take turns for the rows, so that a common one hides no other."""
    by_reason: dict[Reason, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for item in items:
        for reason, message in item.findings:
            by_reason[reason][item.name].append(message)
    kinds = [reason for reason in Reason if reason in by_reason]
    turns = sorted(
        (turn, kind.rank, kind) for kind in kinds for turn in range(len(by_reason[kind]))
    )
    shown = Counter(kind for *_, kind in turns[:most_rows])

    rows: list[tuple[Part, Part, Part, Part]] = []
    for reason in kinds:
        style = "red" if reason.rank <= Reason.NEVER_FIRES.rank else "yellow"
        for index, name in enumerate(sorted(by_reason[reason])[: shown[reason]]):
            count = "" if index else f"{len(by_reason[reason]):,}"
            rows.append(((reason, style), count, name, "; ".join(by_reason[reason][name])))
    if rows:
        say()
        table(("FINDING", "COUNT", "CRONJOB", "DETAIL"), rows)
    if hidden := len(turns) - len(rows):
        say((f"{hidden:,} more are shown with -o wide.", "dim"))


def _name_the_busiest(items: list[Item], now: datetime, zone: ZoneInfo) -> None:
    entries = [
        Entry(
            item.cron_job.namespace,
            item.cron_job.name,
            TaskSpec.model_construct(trigger=item.timetable.trigger),
            item.cron_job.last_slot or item.cron_job.created or now,
        )
        for item in items
        if item.timetable and not item.is_stopped
    ]
    first_minute: dict[Crowd, datetime] = {}  # The same crowd every hour is one line.
    for minute, crowd in coming_starts(entries, now, now + _LOOK_AHEAD).items():
        if crowd.size > 1:
            first_minute.setdefault(crowd, minute.astimezone(zone))
    rows = [
        (f"{first_minute[crowd]:%H:%M %Z}", f"{crowd.size:,}", some_of(crowd.names(), _NAMES_SHOWN))
        for crowd in sorted(first_minute, key=lambda crowd: -crowd.size)[:_BUSIEST]
    ]
    if rows:
        say()
        table(("BUSIEST", "STARTS", "CRONJOBS"), rows)


def _next_step(
    items: list[Item], inventory: Inventory, target: Target, reader: Reader | None, zone: str | None
) -> tuple[Part, Part]:
    unfollowed = any(item.task is None for item in items)
    in_zone = ["--time-zone", zone] if zone else []
    if reader:
        why, words = "Next, see how they run on the cluster", ["audit", "-A", *in_zone]
    elif unfollowed:
        install = "" if inventory.uses_ontick else "install ontick and "
        why = f"Next, {install}watch them for history and alerts"
        words = ["migrate", "--watch", *_scope(target, "--all"), *in_zone]
    else:
        why, words = "Next, ask their tasks", ["list", "--problems", *_scope(target)]
    return f"{why}: ", (shlex.join(["ontick", *words]), "bold")


def _scope(target: Target, *otherwise: str) -> list[str]:
    """The flags that aim another command at the same objects."""
    given = {
        "-n": None if target.all_namespaces else target.namespace,
        "-l": target.selector,
        "--context": target.context,
        "--kubeconfig": target.kubeconfig,
    }
    words = ["-A"] if target.all_namespaces else [] if target.selector else list(otherwise)
    return words + [word for flag, value in given.items() if value for word in (flag, value)]
