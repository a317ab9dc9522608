"""Faults among the tasks in some manifests that follow each other with `trigger.afterTask`."""

from collections import defaultdict
from collections.abc import Iterator

from ontick.api.spec import TaskSpec
from ontick.core.schedule.chains import chain_fault, chain_from, no_slots_fault
from ontick.manifests.documents import Manifest
from ontick.manifests.faults import Fault

_PATH = ("spec", "trigger", "afterTask")


class ChainCheck:
    """A task that the manifests lack is no fault, since another file may hold it."""

    def __init__(self) -> None:
        self._upstream: dict[str, dict[str, str]] = defaultdict(dict)
        self._has_slots: dict[tuple[str, str], bool] = {}
        self._followers: list[Manifest] = []

    def add(self, manifest: Manifest, spec: TaskSpec) -> None:
        namespace, name = manifest.metadata("namespace"), manifest.metadata("name")
        self._has_slots[namespace, name] = bool(spec.trigger or spec.cron_job_ref)
        if spec.trigger and spec.trigger.after_task:
            self._upstream[namespace][name] = spec.trigger.after_task
            self._followers.append(manifest)

    def faults(self) -> Iterator[tuple[Manifest, Fault]]:
        for manifest in self._followers:
            namespace = manifest.metadata("namespace")
            chain = chain_from(manifest.metadata("name"), self._upstream[namespace].get)
            if fault := chain_fault(chain):
                yield manifest, Fault(_PATH, fault)
            elif not self._has_slots.get((namespace, chain[1]), True):
                yield manifest, Fault(_PATH, no_slots_fault(chain[1]))
