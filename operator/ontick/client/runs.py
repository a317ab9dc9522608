"""Following one run to its end."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from datetime import datetime

from ontick.api.model import Json
from ontick.api.reasons import RunOrigin, RunState
from ontick.api.status import Run, TaskStatus
from ontick.api.task import ScheduledTask
from ontick.client.connection import Connection, read_task
from ontick.client.errors import NoRunError
from ontick.client.watching import versions

_ENDINGS = (RunState.SUCCEEDED, RunState.FAILED, RunState.CANCELLED)


async def follow_run(
    connection: Connection,
    asked: Json,
    run_id: int,
    on_change: Callable[[ScheduledTask, Run], Awaitable[None]] | None = None,
    *,
    replayed: bool = False,
) -> Run:
    """The run as it ended. A `replayed` run is still a dead letter in the version `asked`."""
    before = read_task(asked).status
    async with aclosing(versions(connection, asked)) as stream:
        async for version in stream:
            task = read_task(version)
            status = task.status
            run = find_run(status, run_id)
            if replayed and run in before.dead_letters:
                continue
            if run is None and run_id <= (status.last_run_id or 0):
                return _dropped(run_id, before, status, connection.clock.now())
            if run and on_change:
                await on_change(task, run)
            if run and run.state in _ENDINGS:
                return run
            before = status
    raise AssertionError("a watch has no end")


def find_run(status: TaskStatus, run_id: int) -> Run | None:
    return next((run for run in status.runs() if run.id == run_id), None)


def _dropped(run_id: int, before: TaskStatus, after: TaskStatus, now: datetime) -> Run:
    """A run that a limit of 0 dropped as it ended has left its result in the counts."""
    settled = [*before.history, *before.dead_letters]
    listed = [run.state for run in (*after.history, *after.dead_letters) if run not in settled]
    results = [
        state
        for state in _ENDINGS
        if getattr(after.counts, state.lower()) - getattr(before.counts, state.lower())
        > listed.count(state)
    ]
    if len(results) != 1:
        raise NoRunError(
            f"run {run_id} ended, but its result was not kept; "
            "raise historyLimit and deadLetterLimit"
        )
    if last_seen := find_run(before, run_id):
        return last_seen.model_copy(update={"state": results[0]})
    return Run(id=run_id, scheduled_time=now, state=results[0], origin=RunOrigin.REQUEST)
