"""The names by which a task refers to other objects, and those that Kustomize failed to rewrite."""

import re
from collections.abc import Iterator
from typing import Any

from ontick.api import names
from ontick.manifests.documents import Manifest
from ontick.manifests.faults import Fault, FileFault, Path

POD = "spec/jobTemplate/spec/template/spec"
CONTAINERS = (f"{POD}/containers", f"{POD}/initContainers")
# The short form has the fields of its one container, and some of its pod's, directly in `spec`.
_SHORT_FORM = "spec"
_GENERATED_HASH = re.compile("-[2456789bcdfghkmt]{10}$")
_MAX_NAME = 253


def in_containers(*fields: str) -> list[str]:
    return [f"{container}/{field}" for container in (*CONTAINERS, _SHORT_FORM) for field in fields]


def _in_pod(field: str) -> list[str]:
    return [f"{pod}/{field}" for pod in (POD, _SHORT_FORM)]


REFERENCES = {
    ("", "ConfigMap"): [
        *in_containers("env/valueFrom/configMapKeyRef/name", "envFrom/configMapRef/name"),
        f"{POD}/volumes/configMap/name",
        f"{POD}/volumes/projected/sources/configMap/name",
    ],
    ("", "Secret"): [
        *in_containers("env/valueFrom/secretKeyRef/name", "envFrom/secretRef/name"),
        *_in_pod("imagePullSecrets/name"),
        f"{POD}/volumes/secret/secretName",
        f"{POD}/volumes/projected/sources/secret/name",
    ],
    ("", "ServiceAccount"): _in_pod("serviceAccountName"),
    ("", "PersistentVolumeClaim"): [f"{POD}/volumes/persistentVolumeClaim/claimName"],
    ("scheduling.k8s.io", "PriorityClass"): [f"{POD}/priorityClassName"],
    ("batch", "CronJob"): ["spec/cronJobRef/name"],
    (names.GROUP, names.KIND): ["spec/trigger/afterTask"],
}
"""For a group and kind, the fields that name one. As in Kustomize, a path goes through lists."""

_KINDS = {kind for _, kind in REFERENCES}
_FIELDS = [(kind, path.split("/")) for (_, kind), paths in REFERENCES.items() for path in paths]


class NameCheck:
    """Finds a task that names `settings` where the input holds only `prod-settings-7b5h9f2kc4`."""

    def __init__(self) -> None:
        self._held: dict[tuple[str, str, str], str] = {}
        """By kind, namespace and a name that an object has or may have had: the name it has."""
        self._references: list[tuple[Manifest, str, Path, str]] = []

    def add(self, manifest: Manifest) -> None:
        if manifest.kind not in _KINDS:
            return
        scope, name = (manifest.kind, manifest.metadata("namespace")), manifest.metadata("name")
        words = _GENERATED_HASH.sub("", name[:_MAX_NAME]).split("-")
        for start in range(len(words)):
            self._held.setdefault((*scope, "-".join(words[start:])), name)
        self._held[*scope, name] = name
        if manifest.kind == names.KIND:
            for kind, steps in _FIELDS:
                found = _texts_at(manifest.data, steps, ())
                self._references += ((manifest, kind, path, text) for path, text in found)

    def file_faults(self) -> Iterator[FileFault]:
        for task, kind, path, name in self._references:
            if held := self._renamed(task, kind, name):
                message = (
                    f'the input has no {kind} "{name}", but has "{held}"; if Kustomize renamed '
                    "it, add the component that `ontick component` writes"
                )
                yield task.place(Fault(path, message, warning=True))

    def _renamed(self, task: Manifest, kind: str, name: str) -> str | None:
        own = task.metadata("name")[:_MAX_NAME]
        # A nameSuffix is on the task's name too. Any other ending makes it another object's name.
        suffixes = ["", *(own[at:] for at, letter in enumerate(own) if letter == "-")]
        held = [
            self._held.get((kind, namespace, name + suffix))
            for suffix in suffixes
            for namespace in (task.metadata("namespace"), "")
        ]
        others = (each for each in held if each and (kind, each) != (names.KIND, own))
        return None if name in held else next(others, None)


def _texts_at(value: Any, steps: list[str], path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _texts_at(item, steps, (*path, index))
    elif isinstance(value, dict) and steps and steps[0] in value:
        yield from _texts_at(value[steps[0]], steps[1:], (*path, steps[0]))
    elif isinstance(value, str) and not steps:
        yield path, value
