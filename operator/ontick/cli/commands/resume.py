"""`ontick resume`."""

from datetime import timedelta

import click

from ontick.cli.cluster import flags
from ontick.cli.cluster.session import Session
from ontick.cli.cluster.suspension import set_suspend


@click.command("resume")
@flags.task_name()
@flags.patience
@flags.on_cluster
async def command(session: Session, name: str, patience: timedelta) -> None:
    """Let a suspended task run on its schedule again.

    The slots of the suspension are not made up, unless the task has catchUp: All.
    """
    await set_suspend(session, name, suspend=False, patience=patience)
