"""`ontick replay`."""

from datetime import datetime, timedelta
from typing import Any

import click

from ontick.api.reasons import LossReason
from ontick.api.task import ScheduledTask
from ontick.cli.cluster import dead_letters, flags, many
from ontick.cli.cluster.one_run import only_run, refuse_to_wait, start, waiting_flags
from ontick.cli.cluster.session import Session
from ontick.cli.terminal.output import Part, remark, table
from ontick.client.connection import read_task
from ontick.core.schedule.slots import EPOCH
from ontick.views.backfills import Loss, losses, may_have_lost_more
from ontick.views.run_words import stamp
from ontick.views.words import counted


@click.command("replay")
@dead_letters.selection_flags
@click.argument("run", type=click.IntRange(min=1), required=False)
@dead_letters.since_flag
@waiting_flags
@flags.on_cluster
async def command(
    session: Session,
    selection: many.Selection,
    run: int | None,
    since: timedelta | None,
    **waiting: Any,
) -> None:
    """Try dead letters again.

    Each gets a fresh retry budget and the task's present spec, and keeps its parameters and its
    idempotency key. RUN may be left out if the task has only one dead letter. With many,
    it also counts the runs that were dropped or missed, and gives the commands that run those.

    \b
      ontick replay report 12 --wait
      ontick replay -A --since 3h --reason "the database is back"
    """
    selection = dead_letters.checked_selection(selection, run, since)
    if name := selection.only_task:
        task = await session.task(name)
        run = run or only_run(name, read_task(task).status.dead_letters, "dead letter")
        await start(session, task, f"replay {run}", **waiting)
        return
    refuse_to_wait(waiting)
    chosen, now = await many.chosen_tasks(session, selection), session.clock.now()
    plan = dead_letters.plan(chosen, selection, "replay", run, since, now)
    apply = many.by_request(session, waiting["patience"], waiting["reason"])
    try:
        await many.act(session, selection, plan, apply, waiting["output"])
    finally:
        if selection.everything or not selection.name:
            start_of_period = now - min(since, now - EPOCH) if since else None
            _show_losses(session, [each.task for each in chosen], start_of_period, now)


def _show_losses(
    session: Session, tasks: list[ScheduledTask], since: datetime | None, now: datetime
) -> None:
    """Say what a replay cannot reach, so that "all done" is not taken for "nothing is left"."""
    lost = [(task, loss) for task in tasks for loss in losses(task, since, now)]
    if not lost:
        return
    missed = sum(loss.slots.size for _, loss in lost if loss.reason == LossReason.MISSED)
    dropped = sum(loss.slots.size for _, loss in lost) - missed
    parts = [
        *([f"{counted(dropped, 'failed run')} that deadLetterLimit dropped"] if dropped else ()),
        *([counted(missed, "missed slot")] if missed else ()),
    ]
    least = "at least " if any(may_have_lost_more(task, since) for task in tasks) else ""
    remark(("warning: ", "yellow"), f"this leaves out {least}{' and '.join(parts)}. To run them:")
    rows = [_command_for(session, task, loss) for task, loss in lost]
    table((), rows, indent="  ", err=True)


def _command_for(session: Session, task: ScheduledTask, loss: Loss) -> tuple[Part, Part]:
    name, first, last = task.metadata.name, stamp(loss.slots.first), stamp(loss.slots.last)
    about = f"{loss.slots.size:,} {'missed' if loss.reason == LossReason.MISSED else 'dropped'}"
    words = f"ontick backfill {name} {first} {last}"
    if not loss.can_backfill:
        words = f"ontick run {name}"
        about += f", from {first}; a new run has its own time, and the default parameters"
    words = flags.hint(session, task.metadata.namespace, words)
    # Somebody stopped it on purpose, so pasting the whole list must not run it.
    if task.spec.suspend or task.spec.cancel or task.status.all_pauses():
        words, about = f"# {words}", f"{about}; the task is suspended"
    return words, (f"# {about}", "dim")
