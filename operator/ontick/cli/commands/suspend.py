"""`ontick suspend`."""

from datetime import timedelta

import click

from ontick.cli.cluster import flags
from ontick.cli.cluster.session import Session
from ontick.cli.cluster.suspension import set_suspend


@click.command("suspend")
@flags.task_name()
@flags.patience
@flags.on_cluster
async def command(session: Session, name: str, patience: timedelta) -> None:
    """Start no more scheduled runs of a task.

    Runs that have started carry on, and `ontick run` still works.
    """
    await set_suspend(session, name, suspend=True, patience=patience)
