"""`ontick dismiss`."""

from datetime import timedelta

import click

from ontick.cli import options
from ontick.cli.cluster import flags
from ontick.cli.cluster.choosing import only_run
from ontick.cli.cluster.requests import ask, report
from ontick.cli.cluster.session import Session, read_task


@click.command("dismiss")
@flags.task_name()
@click.argument("run", type=click.IntRange(min=1), required=False)
@flags.patience
@options.output()
@flags.on_cluster
async def command(
    session: Session, name: str, run: int | None, patience: timedelta, output: str | None
) -> None:
    """Drop a dead letter, with its Jobs and their logs.

    RUN may be left out if the task has only one dead letter.
    """
    task = await session.task(name)
    run = run or only_run(name, read_task(task).status.dead_letters, "dead letter")
    accepted = await ask(session, task, f"dismiss {run}", patience)
    report(name, accepted.answer, output)
