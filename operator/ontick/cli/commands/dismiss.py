"""`ontick dismiss`."""

from datetime import timedelta

import click

from ontick.cli import options
from ontick.cli.cluster import flags, letters, many
from ontick.cli.cluster.choosing import only_run
from ontick.cli.cluster.requests import ask, report
from ontick.cli.cluster.session import Session, read_task


@click.command("dismiss")
@letters.scope_flags
@click.argument("run", type=click.IntRange(min=1), required=False)
@letters.since_flag
@flags.reason
@flags.patience
@options.output()
@flags.on_cluster
async def command(
    session: Session,
    scope: many.Scope,
    run: int | None,
    since: timedelta | None,
    reason: str | None,
    patience: timedelta,
    output: str | None,
) -> None:
    """Drop dead letters, with their Jobs and logs.

    RUN may be left out if the task has only one dead letter.

    \b
      ontick dismiss report 12
      ontick dismiss -l team=shop --since 3h
    """
    scope = letters.letter_scope(scope, run, since)
    if name := scope.only_task:
        task = await session.task(name)
        run = run or only_run(name, read_task(task).status.dead_letters, "dead letter")
        accepted = await ask(session, task, f"dismiss {run}", patience, reason)
        report(name, accepted.answer, output)
        return
    plan = await letters.plan_letters(session, scope, "dismiss", run, since)
    await many.act(session, scope, plan, many.by_request(session, patience, reason), output)
