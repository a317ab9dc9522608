"""The tasks that `next` and `timeline` read from files."""

from dataclasses import dataclass
from datetime import datetime

from ontick.api.spec import TaskSpec
from ontick.cli.errors import CommandError, ExitCode
from ontick.cli.terminal.notes import print_fault
from ontick.cli.terminal.output import remark
from ontick.core.schedule.zones import load_zone, parse_time
from ontick.manifests.checks.followed import FollowedCronJobs
from ontick.manifests.checks.tasks import check_task, is_task
from ontick.manifests.documents import Manifest, Reader


@dataclass(frozen=True)
class DeclaredTask:
    """A task as a file declares it."""

    name: str
    namespace: str
    spec: TaskSpec
    created: datetime | None = None


def declared_tasks(paths: tuple[str, ...], now: datetime) -> list[DeclaredTask]:
    """For commands that need sound tasks: it prints the errors, if there are any, and exits."""
    reader, followed, tasks = Reader(paths), FollowedCronJobs(), []
    for manifest in reader.manifests():
        followed.add_object(manifest)
        if is_task(manifest):
            spec, faults = check_task(manifest.data, now)
            reader.report(manifest, faults)
            followed.add_task(manifest, spec)
            tasks += [(manifest, spec)] if spec else []
    for manifest, fault in followed.faults(now):
        reader.report(manifest, [fault])
    if reader.failed:
        for found in reader.file_faults:
            if not found.fault.warning:
                print_fault(found, err=True)
        raise SystemExit(ExitCode.FAILED)
    if not tasks:
        raise CommandError("found no ScheduledTask; pass CronJobs through `ontick convert` first")
    return [_declared(manifest, spec, followed) for manifest, spec in tasks]


def _declared(task: Manifest, spec: TaskSpec, followed: FollowedCronJobs) -> DeclaredTask:
    name, created = task.metadata("name") or task.metadata("generateName"), _created(task)
    if spec.cron_job_ref and spec.follows_schedule:
        cron_job, trigger = followed.followed_by(task, spec), followed.trigger_of(task, spec)
        if not (trigger and trigger.has_kind):
            unknown = f"{name}: the input has no schedule for CronJob {spec.cron_job_ref.name}"
            remark(("warning: ", "yellow"), f"{unknown}; add that CronJob to see the task's slots")
        created = _created(cron_job) if cron_job else None
        spec = spec.model_copy(update={"trigger": trigger})
    return DeclaredTask(name, task.metadata("namespace"), spec, created)


def _created(manifest: Manifest) -> datetime | None:
    try:
        return parse_time(manifest.metadata("creationTimestamp"), load_zone("UTC"))
    except ValueError:
        return None
