"""`ontick backfill`."""

import sys
from datetime import timedelta

import click

from ontick.api.task import ScheduledTask
from ontick.cli.cluster import flags, many
from ontick.cli.cluster.parameters import values_flag
from ontick.cli.cluster.session import Session
from ontick.cli.errors import CommandError, ExitCode
from ontick.cli.terminal.output import confirm, print_as, report, say
from ontick.client.requests import ask, with_values
from ontick.core.requests.request_syntax import RefusedError
from ontick.core.schedule import Span, TriggerError
from ontick.views.backfills import slots_to_backfill
from ontick.views.pauses import state_in_words
from ontick.views.run_words import stamp
from ontick.views.words import counted

_UNATTENDED_SLOTS = 100


@click.command("backfill")
@many.selection_flags("Every task in the namespace.", words_follow=True)
@click.argument("start", metavar="FROM")
@click.argument("end", metavar="TO")
@values_flag
@many.suspended_flag
@flags.asking
@flags.on_cluster
async def command(
    session: Session,
    selection: many.Selection,
    start: str,
    end: str,
    values: tuple[str, ...],
    include_suspended: bool,
    reason: str | None,
    patience: timedelta,
    output: str | None,
) -> None:
    """Run every slot in a range of past time, oldest first.

    Both ends count, and slots that have run before run again. A time without an offset is read in
    each task's zone. It shows how many slots there are and, on a terminal, asks first; elsewhere,
    more than 100 slots need --yes.

    \b
      ontick backfill report 2027-03-01 2027-03-07
      ontick backfill report 2027-03-01 2027-03-01 -p CUSTOMER=acme
      ontick backfill -l team=shop 2027-03-01T02:00:00Z 2027-03-01T05:00:00Z
    """
    chosen, now = await many.chosen_tasks(session, selection), session.clock.now()

    def request_for(task: ScheduledTask) -> tuple[Span, str]:
        try:
            slots = slots_to_backfill(task, start, end, now)
        except (RefusedError, TriggerError) as error:
            raise CommandError(str(error)) from None
        # Ask for the slots that are shown. The range may hold more by the time of the answer.
        request = f"backfill {stamp(slots.first)} {stamp(slots.last)}"
        return slots, with_values(request, task.spec, values)

    if not (name := selection.name):
        sizes = []

        def change_for(each: many.Chosen) -> many.Change:
            slots, request = request_for(each.task)
            sizes.append(slots.size)
            size = counted(slots.size, "run")
            return many.Change(each.raw, request, state_in_words(each.task, now), size)

        plan = many.plan_runs(chosen, change_for, now, output, include_suspended=include_suspended)
        _check_unattended(sum(sizes), selection)
        await many.act(session, selection, plan, many.by_request(session, patience, reason), output)
        return

    slots, request = request_for(chosen[0].task)
    first, last, size = stamp(slots.first), stamp(slots.last), counted(slots.size, "slot")
    if selection.dry_run and output:
        print_as(output, {"slots": slots.size, "first": first, "last": last})
        return
    say((name, "bold"), " has ", (size, "bold"), f" from {first} to {last}.", err=bool(output))
    if selection.dry_run:
        return
    _check_unattended(slots.size, selection)
    if sys.stdin.isatty() and not selection.yes:
        confirm("Run them?")
    accepted = await ask(session, chosen[0].raw, request, patience, reason)
    report(name, accepted.answer, output)


def _check_unattended(slots: int, selection: many.Selection) -> None:
    if slots > _UNATTENDED_SLOTS and not (selection.yes or selection.dry_run or sys.stdin.isatty()):
        message = f"more than {_UNATTENDED_SLOTS} slots need --yes, and these are {slots:,}"
        raise CommandError(message, ExitCode.USAGE)
