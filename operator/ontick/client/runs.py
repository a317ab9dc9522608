"""Finding one run, and following it to its end."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from datetime import datetime

from ontick.api.model import Json
from ontick.api.reasons import Phase, RunOrigin, RunState
from ontick.api.status import Run, TaskStatus
from ontick.api.task import ScheduledTask
from ontick.client.connection import Connection, read_task
from ontick.client.errors import NoRunError, StalledError
from ontick.client.watching import versions
from ontick.core.schedule import source_of
from ontick.views.task_words import is_observed

_ENDINGS = (RunState.SUCCEEDED, RunState.FAILED, RunState.CANCELLED)
_WITHOUT_SLOTS = (Phase.IDLE, Phase.COMPLETED, Phase.FAILED, Phase.MISSED, Phase.CANCELLED)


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


async def wait_for_run(connection: Connection, task: Json, run_id: int | None) -> Run:
    """By default the newest run, or the one that is still to come of a one-off task."""
    async with aclosing(versions(connection, task)) as stream:
        async for version in stream:
            if found := _run_meant(read_task(version), run_id):
                return await follow_run(connection, version, found, _raise_if_stalled)
    raise AssertionError("a watch has no end")


def _run_meant(task: ScheduledTask, run_id: int | None) -> int | None:
    """None while there is none yet."""
    name, status = task.metadata.name, task.status
    if run_id is not None:
        if not find_run(status, run_id):
            raise NoRunError(f"task {name} lists no run {run_id}")
        return run_id
    if is_one_off(task) and task.spec.cancel and not status.last_run_time:
        raise NoRunError(f"task {name} was cancelled before its start")
    if not is_observed(task):
        return None
    runs = [run for run in status.runs() if run.state != RunState.STAGED]
    to_come = status.next_run_time and not any(run in status.active for run in runs)
    if runs and status.phase != Phase.MISSED and not (is_one_off(task) and to_come):
        return max(run.id for run in runs)
    if runs and status.phase == Phase.MISSED and (asked := [run.id for run in runs if run.request]):
        return max(asked)
    if status.phase == Phase.STALLED:
        raise _stalled(task)
    if status.phase in _WITHOUT_SLOTS:
        raise NoRunError(f"task {name} lists no run: {status.message}")
    return None


async def _raise_if_stalled(task: ScheduledTask, run: Run) -> None:
    started = run.open_attempt and run.open_attempt.job_uid
    stalled = is_observed(task) and task.status.phase == Phase.STALLED
    # While a CronJob has the slots, requested runs and retries go on.
    if stalled and not (run.end_time or started or task.spec.cron_job_ref):
        raise _stalled(task)


def _stalled(task: ScheduledTask) -> StalledError:
    return StalledError(f"task {task.metadata.name} is Stalled: {task.status.message}")


def is_one_off(task: ScheduledTask) -> bool:
    return source_of(task.spec.trigger).runs_once
