"""`ontick runs`."""

from datetime import datetime, timedelta

import click

from ontick.api.reasons import RunState
from ontick.api.status import Run
from ontick.api.task import ScheduledTask
from ontick.cli import options
from ontick.cli.cluster import flags
from ontick.cli.cluster.log_tails import LogTails, read_tails
from ontick.cli.cluster.session import Session
from ontick.cli.terminal.output import Part, print_as, remark, run_as_json, styled, table
from ontick.views.request_words import asked_for
from ontick.views.run_words import outcome, stamp, took
from ontick.views.words import relative

_ABOUT = ("NAMESPACE", "TASK", "RUN", "SLOT", "ORIGIN", "STATE")
_HEADER = (*_ABOUT, "STARTED", "TOOK", "ATTEMPTS", "OUTCOME", "REQUESTED", "MESSAGE")


@click.command("runs")
@flags.task_name(required=False)
@flags.labels_and_namespaces
@flags.duration("--since", help="Only runs that ended within this time, or have not ended.")
@click.option(
    "--state",
    "states",
    type=click.Choice([state.value for state in RunState], case_sensitive=False),
    multiple=True,
    help="Only runs in this state. Repeat it for more.",
)
@options.output("wide")
@flags.on_cluster
async def command(
    session: Session,
    name: str | None,
    since: timedelta | None,
    states: tuple[str, ...],
    output: str | None,
) -> None:
    """List the runs of one task or of many, newest first.

    A task keeps as many ended runs as its historyLimit and deadLetterLimit say.

    \b
      ontick runs report
      ontick runs -A --since 12h --state Failed
    """
    tasks = await flags.tasks_to_show(session, name)
    now = session.clock.now()
    runs = [
        (task, run)
        for task in tasks
        for run in task.status.runs()
        if (not states or run.state in states)
        and (since is None or now - (run.end_time or now) <= since)
    ]
    # A run that has yet to start is newer than any that has.
    runs.sort(key=lambda r: (r[1].start_time or r[1].end_time or now, r[1].id), reverse=True)
    if output in ("json", "yaml"):
        print_as(output, [run_as_json(task, run) for task, run in runs])
    elif runs:
        lasts = [(task, run.attempts[-1]) for task, run in runs if output and run.attempts]
        tails = await read_tails(session, lasts)
        shown = slice(0 if session.target.all_namespaces else 1, None if output else -1)
        table(_HEADER[shown], (_row(task, run, tails, now)[shown] for task, run in runs))
    else:
        which = "matching runs" if since or states else "runs"
        remark(f"There are no {which} in {f'task {name}' if name else session.where}.")


def _row(task: ScheduledTask, run: Run, tails: LogTails, now: datetime) -> list[Part]:
    last = run.attempts[-1] if run.attempts else None
    return [
        task.metadata.namespace,
        task.metadata.name,
        str(run.id),
        stamp(run.scheduled_time),
        run.origin,
        styled(run.state),
        relative(min(run.start_time, now), now) if run.start_time else "-",
        took(run, now),
        str(last.number) if last else "-",
        outcome(last) if last else "-",
        asked_for(run) or "-",
        tails.cell(task, last) if last else "",
    ]
