"""The tasks that `next` and `timeline` read from files."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ontick.api.inheritance import Inherited
from ontick.api.spec import TaskSpec
from ontick.api.status import Freeze
from ontick.cli.errors import CommandError, ExitCode
from ontick.cli.terminal.notes import print_fault
from ontick.cli.terminal.output import remark
from ontick.core.policy.applying import limit_exceeded
from ontick.core.schedule.zones import load_zone, parse_time
from ontick.manifests.checks.followed import FollowedCronJobs
from ontick.manifests.checks.policies import Governed, Policies, is_policy
from ontick.manifests.checks.tasks import check_task, is_task
from ontick.manifests.documents import Manifest, Reader


@dataclass(frozen=True)
class DeclaredTask:
    """A task as a file declares it, under the policies of the same input."""

    name: str
    namespace: str
    spec: TaskSpec
    created: datetime | None = None
    inherited: Sequence[Inherited] = ()
    freezes: Sequence[Freeze] = ()


def declared_tasks(
    paths: tuple[str, ...], now: datetime, namespace: str = "default"
) -> list[DeclaredTask]:
    """For commands that need sound tasks: it prints the errors, if there are any, and exits."""
    reader, followed, tasks = Reader(paths), FollowedCronJobs(), []
    policies = Policies()
    for manifest in reader.manifests():
        followed.add_object(manifest)
        if is_policy(manifest):
            reader.report(manifest, policies.add(manifest, now))
        elif is_task(manifest):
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
    return [
        _declared(manifest, policies.govern(manifest, spec, followed, namespace), followed)
        for manifest, spec in tasks
    ]


def _declared(task: Manifest, governed: Governed, followed: FollowedCronJobs) -> DeclaredTask:
    name, created = task.metadata("name") or task.metadata("generateName"), _created(task)
    spec, trigger = governed.spec, governed.spec.trigger
    if spec.cron_job_ref and governed.follows_schedule:
        if not (trigger and trigger.has_kind):
            unknown = f"{name}: the input has no schedule for CronJob {spec.cron_job_ref.name}"
            remark(("warning: ", "yellow"), f"{unknown}; add that CronJob to see the task's slots")
        created = _created(cron_job) if (cron_job := followed.followed_by(task, spec)) else None
    if exceeded := limit_exceeded(spec, governed.rules):
        remark(("warning: ", "yellow"), "{} will be Stalled: spec.{}: {}".format(name, *exceeded))
    namespace = task.metadata("namespace")
    return DeclaredTask(name, namespace, spec, created, governed.inherited, governed.freezes)


def _created(manifest: Manifest) -> datetime | None:
    try:
        return parse_time(manifest.metadata("creationTimestamp"), load_zone("UTC"))
    except ValueError:
        return None
