"""`ontick run`."""

from typing import Any

import click

from ontick.cli.cluster import flags
from ontick.cli.cluster.session import Session
from ontick.cli.cluster.starting import start, waiting_flags


@click.command("run")
@flags.task_name()
@waiting_flags
@flags.on_cluster
async def command(session: Session, name: str, **waiting: Any) -> None:
    """Run a task now, even if it is suspended.

    The run waits its turn under the task's concurrency policy, and leaves the schedule alone.

    \b
      ontick run report
      ontick run db-migrate --wait && ./deploy
    """
    await start(session, name, "run", **waiting)
