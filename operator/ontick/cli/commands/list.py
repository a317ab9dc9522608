"""`ontick list`."""

from datetime import datetime

import click

from ontick.api.reasons import Phase, RunState
from ontick.api.status import UNSEEN, TaskStatus
from ontick.api.task import ScheduledTask
from ontick.cli import options
from ontick.cli.cluster import flags
from ontick.cli.cluster.session import Session, read_tasks
from ontick.cli.terminal.output import Part, console, line, print_as, remark, styled, table
from ontick.kube.resources import TASKS
from ontick.views.following import trigger_in_force
from ontick.views.pauses import suspensions
from ontick.views.request_words import with_requester
from ontick.views.schedule_words import in_words
from ontick.views.words import counted, relative, roughly

_HEADER = ("NAMESPACE", "NAME", "SCHEDULE", "PHASE", "NEXT RUN", "LAST RUN", "RECENT", "MESSAGE")
_RESULTS = (RunState.SUCCEEDED, RunState.FAILED, RunState.CANCELLED)
_RECENT = 8
_LATE_SECONDS = 30


@click.command("list")
@flags.labels_and_namespaces
@options.output("wide")
@flags.on_cluster
async def command(session: Session, output: str | None) -> None:
    """List tasks with their schedules, next runs and recent results.

    RECENT has a mark for each run that the task still lists, oldest first: a tick for one that
    succeeded, a cross for a dead letter and a dash for one that was cancelled.
    """
    raws = await session.select(TASKS)
    if output in ("json", "yaml"):
        for raw in raws:
            raw["metadata"].pop("managedFields", None)
        print_as(output, {"apiVersion": "v1", "kind": "List", "items": raws})
        return
    if not raws:
        remark(f"There are no tasks in {session.where}.")
        return
    tasks, now = read_tasks(raws), session.clock.now()
    shown = slice(0 if session.target.all_namespaces else 1, None if output == "wide" else -1)
    header, rows = list(_HEADER), [_row(task, now) for task in tasks]
    pauses = [_pauses(task, now) for task in tasks]
    if any(pauses):
        header.insert(-1, "PAUSED")
        for row, pause in zip(rows, pauses, strict=True):
            row.insert(-1, pause)
    table(header[shown], (row[shown] for row in rows))
    if unseen := sum(task.status.observed_generation == UNSEEN for task in tasks):
        remark(f"No operator has seen {counted(unseen, 'task')}. Does one serve the namespace?")


def _row(task: ScheduledTask, now: datetime) -> list[Part]:
    status = task.status
    ends = [run.end_time for run in status.runs() if run.end_time]
    last = max(filter(None, [*ends, status.last_successful_time]), default=None)
    return [
        task.metadata.namespace,
        task.metadata.name,
        in_words(trigger_in_force(task)),
        styled(status.phase),
        _next_run(status, now),
        relative(min(last, now), now) if last else "-",
        _recent(status),
        status.message or "",
    ]


def _pauses(task: ScheduledTask, now: datetime) -> str:
    skip = task.status.skip
    for_one_slot = [with_requester("for one slot", skip)] if skip else []
    return "; ".join([*suspensions(task, now), *for_one_slot])


def _next_run(status: TaskStatus, now: datetime) -> Part:
    if (due := status.next_run_time) is None or status.phase == Phase.HELD:
        return "-"
    if (now - due).total_seconds() > _LATE_SECONDS:
        return (f"{roughly(now - due)} late", "red")
    return relative(max(due, now), now) + (" (skipped)" if status.skip else "")


def _recent(status: TaskStatus) -> Part:
    ended = [*status.history, *status.dead_letters]
    ended.sort(key=lambda run: run.end_time or run.scheduled_time)
    results = [run.state for run in ended[-_RECENT:]]
    if status.last_result and results[-1:] != [status.last_result]:  # No longer listed.
        results.append(status.last_result)
    marks = dict(zip(_RESULTS, "+x-" if console().options.ascii_only else "✓✗-", strict=True))
    return line(*(styled(result, marks[result]) for result in results))
