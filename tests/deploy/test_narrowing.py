"""The chart's values that narrow what the operator can reach, and who can reach it."""

import json
from functools import partial

import pytest

from devtools.cluster.client import ApiError, Cluster
from devtools.cluster.helm import render
from devtools.cluster.install import NAMESPACE
from devtools.cluster.waiting import wait_for
from tests.cli.manifests import job_template
from tests.cron_jobs import stall_of


def test_in_a_forbidden_namespace_the_operator_creates_and_changes_nothing(
    request, cluster, namespace, access, operator, new_task
):
    job = {"apiVersion": "batch/v1", "kind": "Job", **job_template()}
    job["metadata"] = {"name": "job", "namespace": namespace}
    cluster.create(job)
    objects = render({"operator": {"forbiddenNamespaces": [namespace]}}, namespace=NAMESPACE)
    for obj in objects:
        if "Admission" in obj["kind"] and not obj["metadata"]["name"].endswith(".ontick.dev"):
            obj["metadata"]["name"] = namespace
            obj["spec"] |= {"policyName": namespace} if "Binding" in obj["kind"] else {}
            cluster.create(obj)
            request.addfinalizer(partial(cluster.delete, obj["kind"], namespace))
    account, create = Cluster(access.operator), ("create", "--dry-run=server", "--filename=-")
    another = json.dumps(job | {"metadata": {"name": "another", "namespace": namespace}})
    wait_for(lambda: "denied" in account.kubectl(*create, stdin=another, check=False).stderr, "it")

    task = new_task()
    status = task.wait(stall_of, "a stall")
    assert (stall_of(status), "forbiddenNamespaces" in status["message"]) == (
        "AdmissionDenied",
        True,
    )
    [pod] = wait_for(lambda: cluster.list("Pod", namespace), "the pod of the Job")
    with pytest.raises(ApiError, match="denied"):
        account.patch(
            "Pod", pod["metadata"]["name"], namespace, {"metadata": {"labels": {"a": "b"}}}
        )
    cluster.kubectl(*create, stdin=another)


def test_a_network_policy_opens_only_the_port_that_each_service_leads_to(cluster, namespace):
    sso = {
        "enabled": True,
        "issuerUrl": "https://id.example.com",
        "clientId": "ontick",
        "image": "sso",
    }
    console = {"enabled": True, "sso": sso, "proxy": {"existingSecret": "sso"}}
    console["externalUrl"] = "https://ontick.example.com"
    peer = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}
    values = {"console": console, "networkPolicy": {"enabled": True, "operatorFrom": [peer]}}
    objects = render(values, namespace=namespace)
    pods = [each["spec"]["template"] for each in objects if each["kind"] == "Deployment"]
    opened = {}
    for policy in (cluster.create(each) for each in objects if each["kind"] == "NetworkPolicy"):
        labels, [rule] = policy["spec"]["podSelector"]["matchLabels"], policy["spec"]["ingress"]
        [pod] = (pod for pod in pods if labels.items() <= pod["metadata"]["labels"].items())
        [port] = (each["port"] for each in rule["ports"])
        [name] = (c["name"] for c in pod["spec"]["containers"] if c["ports"][0]["name"] == port)
        opened[name] = rule.get("from")
    assert opened == {"operator": [peer], "sso": None}
