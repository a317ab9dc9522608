"""`ontick resume`."""

from typing import Any

import click

from ontick.cli import options
from ontick.cli.cluster import flags, many
from ontick.cli.cluster.session import Session
from ontick.cli.cluster.suspension import RESUME, change_suspension


@click.command("resume")
@many.scope_flags("Every suspended task in the namespace.")
@flags.reason
@flags.patience
@options.output()
@flags.on_cluster
async def command(session: Session, scope: many.Scope, **asking: Any) -> None:
    """Let a suspended task run on its schedule again.

    It ends a timed suspension, and unsets spec.suspend. The slots of the suspension do not run
    later, unless the task has catchUp: All.
    """
    await change_suspension(session, scope, [RESUME], **asking)
