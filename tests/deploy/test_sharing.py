"""Mode Share beside the real CronJob controller, with somebody else's chart and with Argo CD."""

import json
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from devtools.cluster.waiting import wait_for
from ontick.api.names import CRON_JOB_MARK_ANNOTATION, RUN_LABEL, slot_job_name
from ontick.api.scalars import format_instant
from tests.cli.conftest import Executable
from tests.cli.manifests import job_template, until_exists
from tests.cron_jobs import CronJob, stall_of
from tests.deploy import test_followed_charts
from tests.deploy.test_argocd_health import SCRIPT, health
from tests.deploy.test_followed_charts import CHART

helm = test_followed_charts.helm
argo_health = partial(health, script=SCRIPT.with_name("cronjob-health.lua"))


def next_minute(at_least):
    return (datetime.now(UTC) + timedelta(seconds=60 + at_least)).replace(second=0, microsecond=0)


@pytest.mark.usefixtures("node", "operator")
def test_one_slot_is_run_by_the_task_given_back_or_held(cluster, namespace, tmp_path):
    slot = next_minute(at_least=12)
    spec = {"schedule": f"{slot.minute} * * * *", "timeZone": "UTC", "suspend": False}
    spec["jobTemplate"] = job_template(command=until_exists(tmp_path / "go"))
    names = ("shared", "deleted", "suspended", "paused")
    cron_jobs = {name: CronJob(cluster, namespace, name, **spec) for name in names}
    tasks = {name: each.follow(mode="Share") for name, each in cron_jobs.items()}
    tasks["paused"].request("suspend 1h")

    def reserved():
        times = (each.status.get("lastScheduleTime") for each in cron_jobs.values())
        return [
            name for name, time in zip(names, times, strict=True) if time == format_instant(slot)
        ]

    wait_for(lambda: len(reserved()) == len(names), "the reservations")
    assert argo_health(cron_jobs["shared"].get())[0] == "Healthy"
    cluster.delete("ScheduledTask", "deleted", namespace)
    cron_jobs["suspended"].edit(suspend=True)
    wait_for(lambda: reserved() == ["shared", "paused"], "two to be given back")

    for name in ("shared", "deleted"):
        wait_for(lambda name=name: cron_jobs[name].status.get("active"), f"a Job of {name}")
    jobs = {job["metadata"]["name"]: job["metadata"] for job in cluster.list("Job", namespace)}
    assert {name: RUN_LABEL in each.get("labels", ()) for name, each in jobs.items()} == {
        slot_job_name("shared", slot): True,
        slot_job_name("deleted", slot): False,
    }
    assert CRON_JOB_MARK_ANNOTATION not in cron_jobs["deleted"].get()["metadata"].get(
        "annotations", ()
    )

    cluster.delete("ScheduledTask", "shared", namespace)  # In the middle of its run.
    (tmp_path / "go").touch()
    wait_for(lambda: "lastSuccessfulTime" in cron_jobs["shared"].status, "the Job to succeed")
    assert "active" not in cron_jobs["shared"].status


def test_argo_cd_still_sees_the_failure_of_a_cron_job_that_is_not_shared():
    status = {
        "lastScheduleTime": "2027-01-02T00:00:00Z",
        "lastSuccessfulTime": "2027-01-01T00:00:09Z",
    }
    cron_job = {"metadata": {}, "spec": {}, "status": status}
    assert argo_health(cron_job)[0] == "Degraded"
    assert argo_health(cron_job | {"status": status | {"active": [{}]}})[0] == "Healthy"
    assert argo_health(cron_job | {"status": {}})[0] == "Healthy"


@pytest.mark.usefixtures("operator")
def test_a_chart_that_sets_suspend_false_never_drifts(helm, cluster, namespace):
    values = ("--set=suspend=false", "--set=timeZone=UTC")
    deploy = partial(helm, "upgrade", "--install", "billing", CHART, *values)
    ontick = Executable(cluster.env)

    def task():
        return cluster.get("ScheduledTask", "billing", namespace)["status"]

    def check(tag):
        """The task makes the release's Job, and the CronJob is as the release has it."""
        live = cluster.get("CronJob", "billing", namespace)
        seen = live["metadata"]["uid"], live["metadata"]["generation"]
        wait_for(lambda: tuple(map(task()["following"].get, ("uid", "generation"))) == seen, "it")
        run = json.loads(ontick("run", "billing", "-n", namespace, "-ojson").stdout)["run"]
        [job] = wait_for(lambda: cluster.list("Job", namespace, f"{RUN_LABEL}={run}"), "a Job")
        assert job["spec"]["template"]["spec"]["containers"][0]["image"].endswith(f":{tag}")
        assert job["metadata"]["ownerReferences"][0]["uid"] == seen[0]
        live = cluster.get("CronJob", "billing", namespace)
        managers = {
            (each["manager"], each.get("subresource")) for each in live["metadata"]["managedFields"]
        }
        assert {manager for manager, part in managers if part != "status"} == {"helm"}
        assert (live["metadata"]["generation"], live["spec"]["suspend"]) == (seen[1], False)

    deploy("--set=tag=1")
    assert "shared" in ontick("migrate", "--share", "billing", "-n", namespace).stdout
    check(1)
    deploy("--set=tag=2")
    check(2)
    helm("rollback", "billing")
    check(1)
    deploy("--set=tag=3", "--set=suspend=true")
    wait_for(lambda: task()["following"].get("suspended"), "the suspension")
    assert "nextRunTime" not in task()
    helm("uninstall", "billing")
    wait_for(lambda: stall_of(task()) == "CronJobMissing", "CronJobMissing")
    deploy("--set=tag=4")
    check(4)
    assert stall_of(task()) is None
