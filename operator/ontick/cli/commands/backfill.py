"""`ontick backfill`."""

import sys
from datetime import datetime, timedelta

import click

from ontick.api.task import ScheduledTask
from ontick.cli.cluster import flags
from ontick.cli.cluster.parameters import values_flag, with_values
from ontick.cli.cluster.requests import ask, report
from ontick.cli.cluster.session import Session, read_task
from ontick.cli.errors import CommandError, ExitCode
from ontick.cli.terminal.output import confirm, print_as, say
from ontick.core.requests.request_syntax import RefusedError, StartBackfill, backfill_slots
from ontick.core.schedule import Span, TriggerError, schedule_of
from ontick.views.following import counts_from, trigger_in_force
from ontick.views.run_words import stamp
from ontick.views.words import counted

_UNATTENDED_SLOTS = 100


@click.command("backfill")
@flags.task_name()
@click.argument("start", metavar="FROM")
@click.argument("end", metavar="TO")
@values_flag
@click.option("--dry-run", is_flag=True, help="Only count the slots.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@flags.asking
@flags.on_cluster
async def command(
    session: Session,
    name: str,
    start: str,
    end: str,
    values: tuple[str, ...],
    dry_run: bool,
    yes: bool,
    reason: str | None,
    patience: timedelta,
    output: str | None,
) -> None:
    """Run every slot in a range of past time, oldest first.

    Both ends count, and slots that have run before run again. A time without an offset is read in
    the task's zone. It shows how many slots there are and, on a terminal, asks first; elsewhere,
    more than 100 slots need --yes.

    \b
      ontick backfill report 2027-03-01 2027-03-07
      ontick backfill report 2027-03-01 2027-03-01 -p CUSTOMER=acme
    """
    task = await session.task(name)
    slots = _slots(read_task(task), StartBackfill(start, end), session.clock.now())
    first, last = stamp(slots.first), stamp(slots.last)
    # The slots that are shown, and not the range, which may hold more by the time of the answer.
    request = with_values(f"backfill {first} {last}", read_task(task).spec, values)
    if dry_run and output:
        print_as(output, {"slots": slots.size, "first": first, "last": last})
        return
    size = counted(slots.size, "slot")
    say((name, "bold"), " has ", (size, "bold"), f" from {first} to {last}.", err=bool(output))
    if dry_run:
        return
    if not yes:
        _confirm(slots)
    accepted = await ask(session, task, request, patience, reason)
    report(name, accepted.answer, output)


def _slots(task: ScheduledTask, request: StartBackfill, now: datetime) -> Span:
    trigger, created = trigger_in_force(task), counts_from(task)
    try:
        schedule = schedule_of(trigger, created=created) if trigger else None
        return backfill_slots(request, trigger, schedule, now)
    except (RefusedError, TriggerError) as error:
        raise CommandError(str(error)) from None


def _confirm(slots: Span) -> None:
    if sys.stdin.isatty():
        confirm("Run them?")
    elif slots.size > _UNATTENDED_SLOTS:
        raise CommandError(f"more than {_UNATTENDED_SLOTS} slots need --yes", ExitCode.USAGE)
