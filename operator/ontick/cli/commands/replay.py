"""`ontick replay`."""

from datetime import timedelta
from typing import Any

import click

from ontick.cli.cluster import dead_letters, flags, many
from ontick.cli.cluster.one_run import only_run, start, waiting_flags
from ontick.cli.cluster.session import Session, read_task


@click.command("replay")
@dead_letters.selection_flags
@click.argument("run", type=click.IntRange(min=1), required=False)
@dead_letters.since_flag
@waiting_flags
@flags.on_cluster
async def command(
    session: Session,
    selection: many.Selection,
    run: int | None,
    since: timedelta | None,
    **waiting: Any,
) -> None:
    """Try dead letters again.

    Each gets a fresh retry budget and the task's present spec, and keeps its parameters and its
    idempotency key. RUN may be left out if the task has only one dead letter.

    \b
      ontick replay report 12 --wait
      ontick replay -A --since 3h --reason "the database is back"
    """
    selection = dead_letters.checked_selection(selection, run, since)
    if name := selection.only_task:
        task = await session.task(name)
        run = run or only_run(name, read_task(task).status.dead_letters, "dead letter")
        await start(session, task, f"replay {run}", **waiting)
        return
    if waiting["wait"] or waiting["timeout"]:
        raise click.UsageError("--wait and --timeout follow one run; for many, use `ontick runs`")
    plan = await dead_letters.plan(session, selection, "replay", run, since)
    apply = many.by_request(session, waiting["patience"], waiting["reason"])
    await many.act(session, selection, plan, apply, waiting["output"])
