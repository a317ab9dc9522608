"""`ontick resume`."""

from typing import Any

import click

from ontick.cli.cluster import flags, many
from ontick.cli.cluster.session import Session
from ontick.cli.cluster.suspension import RESUME, change_suspension


@click.command("resume")
@many.selection_flags("Every suspended task in the namespace.")
@flags.asking
@flags.on_cluster
async def command(session: Session, selection: many.Selection, **asking: Any) -> None:
    """Let a suspended task run on its schedule again.

    It ends a timed suspension, and unsets spec.suspend. The slots of the suspension do not run
    later, unless the task has catchUp: All.
    """
    await change_suspension(session, selection, [RESUME], **asking)
