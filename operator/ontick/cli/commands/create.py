"""`ontick create`."""

import asyncio
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import click

from ontick.api.model import Json
from ontick.api.scalars import format_duration, format_instant
from ontick.cli import options
from ontick.cli.cluster import flags
from ontick.cli.cluster.session import Target, connect
from ontick.cli.errors import CommandError
from ontick.cli.terminal.output import print_as, remark, say
from ontick.client.submitting import When, manifest, post
from ontick.core.schedule.sources import JUST_PAST
from ontick.core.schedule.zones import parse_time
from ontick.manifests.checks.tasks import check_task
from ontick.manifests.faults import dotted


@click.command("create")
@click.argument("name")
@click.argument("words", nargs=-1, metavar="[-- COMMAND...]")
@click.option("--image", required=True, metavar="IMAGE", help="The image to run.")
@click.option("--cron", metavar="SCHEDULE", help='Run by a cron schedule, such as "0 3 * * *".')
@flags.duration("--every", help="Run at this interval.")
@click.option("--at", type=options.time_text, metavar="TIME", help="Run once, at this time.")
@flags.duration("--after", help="Run once, after this delay.")
@options.time_zone("The zone of --cron and --at. By default UTC.")
@flags.duration("--ttl", help="Delete a task of --at or --after this long after it has finished.")
@click.option(
    "--dry-run",
    type=click.Choice(["client", "server"]),
    is_flag=False,
    flag_value="client",
    help="Create nothing. With server, the API server checks the task too.",
)
@options.output()
@flags.connection
def command(dry_run: str | None, output: str | None, **given: Any) -> None:
    """Create a task, without writing a manifest.

    \b
      ontick create report --image report:3 --cron "0 3 * * *" -- ./report --full
      ontick create mail-4711 --image mail:3 --after 1h --ttl 1d
      ontick create report --image report:3 --every 15m --dry-run -o yaml > report.yaml
    """
    target = flags.take_target(given)
    wanted = _Wanted(**given)
    if dry_run == "client":
        task = wanted.task(target.namespace, options.local_now())
    else:
        task = asyncio.run(_create(target, wanted, dry_run=bool(dry_run)))
    if output:
        print_as(output, task)
    else:
        say((wanted.name, "bold"), ": created", " (dry run)" if dry_run else "")


@dataclass(frozen=True)
class _Wanted:
    name: str
    words: tuple[str, ...]
    image: str
    cron: str | None
    every: timedelta | None
    at: str | None
    after: timedelta | None
    time_zone: ZoneInfo | None
    ttl: timedelta | None

    def __post_init__(self) -> None:
        if sum(each is not None for each in (self.cron, self.every, self.at, self.after)) != 1:
            raise click.UsageError("give one of --cron, --every, --at and --after")
        if self.ttl and not (self.at or self.after):
            raise click.UsageError("--ttl goes with --at or --after; other tasks never finish")

    def task(self, namespace: str | None, now: datetime) -> Json:
        """The manifest, after the checks of `ontick validate`."""
        spec = {
            "trigger": self._trigger(now),
            "image": self.image,
            "command": list(self.words) or None,
            "ttlAfterFinished": self.ttl and format_duration(self.ttl),
        }
        task = manifest(_given({"name": self.name, "namespace": namespace}), _given(spec))
        for fault in sorted(check_task(task, now)[1], key=lambda fault: fault.warning):
            text = f"{dotted(fault.path)}: {fault.message}"
            if not fault.warning:
                raise CommandError(text)
            remark(("warning: ", "yellow"), text)
        return task

    def _trigger(self, now: datetime) -> Json:
        if self.at:
            try:
                time = parse_time(self.at, self.time_zone or ZoneInfo("UTC"))
            except ValueError as error:
                raise click.BadParameter(str(error), param_hint="--at") from None
            if time < now - JUST_PAST:
                raise CommandError(f"{format_instant(time)} is in the past, so it would never run")
        return _given(
            {
                "cron": self.cron,
                "every": self.every and format_duration(self.every),
                "at": format_instant(When(after=self.after).time(now)) if self.after else self.at,
                "timeZone": self.time_zone and self.time_zone.key,
            }
        )


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


async def _create(target: Target, wanted: _Wanted, *, dry_run: bool) -> Json:
    async with connect(target) as session:
        task = wanted.task(session.namespace, await session.now())
        created = await post(session, task, dry_run=dry_run)
    created["metadata"].pop("managedFields", None)
    return created
