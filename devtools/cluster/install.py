"""Installing ontick's API and the operator's rights, both from the chart, into a local cluster."""

import json
from pathlib import Path

from devtools.cluster.client import Cluster, Object
from devtools.cluster.errors import ApiError
from devtools.cluster.helm import render
from devtools.cluster.waiting import wait_for

NAMESPACE = "ontick-system"
SERVICE_ACCOUNT = "ontick"

# The operator runs as a local process instead.
_FOR_PODS = ("Deployment", "PodDisruptionBudget", "Service")


def install(cluster: Cluster) -> Path:
    """Apply the chart without its pods, and return a kubeconfig for its service account.

    The account has the rights for either launcher.
    """
    values = {"serviceAccount": {"name": SERVICE_ACCOUNT}, "operator": {"launcher": "direct"}}
    objects = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}]
    for obj in render(values, namespace=NAMESPACE):
        if obj["kind"] in ("Role", "RoleBinding"):
            objects.append(_for_any_lease(obj))
        elif obj["kind"] not in _FOR_PODS:
            objects.append(obj)
    manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    cluster.kubectl("apply", "--filename=-", stdin=manifest)
    wait_for(lambda: serves_tasks(cluster), "the API server to serve ScheduledTasks")
    return cluster.kubeconfig_for(SERVICE_ACCOUNT, NAMESPACE)


def serves_tasks(cluster: Cluster) -> bool:
    try:
        cluster.list("ScheduledTask", "default")
    except ApiError as error:
        if error.status == 404:
            return False
        raise
    return True


def _for_any_lease(obj: Object) -> Object:
    """Widen the Lease's Role or RoleBinding to every name and namespace, with the same verbs."""
    obj["kind"] = f"Cluster{obj['kind']}"
    del obj["metadata"]["namespace"]
    for rule in obj.get("rules", []):
        rule.pop("resourceNames", None)
    if "roleRef" in obj:
        obj["roleRef"]["kind"] = "ClusterRole"
    return obj
