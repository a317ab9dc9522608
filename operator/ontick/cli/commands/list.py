"""`ontick list`."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import click

from ontick.api.model import Json
from ontick.api.reasons import Phase, RunState
from ontick.api.status import UNSEEN, Problem, TaskStatus
from ontick.api.task import ScheduledTask
from ontick.cli import options
from ontick.cli.cluster import flags
from ontick.cli.cluster.session import Session, read_tasks
from ontick.cli.terminal.output import Part, console, line, print_as, remark, styled, table
from ontick.kube.resources import TASKS
from ontick.views.about import about
from ontick.views.following import trigger_in_force
from ontick.views.pauses import suspensions
from ontick.views.problems import Health
from ontick.views.request_words import with_requester
from ontick.views.schedule_words import in_words
from ontick.views.words import counted, relative, roughly

_HEADER = ("NAMESPACE", "NAME", "SCHEDULE", "PHASE", "NEXT RUN", "LAST RUN", "RECENT", "MESSAGE")
_RESULTS = (RunState.SUCCEEDED, RunState.FAILED, RunState.CANCELLED)
_RECENT = 8
_PROBLEM_HEADER = ("NAMESPACE", "NAME", "PROBLEM", "SINCE", "OWNER", "MESSAGE")


@click.command("list")
@flags.labels_and_namespaces
@click.option("--problems", is_flag=True, help="List only what is wrong, with the cause.")
@options.output("wide")
@flags.on_cluster
async def command(session: Session, problems: bool, output: str | None) -> None:
    """List tasks with their schedules, next runs and recent results.

    RECENT has a mark for each run that the task still lists, oldest first: a tick for one that
    succeeded, a cross for a dead letter and a dash for one that was cancelled.
    """
    raws, now = await session.select(TASKS), session.clock.now()
    unseen = sum(_generation_seen(raw) == UNSEEN for raw in raws)
    if output in ("json", "yaml"):
        items = _with_problems(raws, now) if problems else raws
        for raw in items:
            raw["metadata"].pop("managedFields", None)
        print_as(output, {"apiVersion": "v1", "kind": "List", "items": items})
        return
    if not raws:
        remark(f"There are no tasks in {session.where}.")
    elif problems:
        _list_problems(session, raws, now)
    else:
        _list_tasks(session, raws, now, wide=output == "wide")
    if unseen:
        remark(f"No operator has seen {counted(unseen, 'task')}. Does one serve the namespace?")


def _generation_seen(raw: Json) -> int:
    return int((raw.get("status") or {}).get("observedGeneration", UNSEEN))


def _with_problems(raws: list[Json], now: datetime) -> list[Json]:
    """The tasks that have any. Overdue is added to their status, where no operator can put it."""
    found = ((raw, [each.to_json() for each in Health.of(raw).problems(now)]) for raw in raws)
    return [
        raw | {"status": (raw.get("status") or {}) | {"problems": problems}}
        for raw, problems in found
        if problems
    ]


def _list_problems(session: Session, raws: list[Json], now: datetime) -> None:
    rows: list[list[Part]] = [
        [
            raw["metadata"]["namespace"],
            raw["metadata"]["name"],
            _types([problem]),
            relative(min(problem.since, now), now),
            about(raw).owner or "-",
            problem.message,
        ]
        for raw in raws
        for problem in Health.of(raw).problems(now)
    ]
    if not rows:
        remark(f"No task in {session.where} has a problem.")
        return
    first = 0 if session.target.all_namespaces else 1
    table(_PROBLEM_HEADER[first:], (row[first:] for row in rows))


def _list_tasks(session: Session, raws: list[Json], now: datetime, *, wide: bool) -> None:
    tasks, health = read_tasks(raws), {raw["metadata"]["uid"]: Health.of(raw) for raw in raws}
    header, rows = list(_HEADER), [_row(task, now) for task in tasks]
    only_if_used: dict[str, list[Part]] = {
        "PROBLEMS": [_types(health[task.metadata.uid].problems(now)) for task in tasks],
        "PAUSED": [_pauses(task, now) for task in tasks],
    }
    for title, cells in only_if_used.items():
        if any(cells):
            header.insert(-1, title)
            for row, cell in zip(rows, cells, strict=True):
                row.insert(-1, cell)
    shown = slice(0 if session.target.all_namespaces else 1, None if wide else -1)
    table(header[shown], (row[shown] for row in rows))


def _types(problems: Sequence[Problem]) -> Part:
    return (",".join(problem.type for problem in problems), "red") if problems else ""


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
    if now - due >= timedelta(seconds=1):
        return f"{roughly(now - due)} late"
    return relative(max(due, now), now) + (" (skipped)" if status.skip else "")


def _recent(status: TaskStatus) -> Part:
    ended = [*status.history, *status.dead_letters]
    ended.sort(key=lambda run: run.end_time or run.scheduled_time)
    results = [run.state for run in ended[-_RECENT:]]
    if status.last_result and results[-1:] != [status.last_result]:  # No longer listed.
        results.append(status.last_result)
    marks = dict(zip(_RESULTS, "+x-" if console().options.ascii_only else "✓✗-", strict=True))
    return line(*(styled(result, marks[result]) for result in results))
