"""Releases on a control plane of their own, where Helm is the first to install the API."""

import re
import shlex
import shutil
from collections import Counter

import pytest

from devtools.cluster.control_plane import ControlPlane
from devtools.cluster.helm import CHART, HelmError, helm
from devtools.cluster.install import serves_tasks
from devtools.cluster.stand_in import StandInNode
from devtools.cluster.waiting import wait_for
from ontick.api.crd import crd_yaml
from tests.deploy.manifests import task

CRD = "scheduledtasks.ontick.dev"


@pytest.fixture
def cluster():
    with ControlPlane(scheduler=True) as plane:
        yield plane.cluster


def deploy(cluster, namespace, chart=CHART, **values):
    # The stand-in node leaves a pod with this tag pending, and so starts no process.
    values["image"] = {"repository": "ontick", "tag": "missing"}
    flags = ("--install", f"--namespace={namespace}", "--create-namespace")
    helm(cluster, "upgrade", "ontick", chart, *flags, values=values)


IMAGE = {"image": {"repository": "ontick"}}


def documented(page, pattern):
    """The words of the first command on that page that matches."""
    text = (CHART.parents[1] / page).read_text().replace("\\\n", "")
    return shlex.split(re.search(pattern, text, re.MULTILINE)[1])


def test_one_release_takes_the_api_over_from_the_trial_upgrades_it_and_leaves_it_behind(
    cluster, tmp_path
):
    def short_names():
        return cluster.get("CustomResourceDefinition", CRD)["spec"]["names"]["shortNames"]

    cluster.kubectl(
        *documented("docs/getting-started/install.md", r"^ontick crd \| kubectl (.*)"),
        stdin=crd_yaml(),
    )
    wait_for(lambda: serves_tasks(cluster), "the API server to serve ScheduledTasks")
    created = cluster.create(task("report", "default"))
    flags = documented(
        "docs/getting-started/install.md", r"^helm install ontick dist/\S+ (.*) --wait"
    )
    helm(cluster, "install", "ontick", CHART, *flags, "--take-ownership", values=IMAGE)

    with pytest.raises(HelmError, match="cannot be imported into the current release"):
        deploy(cluster, "b", operator={"selector": "shard=b"})
    deploy(cluster, "b", operator={"selector": "shard=b"}, api={"install": False})

    newer = shutil.copytree(CHART, tmp_path / "ontick")
    crd = newer / f"files/{CRD}.yaml"
    crd.write_text(crd.read_text().replace("- stask\n", "- newer\n"))
    deploy(cluster, "ontick-system", newer, operator={"selector": "shard=a"})
    assert short_names() == ["newer"]

    helm(cluster, "uninstall", "ontick", "--namespace=ontick-system")
    assert [each["metadata"]["namespace"] for each in cluster.list("Deployment")] == ["b"]
    assert cluster.get("ScheduledTask", "report", "default") == created
    assert cluster.get("ValidatingAdmissionPolicy", CRD)
    assert cluster.get("ValidatingAdmissionPolicyBinding", CRD)

    flags = ("--namespace=b", "--reuse-values", "--set=api.install=true", "--take-ownership")
    helm(cluster, "upgrade", "ontick", CHART, *flags)
    assert short_names() == ["stask"]
    assert cluster.get("ScheduledTask", "report", "default") == created


def test_replicas_go_to_different_nodes_even_if_one_is_preferred(cluster):
    def placement():
        pods = cluster.list("Pod", "system")
        nodes = Counter(pod["spec"].get("nodeName") for pod in pods)
        return nodes if len(pods) == 2 and None not in nodes else None

    first = {
        "matchExpressions": [
            {"key": "kubernetes.io/hostname", "operator": "In", "values": ["first"]}
        ]
    }
    preferences = [{"weight": 100, "preference": first}]
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferences}}
    with (
        StandInNode(cluster, name="first", bind=False),
        StandInNode(cluster, name="second", bind=False),
    ):
        wait_for(
            lambda: not any(node["spec"].get("taints") for node in cluster.list("Node")),
            "both nodes to take pods",
        )
        deploy(cluster, "system", affinity=affinity)
        assert wait_for(placement, "both pods to be bound") == {"first": 1, "second": 1}

        wait_for(
            lambda: (
                cluster.get("PodDisruptionBudget", "ontick", "system")["status"]["expectedPods"]
                == 2
            ),
            "the disruption budget to cover both pods",
        )
