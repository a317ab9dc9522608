"""`ontick cancel`."""

from datetime import timedelta

import click

from ontick.api.reasons import RunState
from ontick.cli.cluster import flags
from ontick.cli.cluster.one_run import only_run
from ontick.cli.cluster.session import Session
from ontick.cli.terminal.output import report
from ontick.client.connection import read_task
from ontick.client.requests import ask


def _subject(text: str) -> str:
    if text not in ("backfill", "skip") and not text.isdecimal():
        raise ValueError('give the id of a run, or the word "backfill" or "skip"')
    return text


@click.command("cancel")
@flags.task_name()
@click.argument("run", type=_subject, required=False, metavar="[RUN | backfill | skip]")
@flags.asking
@flags.on_cluster
async def command(
    session: Session,
    name: str,
    run: str | None,
    reason: str | None,
    patience: timedelta,
    output: str | None,
) -> None:
    """Stop a run or the rest of a backfill, or undo a skip.

    RUN may be left out if the task has only one active run. The schedule continues.
    """
    task = await session.task(name)
    active = [each for each in read_task(task).status.active if each.state != RunState.STAGED]
    run = run or str(only_run(name, active, "active run"))
    accepted = await ask(session, task, f"cancel {run}", patience, reason)
    report(name, accepted.answer, output)
