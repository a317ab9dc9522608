"""`ontick dismiss`."""

from datetime import timedelta

import click

from ontick.cli.cluster import dead_letters, flags, many
from ontick.cli.cluster.one_run import only_run
from ontick.cli.cluster.session import Session
from ontick.cli.terminal.output import report
from ontick.client.connection import read_task
from ontick.client.requests import ask
from ontick.views.advice import can_dismiss_problem


@click.command("dismiss")
@dead_letters.selection_flags
@click.argument("run", type=click.IntRange(min=1), required=False)
@dead_letters.since_flag
@flags.asking
@flags.on_cluster
async def command(
    session: Session,
    selection: many.Selection,
    run: int | None,
    since: timedelta | None,
    reason: str | None,
    patience: timedelta,
    output: str | None,
) -> None:
    """Drop dead letters, with their Jobs and logs.

    RUN may be left out if the task has only one dead letter. If it has none, this ends the
    problem MissingSlots or Failing.

    \b
      ontick dismiss report 12
      ontick dismiss -l team=shop --since 3h
    """
    selection = dead_letters.checked_selection(selection, run, since)
    if name := selection.only_task:
        task = await session.task(name)
        status, request = read_task(task).status, "dismiss"
        if run or status.dead_letters or not can_dismiss_problem(status):
            request += f" {run or only_run(name, status.dead_letters, 'dead letter')}"
        accepted = await ask(session, task, request, patience, reason)
        report(name, accepted.answer, output)
        return
    chosen = await many.chosen_tasks(session, selection)
    plan = dead_letters.plan(chosen, selection, "dismiss", run, since, session.clock.now())
    await many.act(session, selection, plan, many.by_request(session, patience, reason), output)
