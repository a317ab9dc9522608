"""`ontick run`."""

from typing import Any

import click

from ontick.cli.cluster import flags, many
from ontick.cli.cluster.one_run import refuse_to_wait, start, waiting_flags
from ontick.cli.cluster.parameters import values_flag
from ontick.cli.cluster.session import Session
from ontick.client.requests import with_values
from ontick.views.pauses import state_in_words


@click.command("run")
@many.selection_flags("Every task in the namespace.")
@values_flag
@many.suspended_flag
@waiting_flags
@flags.on_cluster
async def command(
    session: Session,
    selection: many.Selection,
    values: tuple[str, ...],
    include_suspended: bool,
    **waiting: Any,
) -> None:
    """Run a task now.

    The run waits its turn under the task's concurrency policy, and leaves the schedule alone.
    A task that you name runs even if it is suspended.

    \b
      ontick run report
      ontick run report -p CUSTOMER=acme --reason "their input was fixed"
      ontick run db-migrate --wait && ./deploy
      ontick run -l team=shop
    """
    chosen, now = await many.chosen_tasks(session, selection), session.clock.now()

    def change_for(each: many.Chosen) -> many.Change:
        request = with_values("run", each.task.spec, values)
        return many.Change(each.raw, request, state_in_words(each.task, now))

    if selection.only_task:
        await start(session, chosen[0].raw, change_for(chosen[0]).request, **waiting)
        return
    refuse_to_wait(waiting)
    output, suspended_too = waiting["output"], include_suspended or bool(selection.name)
    plan = many.plan_runs(chosen, change_for, now, output, include_suspended=suspended_too)
    apply = many.by_request(session, waiting["patience"], waiting["reason"])
    await many.act(session, selection, plan, apply, output)
