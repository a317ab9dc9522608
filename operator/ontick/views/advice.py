"""The commands that may help with a task as it is now. Each of them works."""

from collections.abc import Collection, Iterator
from datetime import datetime

from ontick.api.reasons import (
    AttemptReason,
    ConditionType,
    Phase,
    ProblemType,
    RunOrigin,
    RunState,
    StallReason,
)
from ontick.api.status import Run, TaskStatus
from ontick.api.task import ScheduledTask
from ontick.views.backfills import slots_between
from ontick.views.request_words import assignments
from ontick.views.run_words import stamp

_LEAVE_LOGS = (AttemptReason.ERROR, AttemptReason.OOM_KILLED)


def helpful_commands(
    task: ScheduledTask, now: datetime, jobs_with_logs: Collection[str] | None = None
) -> Iterator[tuple[str, str]]:
    """Each command, without a namespace, and what it does.

    `jobs_with_logs` names the Jobs whose pods are still there, if the caller knows.
    """
    name, spec, status = task.metadata.name, task.spec, task.status
    stalled = status.condition(ConditionType.STALLED)
    if stalled and stalled.reason == StallReason.CRON_JOB_ACTIVE:
        cron_job = spec.cron_job_ref.name if spec.cron_job_ref else name
        suspend = f"""kubectl patch cronjob {cron_job} -p '{{"spec":{{"suspend":true}}}}'"""
        yield suspend, "hand the slots to the task; set this in Git too"
    elif status.phase == Phase.STALLED:
        yield f"kubectl edit stask {name}", "fix the spec, here or in Git"
    elif spec.cancel:
        yield f"kubectl edit stask {name}", "unset spec.cancel"
    elif spec.suspend or status.suspended_until:
        yield f"ontick resume {name}", "start scheduled runs again"
    if status.skip:
        yield f"ontick cancel {name} skip", "run the next slot after all"
    started = [run for run in status.active if run.state in (RunState.RUNNING, RunState.RETRYING)]
    for run in [*started[:1], *status.dead_letters[:1]]:
        yield from commands_for_run(task, run, jobs_with_logs)
    if status.backfills:
        yield f"ontick cancel {name} backfill", "backfill no further slot"
    skipped = status.last_skipped
    if (
        status.problem(ProblemType.MISSING_SLOTS)
        and skipped
        and not skipped.reason.deliberate
        and slots_between(task, skipped.scheduled_time, skipped.scheduled_time, now)
    ):
        slot = stamp(skipped.scheduled_time)
        yield f"ontick backfill {name} {slot} {slot}", "run the slot that was missed"
    if not (status.dead_letters or status.next_run_time) and can_dismiss_problem(status):
        yield f"ontick dismiss {name}", "accept the loss, and end the problem"
    if status.phase == Phase.IDLE:
        yield f"ontick run {name}", "run it now"


def can_dismiss_problem(status: TaskStatus) -> bool:
    """For a task with no dead letter: whether `dismiss` without a run would end a problem."""
    replaying = any(run.origin == RunOrigin.REPLAY and not run.partial for run in status.active)
    failing = status.problem(ProblemType.FAILING) and not replaying
    return bool(failing or status.problem(ProblemType.MISSING_SLOTS))


def commands_for_run(
    task: ScheduledTask, run: Run, jobs_with_logs: Collection[str] | None = None
) -> Iterator[tuple[str, str]]:
    """The commands for one run that the task still lists."""
    name = task.metadata.name
    if run.state == RunState.FAILED:
        if _has_logs(task, run, jobs_with_logs):
            yield f"ontick logs {name} --run {run.id}", "read the output of its last attempt"
        if not task.spec.cancel:
            yield f"ontick replay {name} {run.id}", "try it again"
        yield f"ontick dismiss {name} {run.id}", "give it up"
    elif not run.end_time:
        if run.open_attempt or not run.attempts or _has_logs(task, run, jobs_with_logs):
            yield f"ontick logs {name} --run {run.id} -f", "follow its output"
        yield f"ontick cancel {name} {run.id}", "stop it"


def commands_to_repeat(task: ScheduledTask, run: Run, now: datetime) -> Iterator[tuple[str, str]]:
    """For a run that the task no longer lists, and so cannot replay."""
    name, slot = task.metadata.name, stamp(run.scheduled_time)
    values = "".join(
        f" -p {assignments({key: value})}" for key, value in (run.parameters or {}).items()
    )
    if not run.request and slots_between(task, run.scheduled_time, run.scheduled_time, now):
        yield f"ontick backfill {name} {slot} {slot}{values}", "run its slot again, as a new run"
    elif not task.spec.cancel:
        yield f"ontick run {name}{values}", "start a new run"


def _has_logs(task: ScheduledTask, run: Run, jobs_with_logs: Collection[str] | None) -> bool:
    """Whether the last attempt, which has ended, still has logs."""
    if not run.attempts:
        return False
    if jobs_with_logs is not None:
        return run.attempts[-1].job in jobs_with_logs
    job = (task.spec.job_template or {}).get("spec")
    expires = isinstance(job, dict) and job.get("ttlSecondsAfterFinished") is not None
    limit = task.spec.failed_jobs_history_limit
    kept = limit is None or all(run.id != each.id for each in task.status.dead_letters[limit:])
    return run.attempts[-1].reason in _LEAVE_LOGS and kept and not expires
