"""Who may do what, as the API server sees it."""

import pytest
import yaml

from devtools.cluster.client import Cluster
from devtools.cluster.helm import CHART, helm, render
from devtools.cluster.waiting import wait_for
from devtools.released import released_chart
from tests.deploy.accounts import may, user

TASKS = "scheduledtasks.ontick.dev"
LEASES = "leases.coordination.k8s.io"
VERBS = {"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"}
ON_ITS_LEASE = {"get", "list", "watch", "create", "update"}
OPERATOR = {
    TASKS: {"list", "watch", "delete"},
    f"{TASKS}/status": {"patch"},
    f"{TASKS}/finalizers": {"update"},
    "jobs.batch": {"get", "list", "watch", "create", "patch", "delete"},
    "cronjobs.batch": {"list", "watch"},
    "cronjobs.batch/status": {"patch"},
    "pods": {"list", "watch", "patch", "delete"},
    "events": {"list", "create"},
}
DIRECT = OPERATOR | {
    "pods": OPERATOR["pods"] | {"create"},
    "jobs.batch/status": {"patch"},
    "jobs.batch/finalizers": {"update"},
}


def verbs(account, resource, namespace, name=None):
    return {verb for verb in VERBS if may(account, verb, resource, namespace, name)}


def rights(account, namespace):
    """Every right that the account has in a namespace and a bare account has not."""
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectRulesReview",
        "metadata": {},
        "spec": {"namespace": namespace},
    }
    found = {}
    for rule in account.create(review)["status"]["resourceRules"]:
        for group in rule["apiGroups"]:
            for resource in rule["resources"]:
                plural, slash, subresource = resource.partition("/")
                key = f"{plural}.{group}".rstrip(".") + slash + subresource
                if not plural.startswith(
                    ("selfsubject", "clustertrustbundles", "schedulepolicies")
                ):
                    found.setdefault(key, set()).update(rule["verbs"])
    return found


@pytest.fixture
def operator_account(cluster, namespace):
    """Apply a release's RBAC, and return the cluster as its service account sees it."""

    def apply(**operator):
        objects = render({"api": {"install": False}, "operator": operator}, namespace=namespace)
        rbac = [obj for obj in objects if "Role" in obj["kind"] or obj["kind"] == "ServiceAccount"]
        cluster.kubectl("create", "--filename=-", stdin=yaml.safe_dump_all(rbac))
        account = Cluster(cluster.kubeconfig_for("ontick", namespace))
        wait_for(lambda: {TASKS, LEASES} <= rights(account, namespace).keys(), "the bindings")
        return account

    return apply


def test_the_operator_has_only_the_verbs_that_it_uses(operator_account):
    assert rights(operator_account(), "default") == OPERATOR


def test_a_namespaced_operator_has_no_rights_elsewhere(operator_account, namespace):
    account = operator_account(namespaces=["kube-public", namespace])
    assert rights(account, namespace) == OPERATOR | {LEASES: ON_ITS_LEASE}
    assert rights(account, "kube-public") == OPERATOR
    assert rights(account, "default") == {}


def test_the_operator_can_take_no_lease_but_its_own(operator_account, namespace):
    account = operator_account(leaderElect={"name": "mine"})
    assert verbs(account, LEASES, namespace, "mine") == ON_ITS_LEASE
    assert verbs(account, LEASES, namespace, "theirs") == {"create"}


def test_the_direct_launcher_does_not_start_without_its_rights(
    operator_account, start_operator, namespace
):
    account = operator_account(leaderElect={"name": "mine"})
    flags = "--launcher=direct", "--leader-elect-name=mine"
    operator = start_operator(*flags, kubeconfig=account.kubeconfig, wait=False)

    assert operator.wait() == 1
    where = f"in namespace {namespace}"
    for right in ("create pods", "patch jobs/status", "update jobs/finalizers"):
        assert f"{right} {where}" in operator.log


def test_local_operators_run_with_the_charts_rights(access):
    account = Cluster(access.operator)
    assert rights(account, "default") == DIRECT | {LEASES: ON_ITS_LEASE}


@pytest.mark.parametrize(
    ("role", "on_tasks", "on_status"),
    [
        ("view", {"get", "list", "watch"}, {"get"}),
        ("edit", VERBS, {"get"}),
        ("admin", VERBS, {"get", "patch"}),
    ],
)
def test_the_built_in_roles_cover_tasks(cluster, namespace, role, on_tasks, on_status):
    account = user(cluster, "someone", namespace, role=role)
    wait_for(lambda: verbs(account, TASKS, namespace) == on_tasks, f"{role} to be aggregated")
    assert verbs(account, f"{TASKS}/status", namespace) == on_status
    assert not may(account, "patch", "jobs.batch/status", namespace)


def test_the_right_to_write_job_statuses_outlasts_the_direct_launcher_until_it_is_taken_back(
    cluster, namespace
):
    def granted(chart=CHART, *, launcher="job-controller", **rbac):
        values = {"image": {"repository": "ontick"}, "replicas": 0, "api": {"install": False}}
        values |= {"operator": {"launcher": launcher, "namespaces": [namespace]}, "rbac": rbac}
        helm(cluster, "upgrade", "--install", "ontick", chart, "-n", namespace, values=values)
        rules = cluster.get("Role", f"ontick.{namespace}", namespace)["rules"]
        return any("jobs/status" in rule["resources"] for rule in rules)

    assert granted(released_chart())
    assert not granted()
    assert granted(released_chart(), launcher="direct")
    assert granted()
    assert granted()
    assert not granted(finishDirectJobs=False)
    assert not granted()
    assert granted(finishDirectJobs=True)


def test_admins_may_write_job_statuses_when_the_chart_is_told_so():
    objects = render({"api": {"adminsMayLaunchDirectly": True}}, namespace="system")
    (role,) = (obj for obj in objects if obj["metadata"]["name"] == "ontick-aggregate-to-admin")
    resources = {each for rule in role["rules"] for each in rule["resources"]}
    assert {"jobs/status", "jobs/finalizers"} <= resources
