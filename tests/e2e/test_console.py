"""The console, from the image and the chart."""

import pytest
import urllib3

from devtools.cluster.conditions import is_ready
from devtools.cluster.kubeconfig import Kubeconfig
from devtools.cluster.waiting import wait_for
from tests.deploy.accounts import user
from tests.tasks import Task, shell


@pytest.fixture
def volume(cluster, namespace, real_node, tmp_path):
    """A volume for the chart's claim. It belongs to root, as a new disk does."""
    if not real_node:
        pytest.skip("needs the real node; use `make e2e`")
    any_node = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
    spec = {
        "capacity": {"storage": "10Gi"},
        "accessModes": ["ReadWriteOnce"],
        "claimRef": {"namespace": namespace, "name": "ontick-console"},
        "local": {"path": str(tmp_path)},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [any_node]}},
    }
    metadata = {"name": namespace}
    cluster.create(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}
    )


def test_a_log_outlives_its_pod_its_task_and_the_consoles_pod(cluster, namespace, volume, install):
    install(replicas=1, console={"enabled": True})
    viewer = user(cluster, "viewer", namespace, role="view")
    token = Kubeconfig.read(viewer.kubeconfig).token

    def console_pod(other_than=None):
        pods = cluster.list("Pod", namespace, "app.kubernetes.io/component=console")
        return next((p for p in pods if is_ready(p) and p["metadata"]["name"] != other_than), None)

    def log_of(task, pod, token=token):
        url = f"http://{pod['status']['podIP']}:8081/api/v1/tasks/{namespace}/{task}/runs/1/log"
        return urllib3.request("GET", url, headers={"Authorization": f"Bearer {token}"}, timeout=30)

    # With no history, the operator deletes the Job and its pod as soon as the run has ended.
    task = Task(cluster, namespace, "brief", **shell("echo I am $ONTICK_TASK"), historyLimit=0)
    task.phase("Completed")
    wait_for(lambda: not task.pods(), "the task's pod to be deleted")
    first = console_pod()
    wait_for(lambda: log_of("brief", first).data == b"I am brief\n", "the log to be stored")

    cluster.delete("ScheduledTask", "brief", namespace)
    cluster.delete("Pod", first["metadata"]["name"], namespace)
    second = wait_for(lambda: console_pod(first["metadata"]["name"]), "a new console", timeout=120)
    assert log_of("brief", second).data == b"I am brief\n"
    assert log_of("brief", second, token="wrong").status == 401
