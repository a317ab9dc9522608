"""`ontick replay`."""

from datetime import timedelta
from typing import Any

import click

from ontick.cli.cluster import flags, letters, many
from ontick.cli.cluster.choosing import only_run
from ontick.cli.cluster.session import Session, read_task
from ontick.cli.cluster.starting import start, waiting_flags


@click.command("replay")
@letters.scope_flags
@click.argument("run", type=click.IntRange(min=1), required=False)
@letters.since_flag
@waiting_flags
@flags.on_cluster
async def command(
    session: Session, scope: many.Scope, run: int | None, since: timedelta | None, **waiting: Any
) -> None:
    """Try dead letters again.

    Each gets a fresh retry budget and the task's present spec, and keeps its parameters and its
    idempotency key. RUN may be left out if the task has only one dead letter.

    \b
      ontick replay report 12 --wait
      ontick replay -A --since 3h --reason "the database is back"
    """
    scope = letters.letter_scope(scope, run, since)
    if name := scope.only_task:
        task = await session.task(name)
        run = run or only_run(name, read_task(task).status.dead_letters, "dead letter")
        await start(session, task, f"replay {run}", **waiting)
        return
    if waiting["wait"] or waiting["timeout"]:
        raise click.UsageError("--wait and --timeout follow one run; for many, use `ontick runs`")
    plan = await letters.plan_letters(session, scope, "replay", run, since)
    apply = many.by_request(session, waiting["patience"], waiting["reason"])
    await many.act(session, scope, plan, apply, waiting["output"])
