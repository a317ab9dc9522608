"""The commands that may help with a task as it is now."""

from collections.abc import Iterator

from ontick.api.reasons import Phase, RunState
from ontick.api.status import Run
from ontick.api.task import ScheduledTask
from ontick.views.run_words import stamp


def helpful_commands(task: ScheduledTask) -> Iterator[tuple[str, str]]:
    """Each command, without a namespace, and what it does."""
    name, spec, status = task.metadata.name, task.spec, task.status
    if status.phase == Phase.STALLED:
        yield f"kubectl edit stask {name}", "fix the spec, here or in Git"
    elif spec.cancel:
        yield f"kubectl edit stask {name}", "unset spec.cancel"
    elif spec.suspend:
        yield f"ontick resume {name}", "start scheduled runs again"
    started = [run for run in status.active if run.state in (RunState.RUNNING, RunState.RETRYING)]
    for run in [*started[:1], *status.dead_letters[:1]]:
        yield from commands_for_run(task, run)
    if status.backfills:
        yield f"ontick cancel {name} backfill", "backfill no further slot"
    skipped = status.last_skipped
    if (
        skipped
        and not skipped.reason.deliberate
        and skipped.scheduled_time == status.last_schedule_time
    ):
        slot = stamp(skipped.scheduled_time)
        yield f"ontick backfill {name} {slot} {slot}", "run the slot that was missed"
    if status.phase == Phase.IDLE:
        yield f"ontick run {name}", "run it now"


def commands_for_run(task: ScheduledTask, run: Run) -> Iterator[tuple[str, str]]:
    """The commands for one run that the task still lists."""
    name = task.metadata.name
    if run.state == RunState.FAILED:
        yield f"ontick logs {name} --run {run.id}", "read the output of its last attempt"
        yield f"ontick replay {name} {run.id}", "try it again"
        yield f"ontick dismiss {name} {run.id}", "give it up"
    elif not run.end_time:
        yield f"ontick logs {name} --run {run.id} -f", "follow its output"
        yield f"ontick cancel {name} {run.id}", "stop it"
