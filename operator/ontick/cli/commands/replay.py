"""`ontick replay`."""

from typing import Any

import click

from ontick.cli.cluster import flags
from ontick.cli.cluster.choosing import only_run
from ontick.cli.cluster.session import Session, read_task
from ontick.cli.cluster.starting import start, waiting_flags


@click.command("replay")
@flags.task_name()
@click.argument("run", type=click.IntRange(min=1), required=False)
@waiting_flags
@flags.on_cluster
async def command(session: Session, name: str, run: int | None, **waiting: Any) -> None:
    """Try a dead letter again.

    It gets a fresh retry budget and the task's present spec, and keeps its idempotency key. RUN
    may be left out if the task has only one dead letter.
    """
    if run is None:
        run = only_run(name, read_task(await session.task(name)).status.dead_letters, "dead letter")
    await start(session, name, f"replay {run}", **waiting)
