"""What the chart renders, and whether an API server takes it."""

import json

import pytest
import yaml

from devtools.cluster.helm import CHART, HelmError, helm, render
from ontick import __version__
from ontick.api.crd import crd, policy_crd
from ontick.cli.server_flags import address
from tests.deploy.manifests import container_of, one

MONITORED = {"serviceMonitor": {"enabled": True}, "prometheusRule": {"enabled": True}}


def test_the_chart_passes_helm_lint():
    values = MONITORED | {"image": {"repository": "example.com/ontick"}}
    assert "0 chart(s) failed" in helm(None, "lint", "--strict", CHART, values=values)


def test_the_charts_crds_are_the_generated_ones():
    objects = render({}, namespace="system")
    rendered = [each["spec"] for each in objects if each["kind"] == "CustomResourceDefinition"]
    assert rendered == [crd()["spec"], policy_crd()["spec"]], "run `make generate`"


def test_the_chart_has_the_version_of_the_package():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == __version__, "run `make generate`"


@pytest.mark.parametrize(
    ("image", "reference"),
    [
        ({}, f"r:{__version__}"),
        ({"tag": "edge"}, "r:edge"),
        ({"tag": "edge", "digest": f"sha256:{'a' * 64}"}, f"r@sha256:{'a' * 64}"),
    ],
)
def test_the_image_is_named_by_digest_tag_or_version(image, reference):
    objects = render({"image": {"repository": "r", **image}}, namespace="system")
    assert container_of(objects)["image"] == reference


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"image": {}}, "set image.repository: no image is published"),
        ({"replicaCount": 3}, "replicaCount"),
        ({"operator": {"namespace": "a"}}, "'namespace' not allowed"),
        ({"operator": {"namespaces": ["a", "a"]}}, "/operator/namespaces"),
        ({"operator": {"pools": {"database": "four"}}}, "/operator/pools/database"),
        ({"operator": {"maxRunning": 0}}, "/operator/maxRunning"),
        ({"operator": {"prepareAhead": "2 minutes"}}, "/operator/prepareAhead"),
        ({"operator": {"listen": "8080"}}, "/operator/listen"),
        ({"operator": {"listen": "127.0.0.1:8080"}}, "/operator/listen"),
        ({"operator": {"leaderElect": {"duration": "1s"}}}, "/operator/leaderElect/duration"),
        ({"operator": {"watchTimeout": "0s"}}, "/operator/watchTimeout"),
        ({"operator": {"watchTimeout": None}}, "watchTimeout"),
    ],
)
def test_a_wrong_value_is_refused_by_name(values, message):
    with pytest.raises(HelmError, match=message):
        render(values, namespace="system")


def test_no_tool_prunes_the_api_or_the_consoles_volume():
    objects = render({"console": {"enabled": True}}, namespace="system")
    api = [o for o in objects if o["metadata"]["labels"]["app.kubernetes.io/component"] == "api"]
    assert [each["kind"] for each in api].count("CustomResourceDefinition") == 2
    for obj in (*api, one(objects, "PersistentVolumeClaim")):
        assert obj["metadata"]["annotations"] == {
            "helm.sh/resource-policy": "keep",
            "argocd.argoproj.io/sync-options": "Delete=false,Prune=false",
            "kustomize.toolkit.fluxcd.io/prune": "disabled",
        }


def test_both_programs_listen_on_ipv4_and_ipv6():
    objects = render({"console": {"enabled": True}}, namespace="system")
    found = {}
    for deployment in (obj for obj in objects if obj["kind"] == "Deployment"):
        container = container_of([deployment])
        (flag,) = (each for each in container["args"] if each.startswith("--listen="))
        found[address(flag.removeprefix("--listen="))] = container["ports"][0]["containerPort"]
    assert found == {("", 8080): 8080, ("", 8081): 8081}


def test_any_release_name_gives_a_legal_service_name():
    service = one(render({}, release="2nd.try", namespace="system"), "Service")
    assert service["metadata"]["name"] == "ontick-2nd-try-ontick"


def test_the_pods_meet_the_restricted_profile(cluster, namespace):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.patch("Namespace", namespace, None, {"metadata": {"labels": labels}})

    def admit(values):
        values |= {"serviceAccount": {"create": False, "name": "default"}}
        template = one(render(values, namespace=namespace), "Deployment")["spec"]["template"]
        metadata = {"name": "operator", "namespace": namespace}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
        create = ("create", "--dry-run=server", "--filename=-")
        return cluster.kubectl(*create, stdin=json.dumps(pod), check=False).stderr

    assert "violates PodSecurity" in admit({"securityContext": {"capabilities": None}})
    assert admit({}) == ""


def test_pod_settings_reach_a_deployment_that_the_api_server_takes(cluster, namespace):
    preference = {
        "weight": 1,
        "preference": {"matchExpressions": [{"key": "a", "operator": "Exists"}]},
    }
    settings = {
        "affinity": {
            "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}
        },
        "imagePullSecrets": [{"name": "registry"}],
        "nodeSelector": {"kubernetes.io/os": "linux", "pool": "system"},
        "priorityClassName": "system-cluster-critical",
        "tolerations": [{"key": "system", "operator": "Exists"}],
    }
    values = settings | {
        "api": {"install": False},
        "env": [{"name": "NO_PROXY", "value": "*"}],
        "operator": {"listen": "[::]:9000", "namespaces": [namespace]},
        "podAnnotations": {"owner": "platform"},
        "podLabels": {"team": "platform"},
    }
    objects = render(values, release="r" * 53, namespace=namespace)

    create = ("create", "--dry-run=server", "--filename=-", "--output=jsonpath={@}{'\\n'}")
    answer = cluster.kubectl(*create, stdin=yaml.safe_dump_all(objects))
    accepted = [json.loads(line) for line in answer.stdout.splitlines()]

    template = one(accepted, "Deployment")["spec"]["template"]
    assert settings.items() <= template["spec"].items()
    assert template["metadata"]["labels"]["team"] == "platform"
    assert template["metadata"]["annotations"] == values["podAnnotations"]
    assert container_of(accepted)["env"] == values["env"]
    assert container_of(accepted)["ports"][0]["containerPort"] == 9000


def test_a_release_can_hold_the_api_alone():
    objects = render(MONITORED | {"image": {}, "operator": {"install": False}}, namespace="system")
    assert {obj["kind"] for obj in objects} == {
        "CustomResourceDefinition",
        "ValidatingAdmissionPolicy",
        "ValidatingAdmissionPolicyBinding",
        "ClusterRole",
        "ClusterRoleBinding",
    }


def test_the_service_monitor_finds_the_pods_and_labels_them_as_the_alerts_expect():
    objects = render(MONITORED, release="blue", namespace="system")
    monitor, service = one(objects, "ServiceMonitor")["spec"], one(objects, "Service")
    pod_labels = one(objects, "Deployment")["spec"]["template"]["metadata"]["labels"]
    (endpoint,) = monitor["endpoints"]
    (port,) = service["spec"]["ports"]

    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= pod_labels.items()
    assert endpoint["port"] == port["name"]
    assert port["targetPort"] == container_of(objects)["ports"][0]["name"]
    assert endpoint["honorLabels"]
    for rule in one(objects, "PrometheusRule")["spec"]["groups"][0]["rules"]:
        assert f'job="{endpoint["relabelings"][0]["replacement"]}"' in rule["expr"]
