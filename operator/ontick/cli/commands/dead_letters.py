"""`ontick dead-letters`."""

from datetime import datetime

import click

from ontick.api.status import Run
from ontick.api.task import ScheduledTask
from ontick.cli import options
from ontick.cli.cluster import flags
from ontick.cli.cluster.log_tails import LogTails, read_tails
from ontick.cli.cluster.session import Session
from ontick.cli.terminal.output import Part, print_as, remark, run_as_json, table
from ontick.views.request_words import assignments
from ontick.views.run_words import outcome, stamp
from ontick.views.words import relative

_HEADER = ("NAMESPACE", "TASK", "RUN", "SLOT", "FAILED", "ATTEMPTS", "OUTCOME", "MESSAGE")


@click.command("dead-letters")
@flags.task_name(required=False)
@flags.labels_and_namespaces
@options.output()
@flags.on_cluster
async def command(session: Session, name: str | None, output: str | None) -> None:
    """List the runs that failed and are not retried, newest first."""
    tasks = await flags.tasks_to_show(session, name)
    letters = [(task, run) for task in tasks for run in task.status.dead_letters]
    letters.sort(key=lambda letter: letter[1].end_time or letter[1].scheduled_time, reverse=True)
    if output:
        print_as(output, [run_as_json(task, run) for task, run in letters])
    elif letters:
        lasts = [(task, run.attempts[-1]) for task, run in letters if run.attempts]
        tails = await read_tails(session, lasts)
        shown, now = slice(0 if session.target.all_namespaces else 1, None), session.clock.now()
        header, rows = list(_HEADER), [_row(task, run, tails, now) for task, run in letters]
        if any(run.partial for _, run in letters):
            header.insert(-1, "PARAMETERS")
            for row, (_, run) in zip(rows, letters, strict=True):
                row.insert(-1, assignments(run.parameters) or "-")
        table(header[shown], (row[shown] for row in rows))
    else:
        remark(f"There are no dead letters in {f'task {name}' if name else session.where}.")


def _row(task: ScheduledTask, run: Run, tails: LogTails, now: datetime) -> list[Part]:
    last = run.attempts[-1] if run.attempts else None
    return [
        task.metadata.namespace,
        task.metadata.name,
        str(run.id),
        stamp(run.scheduled_time),
        relative(min(run.end_time, now), now) if run.end_time else "-",
        str(last.number) if last else "-",
        (outcome(last) if last else str(run.reason), "red"),
        tails.cell(task, last) if last else "",
    ]
