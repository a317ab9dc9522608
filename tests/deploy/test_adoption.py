"""The way from plain CronJobs to ontick and back, on a control plane that begins without it."""

import json
import re
import subprocess

import pytest

from devtools.bench.audit import AuditLog
from devtools.cluster.control_plane import ControlPlane
from devtools.cluster.helm import CHART, helm
from devtools.cluster.install import serves_tasks
from devtools.cluster.operator import Operator
from devtools.cluster.stand_in import StandInNode
from devtools.cluster.waiting import wait_for
from tests.cli.conftest import Executable
from tests.cli.manifests import job_template
from tests.cron_jobs import CronJob

SYSTEM = "ontick-system"
LONG_AGO = "2020-01-01T00:00:00Z"


@pytest.fixture
def audit_log(tmp_path):
    return AuditLog(tmp_path)


@pytest.fixture
def plane(audit_log):
    with (
        ControlPlane(api_server_flags=audit_log.api_server_flags) as plane,
        StandInNode(plane.cluster, "default"),
    ):
        yield plane


def install(plane):
    """The release's pods never start. Returns an operator that has the release's account."""
    cluster, values = plane.cluster, {"image": {"repository": "ontick"}}
    helm(cluster, "install", "ontick", CHART, "-n", SYSTEM, "--create-namespace", values=values)
    wait_for(lambda: serves_tasks(cluster), "the API server to serve ScheduledTasks")
    plane.restart_controller_manager()
    lease = ("--leader-elect-namespace", SYSTEM)
    return Operator(cluster, *lease, kubeconfig=cluster.kubeconfig_for("ontick", SYSTEM))


def uninstall_as_documented(ontick):
    page = (CHART.parents[1] / "docs/getting-started/install.md").read_text()
    script = re.search("## Uninstall.*?```sh(.*?)```", page, re.DOTALL)[1]
    path = f"{ontick.path.parent}:{ontick.env['PATH']}"
    subprocess.run(["sh", "-ec", script], env=ontick.env | {"PATH": path}, check=True)


def has_run(cron_job):
    status = cron_job.status
    return status["lastScheduleTime"] != LONG_AGO and "active" not in status


def audit_as_viewer(cluster):
    binding = ("clusterrolebinding", "viewer", "--clusterrole=view")
    cluster.kubectl("create", *binding, "--serviceaccount=default:default")
    viewer = f"--kubeconfig={cluster.kubeconfig_for('default', 'default')}"
    result = Executable(cluster.env)("audit", "-A", "-ojson", viewer)
    assert result.stderr == ""
    items = json.loads(result.stdout)["items"]
    return [(item["name"], [each["reason"] for each in item["findings"]]) for item in items]


def test_audit_watch_follow_and_uninstall(plane, audit_log):
    cluster, ontick = plane.cluster, Executable(plane.cluster.env)
    active = {"suspend": False, "timeZone": "UTC"}
    failing = job_template({"backoffLimit": 0}, command=["false"])
    healthy = CronJob(cluster, "default", "healthy", **active)
    broken = CronJob(cluster, "default", "broken", jobTemplate=failing, **active)
    CronJob(cluster, "default", "template")
    for each in (healthy, broken):
        each.set_last_slot(LONG_AGO)  # So that this year's slot runs now.
    wait_for(lambda: has_run(healthy) and has_run(broken), "their Jobs to end")
    assert audit_as_viewer(cluster) == [
        ("broken", ["NeverSucceeded"]),
        ("healthy", []),
        ("template", []),
    ]

    def last_result(name):
        status = cluster.get("ScheduledTask", name, "default")["status"]
        return status["counts"]["succeeded"], status["counts"]["failed"]

    def writes_to_cron_jobs():
        writes = (each for each in audit_log.writes(0) if each.resource.startswith("cronjobs"))
        return [each for each in writes if each.writer != "kube-controller-manager"]

    before = writes_to_cron_jobs()
    assert len(before) == 5, "the log shows the writes of this test"
    with install(plane):
        ontick("migrate", "--watch", "-A")
        succeeded, _ = last_result("healthy")
        cluster.kubectl("create", "job", "by-hand", "--from=cronjob/healthy")
        wait_for(lambda: last_result("healthy")[0] > succeeded, "the Job to count as a run")
        ontick("migrate", "--undo", "template")
        assert writes_to_cron_jobs() == before

        wait_for(lambda: not cluster.get("ScheduledTask", "template", "default"), "the task to go")
        assert "note: default/broken, " in ontick("migrate", "--follow", "-A").stderr
        assert all(each["spec"]["suspend"] for each in cluster.list("CronJob"))
        uninstall_as_documented(ontick)
    suspended = [each for each in cluster.list("CronJob") if each["spec"]["suspend"]]
    assert [each["metadata"]["name"] for each in suspended] == ["template"]
    wait_for(lambda: not cluster.list("ScheduledTask"), "the tasks to go")
