"""All that can be known to be wrong with one ScheduledTask."""

import json
from collections.abc import Iterator
from datetime import datetime

from ontick.api import names
from ontick.api.model import Json
from ontick.api.spec import TaskSpec
from ontick.core.workload.template import outlasts_lateness
from ontick.manifests.checks import schema
from ontick.manifests.checks.job_fields import check_fields
from ontick.manifests.checks.metadata import check_identity, check_labels_and_annotations
from ontick.manifests.checks.policies import is_policy
from ontick.manifests.checks.requests import check_parameters, check_requests
from ontick.manifests.checks.trigger import check_schedule, check_trigger_fields
from ontick.manifests.checks.workload import check_workload
from ontick.manifests.documents import Manifest
from ontick.manifests.faults import Fault, unknown_top_level

_MAX_OBJECT_BYTES = 1536 * 1024  # etcd's default.


def is_task(manifest: Manifest) -> bool:
    """Whether it is meant as one, even with its kind or its group misspelt."""
    return (manifest.group == names.GROUP and not is_policy(manifest)) or (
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
