"""A namespace that has no room."""

from devtools.cluster.waiting import wait_for
from tests.tasks import UNTIL_STOPPED, reasons, shell
from tests.versions import MINOR


def set_quota(cluster, namespace, hard, scopes=None):
    metadata = {"name": "quota", "namespace": namespace}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata}
    cluster.create(quota | {"spec": {"hard": hard, "scopes": scopes}})

    def counted():
        return cluster.get("ResourceQuota", "quota", namespace)["status"].get("used")

    wait_for(counted, "the quota to take effect")


def test_without_room_for_pods_jobs_do_not_pile_up_and_no_burst_follows(
    cluster, namespace, node, start_operator, new_task
):
    start_operator("--launch-window=1")
    set_quota(cluster, namespace, {"pods": "0"})
    task = new_task(trigger={"every": "1s"}, concurrencyPolicy="Allow", maxConcurrent=2)
    task.waits("NoPod", "exceeded quota")
    status = task.count("missed", 3)
    assert len(task.jobs()) == len(status["active"]) == 2

    task.edit(suspend=True)
    cluster.delete("ResourceQuota", "quota", namespace)
    assert task.phase("Suspended", timeout=120)["counts"]["succeeded"] == 2


def test_a_job_that_never_gets_a_pod_is_given_up(cluster, namespace, operator, new_task):
    set_quota(cluster, namespace, {"pods": "0"})
    task = new_task(retry={"maxAttempts": 1})
    task.waits("NoPod", "exceeded quota")
    task.edit(pendingTimeout="1s")

    (run,) = task.phase("Failed")["deadLetters"]
    assert reasons(run) == ["NeverStarted"]
    assert "exceeded quota" in run["attempts"][0]["message"]


def test_kept_jobs_give_way_to_a_run_when_the_quota_is_full(
    cluster, namespace, node, operator, new_task
):
    set_quota(cluster, namespace, {"count/jobs.batch": "2"})
    task = new_task(**shell("test $ONTICK_RUN_ID = 2"), retry={"maxAttempts": 2, "delay": "0s"})
    task.phase("Failed")
    task.request("run")
    status = task.count("succeeded", 1, timeout=120)

    first = status["deadLetters"][0]["attempts"][0]
    assert (first["exitCode"], status["counts"]["failed"]) == (1, 1)
    assert first["job"] not in [job["metadata"]["name"] for job in task.jobs()]
    assert task.event("KeptJobDeleted")["type"] == "Warning"


def test_a_refused_job_is_shown_until_there_is_room_and_retries_can_leave_no_failed_job(
    cluster, namespace, node, operator, new_task
):
    set_quota(cluster, namespace, {"count/jobs.batch": "0"})
    retry = {"maxAttempts": 3, "delay": "0s"}
    task = new_task(**shell("test $ONTICK_ATTEMPT = 3"), retry=retry, keepFailedJobs="Last")
    task.waits("JobRefused", "exceeded quota")

    cluster.delete("ResourceQuota", "quota", namespace)
    (run,) = task.phase("Completed", timeout=120)["history"]
    assert reasons(run) == ["Error", "Error", "Completed"]
    (job,) = wait_for(lambda: len(jobs := task.jobs()) == 1 and jobs, "the failed Jobs to go")
    assert job["metadata"]["name"] == run["attempts"][-1]["job"]


def test_a_pod_that_may_not_have_a_deadline_is_stopped_all_the_same(
    cluster, namespace, node, operator, new_task
):
    set_quota(cluster, namespace, {"limits.memory": "8Gi"}, ["Terminating"])
    task = new_task(**shell(UNTIL_STOPPED), attemptTimeout="1s", retry={"maxAttempts": 1})
    assert reasons(task.phase("Failed")["deadLetters"][0]) == ["TimedOut"]
    # Older versions apply no quota to a change of a pod.
    assert ("a deadline was refused (HTTP 403)" in operator.log) == (MINOR >= 33)
