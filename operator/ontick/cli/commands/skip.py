"""`ontick skip`."""

from datetime import timedelta

import click

from ontick.api.status import TaskStatus
from ontick.cli.cluster import flags, many
from ontick.cli.cluster.session import Session
from ontick.cli.terminal.output import report
from ontick.client.requests import ask
from ontick.views.run_words import stamp


@click.command("skip")
@many.selection_flags("Every task in the namespace.")
@flags.asking
@flags.on_cluster
async def command(
    session: Session,
    selection: many.Selection,
    reason: str | None,
    patience: timedelta,
    output: str | None,
) -> None:
    """Skip the next scheduled run.

    The slots after it run as usual. `ontick cancel NAME skip` undoes the skip.

    \b
      ontick skip report --reason "the input is not ready"
    """
    chosen = await many.chosen_tasks(session, selection)
    if name := selection.only_task:
        accepted = await ask(session, chosen[0].raw, "skip", patience, reason)
        report(name, accepted.answer, output)
        return
    plan = [many.Change(raw, "skip", _next_run(task.status)) for raw, task in chosen]
    await many.act(session, selection, plan, many.by_request(session, patience, reason), output)


def _next_run(status: TaskStatus) -> str:
    due = status.next_run_time
    return f"the next run is at {stamp(due)}" if due else str(status.phase or "Unseen")
