"""What a claim costs the API server, and what each part of the CRD and of the task adds to that."""

import copy
from collections.abc import Callable
from contextlib import suppress
from statistics import mean
from typing import Any

import yaml

from devtools.bench.testbed import Testbed, start_testbed
from devtools.bench.trial import Trial
from devtools.bench.usage import cpu_seconds
from devtools.cluster.client import Object
from devtools.cluster.errors import ApiError
from devtools.cluster.stand_in import StandInNode
from devtools.cluster.waiting import wait_for
from devtools.released import released_tree
from ontick.api.crd import crd
from ontick.api.names import GROUP, KIND, PLURAL

_WRITES, _ROUNDS, _HISTORY = 150, 5, 3
_NAMESPACE = "default"
_Change = Callable[[Object, Object], object]
"""Takes one part away from the CRD's version or from the task."""


def _without_rules(node: Any) -> None:
    if isinstance(node, dict):
        node.pop("x-kubernetes-validations", None)
        for child in node.values():
            _without_rules(child)


def _without_schema(version: Object, _: Object) -> None:
    version.pop("selectableFields", None)
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    fields = {"spec": anything, "status": anything | {"x-kubernetes-map-type": "atomic"}}
    version["schema"] = {"openAPIV3Schema": {"type": "object", "properties": fields}}


_VARIANTS: dict[str, _Change] = {
    "ontick": lambda version, task: None,
    "no-rules": lambda version, task: _without_rules(version),
    "no-schema": _without_schema,
    "no-managed-fields": lambda version, task: task["metadata"].update(managedFields=[{}]),
    "no-history": lambda version, task: task["status"].update(history=[]),
}


def measure(trial: Trial) -> Object:
    with start_testbed(trial) as bed:
        task = _task_with_a_history(bed, "ontick")
        paths = {name: _copy(bed, name, crd(), task, change) for name, change in _VARIANTS.items()}
        definition = yaml.safe_load((released_tree() / f"crds/{PLURAL}.{GROUP}.yaml").read_text())
        task = _task_with_a_history(bed, "released")
        paths["released"] = _copy(bed, "released", definition, task, _VARIANTS["ontick"])
        seconds: dict[str, list[float]] = {name: [] for name in paths}
        for _ in range(_ROUNDS):
            for name, path in paths.items():
                seconds[name].append(_cpu_for_a_write(bed, path))
    return {name: {"cpu_seconds": mean(samples)} for name, samples in seconds.items()}


def _task_with_a_history(bed: Testbed, turn: str) -> Object:
    def task() -> Object:
        return bed.cluster.get(KIND, "task", turn) or {}

    with StandInNode(bed.cluster, turn, bind=False, instant=True), bed.turn(turn) as side:
        side.create("task")
        for number in range(1, _HISTORY + 1):
            side.run_now("task", number)
        wait_for(lambda: len(task()["status"]["history"]) == _HISTORY, "the runs to succeed")
    return task()


def _copy(bed: Testbed, name: str, definition: Object, original: Object, change: _Change) -> str:
    """Store the task under a changed copy of the CRD, in a group of its own. Returns its path."""
    cluster, group = bed.cluster, f"{name}.example.com"
    (version,) = definition["spec"]["versions"]
    task = copy.deepcopy(original) | {"apiVersion": f"{group}/v1", "metadata": {"name": "task"}}
    change(version, task)
    definition["metadata"] = {"name": f"{PLURAL}.{group}"}
    definition["spec"]["group"] = group
    cluster.create(definition)
    path = f"/apis/{group}/v1/namespaces/{_NAMESPACE}/{PLURAL}"

    def stored() -> bool:
        with suppress(ApiError):  # The path is unknown until the API server serves the CRD.
            cluster.transport.request("POST", path, body=task | {"metadata": {"name": "task"}})
            return True
        return False

    wait_for(stored, f"the CRD in {group}")
    for suffix in ("/task/status", "/task"):
        merge = "application/merge-patch+json"
        cluster.transport.request("PATCH", path + suffix, body=task, content_type=merge)
    return f"{path}/task/status"


def _cpu_for_a_write(bed: Testbed, path: str) -> float:
    """Write the status as the operator does, with one field changed each time."""
    transport, pid = bed.cluster.transport, bed.plane.processes["kube-apiserver"].pid
    task, writes, before = transport.fetch(path), bed.trial.scaled(_WRITES), cpu_seconds(pid)
    for _ in range(writes):
        version, status = task["metadata"]["resourceVersion"], task["status"]
        patch: Any = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
            {"op": "add", "path": "/status", "value": status | {"lastRunID": int(version)}},
        ]
        kind = "application/json-patch+json"
        query = {"fieldValidation": "Ignore"}
        task = transport.request("PATCH", path, query=query, body=patch, content_type=kind).json()
    return (cpu_seconds(pid) - before) / writes
