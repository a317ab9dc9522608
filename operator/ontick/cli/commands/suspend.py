"""`ontick suspend`."""

from datetime import timedelta
from typing import Any

import click

from ontick.api.scalars import IS_TIME, format_duration
from ontick.cli.cluster import flags, many
from ontick.cli.cluster.session import Session
from ontick.cli.cluster.suspension import SUSPEND, change_suspension


def _time(text: str) -> str:
    IS_TIME.check(text)
    return text


@click.command("suspend")
@many.selection_flags("Every task in the namespace.")
@flags.duration("--for", "span", help="Resume by itself after this time.")
@click.option(
    "--until",
    type=_time,
    metavar="TIME",
    help="Resume by itself at this time. Without an offset, it is in each task's own zone.",
)
@flags.asking
@flags.on_cluster
async def command(
    session: Session,
    selection: many.Selection,
    span: timedelta | None,
    until: str | None,
    **asking: Any,
) -> None:
    """Start no more scheduled runs of a task, for a time or until it is resumed.

    Runs that have started continue, and `ontick run` still works. With --for or --until the spec
    is not changed, so GitOps does not undo it. Without them, this sets spec.suspend.

    \b
      ontick suspend report
      ontick suspend -l team=shop --for 2h --reason "database upgrade"
    """
    if span and until:
        raise click.UsageError("give --for or --until, but not both")
    end = format_duration(span) if span else until
    await change_suspension(session, selection, [SUSPEND, end] if end else [SUSPEND], **asking)
