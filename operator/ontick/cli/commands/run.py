"""`ontick run`."""

import shlex
from datetime import timedelta
from typing import Any

import click

from ontick.api.scalars import format_duration
from ontick.cli import options
from ontick.cli.cluster import flags, many
from ontick.cli.cluster.one_run import refuse_to_wait, start, waiting_flags
from ontick.cli.cluster.parameters import values_flag
from ontick.cli.cluster.session import Session
from ontick.client.requests import with_values
from ontick.views.pauses import state_in_words


@click.command("run")
@many.selection_flags("Every task in the namespace.")
@values_flag
@click.option(
    "--at",
    type=options.time_text,
    metavar="TIME",
    help="Run at this time. Without an offset, it is in each task's own zone.",
)
@flags.duration("--after", help="Run after this delay.")
@many.suspended_flag
@waiting_flags
@flags.on_cluster
async def command(
    session: Session,
    selection: many.Selection,
    values: tuple[str, ...],
    at: str | None,
    after: timedelta | None,
    include_suspended: bool,
    **waiting: Any,
) -> None:
    """Run a task now, or at a later time.

    The run waits its turn under the task's concurrency policy, and leaves the schedule alone.
    A task that you name runs even if it is suspended.

    \b
      ontick run report
      ontick run report -p CUSTOMER=acme --reason "their input was fixed"
      ontick run db-migrate --wait && ./deploy
      ontick run report --after 2h
      ontick run -l team=shop
    """
    if at and after:
        raise click.UsageError("give --at or --after, but not both")
    time = format_duration(after) if after else at
    verb = shlex.join(("run-at", time)) if time else "run"
    chosen, now = await many.chosen_tasks(session, selection), session.clock.now()

    def change_for(each: many.Chosen) -> many.Change:
        request = with_values(verb, each.task.spec, values)
        return many.Change(each.raw, request, state_in_words(each.task, now))

    if selection.only_task:
        await start(session, chosen[0].raw, change_for(chosen[0]).request, **waiting)
        return
    refuse_to_wait(waiting)
    output, suspended_too = waiting["output"], include_suspended or bool(selection.name)
    plan = many.plan_runs(chosen, change_for, now, output, include_suspended=suspended_too)
    apply = many.by_request(session, waiting["patience"], waiting["reason"])
    await many.act(session, selection, plan, apply, output)
