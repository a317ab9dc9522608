"""An inventory from manifests, or from what `kubectl get` has printed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from ontick.audit.inventory import AuditedCronJob, Inventory
from ontick.core.cronjob.spec import CronJobSpec
from ontick.core.workload.fields import time_of
from ontick.manifests import nested
from ontick.manifests.checks.tasks import is_task
from ontick.manifests.converting import unknown_values
from ontick.manifests.converting.cronjobs import is_cronjob, read_spec
from ontick.manifests.documents import Manifest, Reader
from ontick.manifests.faults import Fault, FileFault

_PATCH = "not a whole CronJob, so it is left out; for a patch, audit what `kustomize build` prints"
_PLACEHOLDER = "has a placeholder, so it is not checked"
_REQUIRED = (unknown_values.SCHEDULE, ("spec", "jobTemplate"))


def read_inventory(reader: Reader, namespace: str | None, now: datetime) -> Inventory:
    """Faults go to the reader. An object that names no namespace gets `namespace`."""
    inventory, by_file = Inventory(), defaultdict[str, list[Manifest]](list)
    for manifest in reader.manifests():
        by_file[manifest.document.file] += manifest.unwrapped()
    if not (by_file or reader.file_faults):  # As when the command before a pipe has failed.
        nothing = Fault((), "holds no Kubernetes object")
        reader.file_faults.append(FileFault(" ".join(reader.paths), None, nothing))
    for file, manifests in by_file.items():
        # A saved status may be old. All that is sure is that it was true at its newest time.
        seen_at = min(max(_times_in(manifests), default=now), now)
        for manifest in reader.until_full(manifests, file):
            if namespace and not manifest.metadata("namespace"):
                data = nested.put(manifest.data, ("metadata", "namespace"), namespace)
                manifest = replace(manifest, data=data)
            try:
                _add(inventory, manifest, reader, seen_at)
            except (AttributeError, LookupError, TypeError, ValueError):
                fault = Fault((), f"this {manifest.kind} is not as Kubernetes would store it")
                reader.report(manifest, [fault])
    return inventory


def _add(inventory: Inventory, manifest: Manifest, reader: Reader, seen_at: datetime) -> None:
    data = manifest.data
    if is_cronjob(data):
        if spec := _spec_of(manifest, reader):
            inventory.cron_jobs.append(AuditedCronJob.of(data, spec, seen_at))
    elif is_task(manifest):
        inventory.add_task(data)
        inventory.uses_ontick |= nested.has(data, ("spec", "cronJobRef"))
    elif (manifest.group, manifest.kind) == ("batch", "Job") and manifest.metadata("uid"):
        inventory.add_job(data)


def _spec_of(manifest: Manifest, reader: Reader) -> CronJobSpec | None:
    data = manifest.data
    unknown = unknown_values.paths_in(data)
    spec, faults = read_spec(unknown_values.with_samples(data, unknown))
    if all(fault.path in _REQUIRED and not nested.has(data, fault.path) for fault in faults):
        faults = [Fault(("spec",), _PATCH, warning=True)] if faults else []
    if not (manifest.metadata("name") or manifest.metadata("generateName")):
        faults.append(Fault(("metadata", "name"), "is required"))
    reader.report(manifest, faults + [Fault(path, _PLACEHOLDER, warning=True) for path in unknown])
    return None if faults else spec


def _times_in(manifests: list[Manifest]) -> Iterator[datetime]:
    paths = [("status", "lastScheduleTime"), ("status", "lastSuccessfulTime")]
    for manifest in manifests:
        for path in (*paths, ("metadata", "creationTimestamp")):
            text = nested.get(manifest.data, path)
            if isinstance(text, str) and (time := time_of({"time": text}, "time")):
                yield time
