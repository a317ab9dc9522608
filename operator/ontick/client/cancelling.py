"""Cancelling work, and knowing whether any of it had started."""

from datetime import timedelta

from ontick.api.model import Json
from ontick.api.reasons import RefusalReason, RunState
from ontick.api.status import Run
from ontick.client.connection import Connection, read_task
from ontick.client.errors import NoRunError, RefusedError
from ontick.client.requests import ask
from ontick.client.runs import find_run
from ontick.kube.resources import TASKS


async def cancel_task(connection: Connection, task: Json) -> bool:
    """Set `spec.cancel`, and say whether that came before the task's first start.

    This needs no operator. A start is recorded first, in a write that fails if the task has
    changed. So if the reply to this edit shows no start, none can follow.
    """
    status = read_task(task).status
    if status.last_run_time and not (status.active or status.next_run_time):
        return False  # It is over, and its phase should go on saying how it ended.
    cancelled = await connection.patch(TASKS, task, {"spec": {"cancel": True}})
    return read_task(cancelled).status.last_run_time is None


async def cancel_run(
    connection: Connection, task: Json, run_id: int, patience: timedelta, reason: str | None
) -> bool:
    """Ask the operator to cancel one run, and say whether that came before the run's start."""
    try:
        accepted = await ask(connection, task, f"cancel {run_id}", patience, reason)
    except RefusedError as refusal:
        if refusal.reason not in (RefusalReason.WRONG_RUN_STATE, RefusalReason.UNKNOWN_RUN):
            raise
        if not (ended := find_run(read_task(await connection.reread(task)).status, run_id)):
            raise NoRunError(f"task {task['metadata']['name']} lists no run {run_id}") from None
        return ended.state == RunState.CANCELLED and not _has_started(ended)
    # With historyLimit: 0, a run that waited is dropped as it is cancelled.
    run = find_run(accepted.status, run_id) or find_run(read_task(accepted.asked).status, run_id)
    return run is not None and not _has_started(run)


def _has_started(run: Run) -> bool:
    return any(attempt.start_time for attempt in run.attempts)
