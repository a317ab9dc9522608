"""A task in mode Watch, beside the real CronJob controller."""

import pytest

from devtools.cluster.waiting import wait_for
from tests.cli.conftest import Executable
from tests.cli.manifests import job_template
from tests.cron_jobs import CronJob
from tests.tasks import UNTIL_STOPPED, from_now

pytestmark = pytest.mark.usefixtures("node", "operator")
NO_HISTORY = {"successfulJobsHistoryLimit": 0, "failedJobsHistoryLimit": 0}


@pytest.fixture
def watched(cluster, namespace):
    """A CronJob and its task. Its first slot is due at once, or was `ago` seconds ago."""

    def create(name, script, *, every=3600, ago=0, job=None, pod=None, **spec):
        template = job_template(job, pod, command=["sh", "-c", script])
        cron_job = CronJob(
            cluster, namespace, name, schedule=f"@every {every}s", jobTemplate=template, **spec
        )
        cron_job.set_last_slot(from_now(-every - ago))
        task = cron_job.follow(mode="Watch")
        task.wait(lambda status: "seenBefore" in status["following"], "its list of Jobs")
        cron_job.edit(suspend=False)
        return task

    return create


def test_the_cron_jobs_jobs_are_runs_even_if_it_keeps_none(watched):
    good = watched("good", "true", job={"completions": 2, "parallelism": 2}, **NO_HISTORY)
    bad = watched("bad", "exit 7", job={"backoffLimit": 0}, **NO_HISTORY)
    [run] = good.count("succeeded", 1)["history"]
    assert (run["origin"], run["attempts"][0]["exitCode"]) == ("CronJob", 0)
    status = bad.count("failed", 1)
    [run] = status["deadLetters"]
    assert (run["reason"], [each["exitCode"] for each in run["attempts"]]) == ("JobFailed", [7])
    assert [problem["type"] for problem in status["problems"]] == ["Failing"]


def test_a_container_that_restarts_in_place_fails_its_run_with_its_exit_code(watched, real_node):
    if not real_node:
        pytest.skip("only a kubelet restarts containers")
    task = watched(
        "restarts", "exit 7", job={"backoffLimit": 1}, pod={"restartPolicy": "OnFailure"}
    )
    [attempt] = task.count("failed", 1)["deadLetters"][0]["attempts"]
    assert (attempt["reason"], attempt["exitCode"]) == ("Error", 7)


def test_a_job_that_the_cron_job_replaces_is_a_cancelled_run(watched):
    task = watched("replace", UNTIL_STOPPED, every=70, ago=62, concurrencyPolicy="Replace")
    status = task.wait(lambda status: status["history"] and status["active"], "the second Job")
    assert (status["history"][0]["reason"], status["active"][0]["id"]) == ("JobDeleted", 2)


def test_dropped_slots_are_counted_with_their_cause(watched, cluster, namespace):
    hung = watched("hung", UNTIL_STOPPED, every=2, concurrencyPolicy="Forbid")
    [run] = hung.wait(lambda status: status["active"], "its Job")["active"]
    spec = {"hard": {"count/jobs.batch": "1"}}
    metadata = {"name": "jobs", "namespace": namespace}
    cluster.create(
        {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": spec}
    )
    wait_for(lambda: cluster.get("ResourceQuota", "jobs", namespace)["status"].get("used"), "it")
    causes = {
        hung: "(Forbid)",
        watched("quota", "true", every=2): "exceeded quota",
        watched("deadline", "true", every=2, startingDeadlineSeconds=0): "did not start it",
    }
    for task, cause in causes.items():

        def is_reported(status, cause=cause):
            return any(
                (each["type"], each["reason"]) == ("MissingSlots", "NotStarted")
                and cause in each["message"]
                for each in status.get("problems", ())
            )

        assert task.wait(is_reported, cause)["counts"]["missed"]

    ontick = Executable(cluster.env)
    assert "working" in ontick("logs", "hung", f"--namespace={namespace}").stdout
    ontick("cancel", "hung", f"--namespace={namespace}")
    assert hung.count("cancelled", 1)["history"][-1]["id"] == run["id"]
