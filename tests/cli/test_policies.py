"""SchedulePolicies on a real API server, and in the commands that read files."""

import json
import re

import pytest
import yaml

from devtools.chaos.interference import Refuse, Silence, watches
from devtools.cluster.helm import render
from devtools.cluster.waiting import wait_for
from tests.deploy.accounts import may, user
from tests.docs.pages import ROOT, blocks
from tests.replicas import leading, metric, standing_by
from tests.tasks import from_now

DAY = {"from": "2999-01-01T00:00:00Z", "until": "2999-01-02T00:00:00Z", "reason": "Audit"}


def manifest(kind, name, spec, **metadata):
    metadata = {"name": name} | metadata
    return {"apiVersion": "ontick.dev/v1", "kind": kind, "metadata": metadata, "spec": spec}


def frozen():
    return {"freezes": [{"from": from_now(-1), "until": from_now(3600), "reason": "Audit"}]}


@pytest.fixture
def set_policy(cluster, namespace):
    def apply(spec):
        policy = manifest("SchedulePolicy", namespace, {"namespaces": [f"{namespace}*"]} | spec)
        cluster.kubectl("apply", "-f-", stdin=json.dumps(policy))

    yield apply
    cluster.kubectl("delete", "schedulepolicy", namespace, "--ignore-not-found")


@pytest.mark.usefixtures("node")
def test_an_operator_that_a_namespaces_admin_installed_obeys_a_policy(
    cluster, namespace, start_operator, new_task, set_policy, inline
):
    admin = user(cluster, "admin", namespace, role="admin")
    wait_for(lambda: may(admin, "patch", "cronjobs.batch/status", namespace), "the admin's rights")
    values = {"api": {"install": False}, "operator": {"namespaces": [namespace]}}
    values["operator"]["leaderElect"] = {"name": "own"}
    rbac = [o for o in render(values, namespace=namespace) if re.search("Role|Account", o["kind"])]
    admin.kubectl("create", "-f-", stdin=yaml.safe_dump_all(rbac))
    assert not may(admin, "delete", "schedulepolicies.ontick.dev", "")
    set_policy(frozen() | {"defaults": {"attemptTimeout": "6h"}, "limits": {"maxPriority": 0}})
    account = cluster.kubeconfig_for("ontick", namespace)
    start_operator("--leader-elect-name=own", "--launcher=job-controller", kubeconfig=account)

    task = new_task(priority=100)
    task.waits("Frozen", "Audit")
    described = inline("describe", "task").stdout
    for fact in ("attemptTimeout 6h", "priority 0 (in place of 100)", "Frozen:", "at most 6h each"):
        assert fact in " ".join(described.split())
    assert "Audit (1 task)" in inline("timeline").stdout
    assert from_now(0)[:4] in cluster.kubectl("get", "schedulepolicy", namespace).stdout
    assert task.jobs() == []

    set_policy({})
    assert "inherited" not in task.phase("Completed")


@pytest.mark.usefixtures("node")
def test_a_new_leader_with_a_stale_watch_starts_nothing_in_a_freeze(
    proxy, start_operator, new_task, set_policy
):
    first = start_operator()
    leading(first)
    with proxy.inject(Silence(), watches("schedulepolicies")):
        standing_by(start_operator(kubeconfig=proxy.kubeconfig))
        set_policy(frozen())
        first.stop()
        task = new_task()
        assert (task.seen()["waitingReason"], task.jobs()) == ("Frozen", [])


def test_an_operator_that_may_not_read_policies_is_not_ready_and_takes_no_lease(
    cluster, namespace, proxy, start_operator
):
    with proxy.inject(Refuse(403), lambda request: request.resource == "schedulepolicies"):
        operator = start_operator(kubeconfig=proxy.kubeconfig, wait=False)
        wait_for(lambda: "Cannot read the SchedulePolicies" in operator.log, "the refusal")
        wait_for(lambda: operator.http("/readyz").text.endswith("loading schedulepolicies\n"), "it")
        assert (metric(operator, "leader"), cluster.list("Lease", namespace)) == (0, [])
    leading(operator)


def test_the_api_server_and_validate_refuse_a_policy_for_the_same_cause(cluster, invoke):
    refused = [
        ({"except": ["2027-02-29"]}, "write a day that exists"),
        ({"except": ["2028-02-29/2028-02-28"]}, "the range ends before it starts"),
        ({"except": ["2999-01-01"] * 367}, "have at most 366 items"),
        ({"freezes": [DAY | {"until": DAY["from"]}]}, "the freeze ends before it starts"),
        ({"freezes": [DAY | {"from": "2999-01-01"}]}, "write a time that exists"),
        ({"freezes": [DAY] * 17}, "have at most 16 items"),
        ({"defaults": {"image": "other"}}, "unknown field"),
        ({"defaults": {"trigger": {"cron": "* * * * *"}}}, "unknown field"),
        ({"defaults": {"attemptTimeout": "6 hours"}}, "write a duration"),
        ({"namespaces": ["Team ?"]}, "a pattern such as team-*"),
        ({"selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}, "need values"),
    ]
    for spec, cause in refused:
        text = json.dumps(manifest("SchedulePolicy", "typo", spec))
        applied = cluster.kubectl("apply", "--dry-run=server", "-f-", stdin=text, check=False)
        assert cause in applied.stderr, spec
        assert cause in invoke("validate", "-f-", stdin=text, exits=1).stdout, spec


def test_the_guide_for_platform_teams_is_accepted_by_the_api_server(cluster):
    texts = [
        text for _, text in blocks(ROOT / "docs/guides/platform-teams.md") if "apiVersion" in text
    ]
    objects = [each for text in texts for each in yaml.safe_load_all(text)]
    for each in objects:
        each["metadata"] |= {"namespace": "default"} if "namespace" in each["metadata"] else {}
    cluster.kubectl("apply", "--dry-run=server", "-f-", stdin=yaml.safe_dump_all(objects))
    assert {"RoleBinding", "SchedulePolicy"} <= {each["kind"] for each in objects}


def test_commands_apply_the_policies_in_their_input(invoke):
    rules = {"namespaces": ["team-*"], "freezes": [DAY], "except": ["2999-01-02"]}
    rules["limits"] = {"minInterval": "1h", "maxPriority": 0}
    tasks = {"team-a": {"cron": "0 9 * * *"}, "team-b": {"every": "1s"}, "other": {"every": "1s"}}
    objects = [
        manifest("ScheduledTask", "t", {"image": "x", "trigger": trigger}, namespace=namespace)
        for namespace, trigger in tasks.items()
    ] + [manifest("SchedulePolicy", "rules", rules)]
    faults = json.loads(
        invoke("validate", "-f-", "-ojson", stdin=yaml.safe_dump_all(objects), exits=1).stdout
    )
    assert [(each["severity"], each["field"]) for each in faults] == [
        ("warning", "spec.trigger"),
        ("error", "spec.trigger"),
        ("warning", "spec.trigger"),
    ]
    assert "drops the slot of 2999-01-01T09:00:00Z" in faults[0]["message"]

    text, after = yaml.safe_dump_all([objects[0], objects[-1]]), "--after=2999-01-01"
    (coming,) = json.loads(invoke("next", "-f-", after, "--count=2", "-ojson", stdin=text).stdout)
    assert coming["times"] == ["2999-01-01T09:00:00Z", "2999-01-03T09:00:00Z"]
    assert coming["frozen"] == coming["times"][:1]
    starts = json.loads(invoke("timeline", "-f-", after, "--for=3d", "-ojson", stdin=text).stdout)
    assert [each["time"] for each in starts] == coming["times"][1:]


def test_holidays_prints_a_policy_and_validate_warns_when_it_runs_out(invoke):
    policy = invoke("holidays", "gb-sct", "--years=2024-2025", "-n", "team-*").stdout
    spec = yaml.safe_load(policy)["spec"]
    assert {"2024-01-02", "2025-12-25"} <= set(spec["except"])
    assert spec["namespaces"] == ["team-*"]
    assert "under 90 days" in invoke("validate", "-f-", stdin=policy).stdout
    invoke("validate", "--strict", "-f-", stdin=invoke("holidays", "DE").stdout)
    assert "ENG" in invoke("holidays", "GB-LON", exits=1).stderr
    assert "fewer --years" in invoke("holidays", "GB", "--years=2000-2090", exits=1).stderr
