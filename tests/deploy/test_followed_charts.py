"""A task follows the CronJob of somebody else's chart through the life of its release."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from devtools.cluster.tools import tool
from devtools.cluster.waiting import wait_for
from tests.cli.conftest import Executable
from tests.cron_jobs import in_charge, stall_of

CHART = Path(__file__).with_name("cronjob-chart")
PLUGINS = Path(__file__).parents[2] / "contrib/helm"
NEW_SCHEDULE = "0 0 2 1 *"


@pytest.fixture
def helm(cluster, namespace):
    path = os.pathsep.join([str(Path(sys.executable).parent), cluster.env["PATH"]])
    env = cluster.env | {"HELM_PLUGINS": str(PLUGINS), "PATH": path}

    def run(*args, exits=0):
        command = [tool("helm"), f"--namespace={namespace}", *args]
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        assert result.returncode == exits, result.stderr
        return result

    return run


def follow(cluster, namespace, new_task):
    task = new_task(
        "billing", cronJobRef={"name": "billing"}, trigger=None, concurrencyPolicy="Allow"
    )
    cluster.patch("CronJob", "billing", namespace, {"spec": {"suspend": True}})
    return task


def assert_runs(task, tag, schedule="@yearly"):
    """The task has the slots of this schedule, and a run uses this image."""
    cron_job = task.cluster.get("CronJob", task.name, task.namespace)["metadata"]
    status = task.wait(
        lambda s: in_charge(s) and s["cronJob"]["generation"] == cron_job["generation"], "following"
    )
    assert status["schedule"] == schedule
    run = str(task.request("run")["run"])
    [job] = wait_for(
        lambda: [j for j in task.jobs() if j["metadata"]["labels"]["ontick.dev/run"] == run],
        "a Job",
    )
    assert job["spec"]["template"]["spec"]["containers"][0]["image"].endswith(f":{tag}")


@pytest.mark.usefixtures("operator")
def test_a_chart_that_omits_suspend_stays_followed(helm, cluster, namespace, new_task):
    helm("install", "billing", CHART, "--set=tag=1")
    task = follow(cluster, namespace, new_task)
    assert_runs(task, 1)
    helm("upgrade", "billing", CHART, "--set=tag=2", f"--set=schedule={NEW_SCHEDULE}")
    assert_runs(task, 2, NEW_SCHEDULE)
    helm("rollback", "billing")
    assert_runs(task, 1)
    helm("uninstall", "billing")
    task.wait(lambda status: stall_of(status) == "CronJobMissing", "CronJobMissing")
    helm("install", "billing", CHART, "--set=tag=3")
    task.wait(lambda status: stall_of(status) == "CronJobActive", "CronJobActive")


@pytest.mark.usefixtures("operator")
def test_a_chart_that_sets_suspend_false_needs_the_post_renderer(
    helm, cluster, namespace, new_task
):
    deploy = partial(helm, "upgrade", "--install", "billing", CHART, "--set=suspend=false")
    deploy("--set=tag=1")
    task = follow(cluster, namespace, new_task)
    assert "conflict" in deploy("--set=tag=2", exits=1).stderr
    deploy("--set=tag=2", "--force-conflicts")
    task.wait(lambda status: stall_of(status) == "CronJobActive", "CronJobActive")
    cluster.delete("ScheduledTask", "billing", namespace)

    deploy("--set=tag=3", "--post-renderer=ontick-follow")
    assert_runs(task, 3)
    deploy("--set=tag=4", "--post-renderer=ontick-follow")
    assert_runs(task, 4)
    helm("rollback", "billing")
    assert_runs(task, 3)

    for verb in ("suspend", "resume"):
        Executable(cluster.env)(verb, "billing", f"--namespace={namespace}")
    deploy("--set=tag=3", "--set=suspend=true", "--post-renderer=ontick-follow")
    task.wait(lambda status: status.get("observedSuspend"), "the suspension")
    helm("uninstall", "billing")
    assert (task.get(), cluster.get("CronJob", "billing", namespace)) == (None, None)
