"""Moving the cursor, before which no slot runs. Only this module sets `lastScheduleTime`."""

from datetime import datetime

from ontick.core.task_state import TaskState


def pass_slot(task: TaskState, slot: datetime) -> None:
    """Record that the slots up to this one have been started, skipped or missed."""
    task.status.last_schedule_time = max(slot, task.status.last_schedule_time or slot)


def reopen_slots_after(task: TaskState, slot: datetime | None) -> None:
    """The one way back, for slots that are known not to have run."""
    task.status.last_schedule_time = slot


def leave_out_slots_until(task: TaskState, time: datetime) -> None:
    """The slots up to `time` were never the task's to run, so they are not counted either."""
    task.status.scheduled_since = max(time, task.status.scheduled_since or time)
