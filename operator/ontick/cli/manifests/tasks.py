"""The ScheduledTasks in a set of files, and all that can be known to be wrong with them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from ontick.api import names
from ontick.api.model import Json
from ontick.api.spec import TaskSpec
from ontick.cli.errors import CommandError, ExitCode
from ontick.cli.manifests import schema
from ontick.cli.manifests.documents import Manifest, Reader
from ontick.cli.manifests.findings import Fault, unknown_top_level
from ontick.cli.manifests.followed import FollowedCronJobs
from ontick.cli.manifests.job_fields import check_fields
from ontick.cli.manifests.metadata import check_identity, check_labels_and_annotations
from ontick.cli.manifests.request_checks import check_parameters, check_requests
from ontick.cli.manifests.trigger_checks import check_schedule, check_trigger_fields
from ontick.cli.manifests.workload_checks import check_workload
from ontick.cli.terminal.lines import remark
from ontick.core.schedule.zones import load_zone, parse_time
from ontick.core.workload.template import outlasts_lateness

_MAX_OBJECT_BYTES = 1536 * 1024  # etcd's default.


@dataclass(frozen=True)
class DeclaredTask:
    """A task as a file declares it."""

    name: str
    namespace: str
    spec: TaskSpec
    created: datetime | None = None


def is_task(manifest: Manifest) -> bool:
    """Whether it is meant as one, even with its kind or its group misspelt."""
    return manifest.group == names.GROUP or (
        manifest.kind == names.KIND and ("." not in manifest.group or "ontick" in manifest.group)
    )


def check_task(task: Json, now: datetime) -> tuple[TaskSpec | None, list[Fault]]:
    """The task's spec, unless it has errors, and its faults."""
    if len(json.dumps(task, ensure_ascii=False).encode()) > _MAX_OBJECT_BYTES:
        cure = "move data to a ConfigMap"
        return None, [Fault((), f"larger than the 1.5 MiB that a cluster stores; {cure}")]
    written = task.get("spec")
    spec, faults = None, [Fault(("spec",), "is required")]
    if written is not None:
        spec, faults = schema.parse(TaskSpec, written, ("spec",))
    if isinstance(written, dict):
        further = list(check_workload(written))
        if isinstance(written.get("trigger"), dict):
            further += check_trigger_fields(written["trigger"])
        reported = {fault.path for fault in faults}
        faults += [fault for fault in further if fault.path not in reported]
    if spec and not any(fault.path[:2] == ("spec", "trigger") for fault in faults):
        faults += check_schedule(spec, now)
    sound = all(fault.warning for fault in faults)
    if spec and sound and not spec.cron_job_ref and outlasts_lateness(spec):
        trap = "is within the pod's grace period, so Replace may stop a run and then miss its slot"
        faults.append(Fault(("spec", "maxLateness"), trap, warning=True))
    if spec:
        faults += check_parameters(spec, sound_template=all(fault.warning for fault in faults))
    faults += _check_envelope(task, spec if all(fault.warning for fault in faults) else None, now)
    return (spec if all(fault.warning for fault in faults) else None), faults


def _check_envelope(task: Json, spec: TaskSpec | None, now: datetime) -> Iterator[Fault]:
    for field, value in (("apiVersion", names.API_VERSION), ("kind", names.KIND)):
        if task.get(field) != value:
            yield Fault((field,), f"must be {value}")
    yield from unknown_top_level(task)

    metadata = task.get("metadata") or {}
    faults = list(check_fields(metadata, "ObjectMeta", ("metadata",)))
    yield from faults
    if not isinstance(metadata, dict):
        return
    mistyped = {fault.path[1] for fault in faults}
    metadata = {field: value for field, value in metadata.items() if field not in mistyped}
    if "name" not in mistyped:
        yield from check_identity(metadata)
    yield from check_labels_and_annotations(metadata, ("metadata",))
    yield from check_requests(metadata.get("annotations") or {}, spec, now)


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
        for finding in reader.findings:
            if not finding.fault.warning:
                finding.show(err=True)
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
