"""Cycles among the tasks in some manifests that follow each other with `trigger.afterTask`."""

from collections import defaultdict
from collections.abc import Iterator

from ontick.core.schedule.chains import chain_fault, chain_from
from ontick.manifests.documents import Manifest
from ontick.manifests.faults import Fault

_PATH = ("spec", "trigger", "afterTask")


class ChainCheck:
    """A task that the manifests lack is no fault, since another file may hold it."""

    def __init__(self) -> None:
        self._upstream: dict[str, dict[str, str]] = defaultdict(dict)
        self._followers: list[Manifest] = []

    def add(self, manifest: Manifest, after_task: str) -> None:
        self._upstream[manifest.metadata("namespace")][manifest.metadata("name")] = after_task
        self._followers.append(manifest)

    def faults(self) -> Iterator[tuple[Manifest, Fault]]:
        for manifest in self._followers:
            upstream = self._upstream[manifest.metadata("namespace")]
            if fault := chain_fault(chain_from(manifest.metadata("name"), upstream.get)):
                yield manifest, Fault(_PATH, fault)
