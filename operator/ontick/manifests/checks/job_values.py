"""The API server's rules for the values in a Job template, for the fields that tasks commonly set.

Each rule is keyed by a type of job_fields.json, and so holds wherever that type appears.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from ontick.api.model import Json
from ontick.manifests.checks.job_fields import objects_in, quantity
from ontick.manifests.checks.metadata import check_dns_label, check_labels, check_subdomain
from ontick.manifests.faults import Fault, Path

_REQUIRED = {
    "ConfigMapEnvSource": "name",
    "ConfigMapKeySelector": "name key",
    "ConfigMapVolumeSource": "name",
    "ContainerPort": "containerPort",
    "EnvVar": "name",
    "HostPathVolumeSource": "path",
    "KeyToPath": "key path",
    "LabelSelectorRequirement": "key operator",
    "NFSVolumeSource": "server path",
    "NodeSelectorRequirement": "key operator",
    "ObjectFieldSelector": "fieldPath",
    "PersistentVolumeClaimVolumeSource": "claimName",
    "PodFailurePolicyRule": "action",
    "SeccompProfile": "type",
    "SecretEnvSource": "name",
    "SecretKeySelector": "name key",
    "SecretVolumeSource": "secretName",
    "Volume": "name",
    "VolumeMount": "mountPath",
}
_CHOICES = {
    "Container": {
        "imagePullPolicy": "Always IfNotPresent Never",
        "terminationMessagePolicy": "File FallbackToLogsOnError",
    },
    "ContainerPort": {"protocol": "TCP UDP SCTP"},
    "JobSpec": {
        "completionMode": "NonIndexed Indexed",
        "podReplacementPolicy": "Failed TerminatingOrFailed",
    },
    "LabelSelectorRequirement": {"operator": "In NotIn Exists DoesNotExist"},
    "NodeSelectorRequirement": {"operator": "In NotIn Exists DoesNotExist Gt Lt"},
    "PodFailurePolicyRule": {"action": "FailJob FailIndex Ignore Count"},
    "PodSpec": {"dnsPolicy": "ClusterFirst ClusterFirstWithHostNet Default None"},
    "SeccompProfile": {"type": "RuntimeDefault Localhost Unconfined"},
    "Toleration": {
        "operator": "Equal Exists Gt Lt",
        "effect": "NoSchedule PreferNoSchedule NoExecute",
    },
}
_NOT_NEGATIVE = {
    "JobSpec": "activeDeadlineSeconds completions parallelism ttlSecondsAfterFinished",
    "PodSecurityContext": "fsGroup runAsGroup runAsUser",
    "SecurityContext": "runAsGroup runAsUser",
}
_NAMES: dict[str, dict[str, Callable[[Any, Path], Iterator[Fault]]]] = {
    "ConfigMapKeySelector": {"name": check_subdomain},
    "PodSpec": {
        "hostname": check_dns_label,
        "nodeSelector": check_labels,
        "priorityClassName": check_subdomain,
        "serviceAccountName": check_subdomain,
        "subdomain": check_dns_label,
    },
    "SecretKeySelector": {"name": check_subdomain},
    "Volume": {"name": check_dns_label},
}
_UNIQUE = {"Container": ("volumeMounts", "mountPath"), "PodSpec": ("volumes", "name")}
# The types that hold one source, and their fields that are none.
_SOURCES = {"EnvFromSource": "prefix", "EnvVar": "name", "EnvVarSource": "", "Volume": "name"}
_NEED_A_SOURCE = ("EnvFromSource", "EnvVarSource")


def check_values(value: Any, kind: str, path: Path) -> Iterator[Fault]:
    """For a value of the Kubernetes type `kind`, in which `check_fields` has found no fault."""
    for inner, written, at in objects_in(value, kind, path):
        fields = {name: given for name, given in written.items() if given not in (None, "")}
        yield from _check_each(inner, fields, at)
        yield from _check_together(inner, fields, at)
        if inner == "ResourceRequirements":
            yield from _check_resources(fields, at)


def _check_each(kind: str, fields: Json, path: Path) -> Iterator[Fault]:
    for name in _REQUIRED.get(kind, "").split():
        if name not in fields:
            yield Fault((*path, name), "is required")
    for name, choices in _CHOICES.get(kind, {}).items():
        if name in fields and fields[name] not in choices.split():
            yield Fault((*path, name), f"must be one of {', '.join(choices.split())}")
    for name in _NOT_NEGATIVE.get(kind, "").split():
        if fields.get(name, 0) < 0:
            yield Fault((*path, name), "must be 0 or more")
    for name, check in _NAMES.get(kind, {}).items():
        if name in fields:
            yield from check(fields[name], (*path, name))


def _check_together(kind: str, fields: Json, path: Path) -> Iterator[Fault]:
    if kind in _SOURCES:
        sources = [name for name in fields if name != _SOURCES[kind]]
        if len(sources) > 1:
            yield Fault(path, f"set only one of {' and '.join(sources)}")
        elif not sources and kind in _NEED_A_SOURCE:
            yield Fault(path, "names no source")
    if kind in _UNIQUE:
        items, key = _UNIQUE[kind]
        for text, count in Counter((item or {}).get(key) for item in fields.get(items, ())).items():
            if text and count > 1:
                yield Fault((*path, items), f'{count} have the {key} "{text}"')


def _check_resources(fields: Json, path: Path) -> Iterator[Fault]:
    for group in ("limits", "requests"):
        for name, amount in fields.get(group, {}).items():
            standard = name in ("cpu", "memory", "ephemeral-storage")
            limit = fields.get("limits", {}).get(name)
            if not (standard or name.startswith("hugepages-") or "/" in name):
                cure = "use cpu, memory, ephemeral-storage or a name with a domain"
                yield Fault((*path, group, name), f"unknown resource; {cure}")
            elif quantity(amount) < 0:
                yield Fault((*path, group, name), "must be 0 or more")
            elif limit is not None and quantity(amount) > quantity(limit):
                yield Fault((*path, group, name), f"is above its limit of {limit}")
