"""`ontick run`."""

from typing import Any

import click

from ontick.cli.cluster import flags
from ontick.cli.cluster.one_run import start, waiting_flags
from ontick.cli.cluster.parameters import values_flag, with_values
from ontick.cli.cluster.session import Session, read_task


@click.command("run")
@flags.task_name()
@values_flag
@waiting_flags
@flags.on_cluster
async def command(session: Session, name: str, values: tuple[str, ...], **waiting: Any) -> None:
    """Run a task now, even if it is suspended.

    The run waits its turn under the task's concurrency policy, and leaves the schedule alone.

    \b
      ontick run report
      ontick run report -p CUSTOMER=acme --reason "their input was fixed"
      ontick run db-migrate --wait && ./deploy
    """
    task = await session.task(name)
    await start(session, task, with_values("run", read_task(task).spec, values), **waiting)
