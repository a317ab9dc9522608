"""Attempts that somebody, or something, ends."""

import pytest

from devtools.cluster.mounts import with_host_path
from devtools.cluster.waiting import wait_for
from tests.tasks import LOG_AS_MESSAGE, UNTIL_STOPPED, container, from_now, reasons, shell, template


def test_a_timed_out_attempt_is_stopped_and_its_logs_stay_readable(
    cluster, namespace, node, operator, new_task
):
    task = new_task(
        **shell(UNTIL_STOPPED), **LOG_AS_MESSAGE, attemptTimeout="2s", retry={"maxAttempts": 1}
    )
    (attempt,) = task.phase("Failed")["deadLetters"][0]["attempts"]

    assert (attempt["reason"], attempt["exitCode"]) == ("TimedOut", 143)
    assert attempt["message"] == "attemptTimeout of 2s passed: working"
    assert cluster.logs(task.pods()[0]["metadata"]["name"], namespace) == "working\n"


def test_a_timeout_stops_every_pod_of_a_job_for_good(node, operator, new_task):
    job = {"completions": 2, "parallelism": 2}
    pods = template(container("work", UNTIL_STOPPED), job=job)
    task = new_task(**pods, attemptTimeout="3s", retry={"maxAttempts": 1})

    assert reasons(task.phase("Failed")["deadLetters"][0]) == ["TimedOut"]
    conditions = {condition["type"] for condition in task.jobs()[0]["status"]["conditions"]}
    assert "Failed" in conditions
    assert {pod["status"]["phase"] for pod in task.pods()} <= {"Failed"}


@pytest.mark.parametrize("how", ["Disrupted", "Replaced", "TimedOut"])
def test_the_successor_of_a_pod_that_is_slow_to_stop_waits_for_it(
    cluster, namespace, node, operator, new_task, shared_dir, how
):
    script = f"""
        cd {shared_dir}
        if [ -e first ]; then echo successor >> order; exit 0; fi
        trap 'touch told; until [ -e go ]; do sleep 0.1; done; echo first >> order; exit 143' TERM
        touch first; sleep 600 & wait
    """
    pod = {"containers": [container("work", script)], "terminationGracePeriodSeconds": 60}
    task = new_task(
        jobTemplate={"spec": {"template": {"spec": with_host_path(pod, shared_dir)}}},
        concurrencyPolicy="Replace",
        retry={"delay": "0s"},
    )
    name = task.running_pod()["metadata"]["name"]
    wait_for((shared_dir / "first").exists, "the script to start")
    if how == "Disrupted":
        cluster.evict(name, namespace)
    elif how == "Replaced":
        task.edit(trigger={"onceAfter": None, "at": from_now(5)})
    else:
        task.edit(attemptTimeout="1s")

    task.waits("PodStopping")
    task.edit(attemptTimeout=None)
    wait_for((shared_dir / "told").exists, "the pod to be told to stop")
    assert len(task.jobs()) == 1
    (shared_dir / "go").touch()
    status = task.count("succeeded", 1)
    assert (shared_dir / "order").read_text().split() == ["first", "successor"]
    assert reasons(status["history"][-1])[0] == how


def test_an_eviction_is_requeued_without_spending_an_attempt(
    cluster, namespace, node, operator, new_task
):
    script = f'[ "$ONTICK_ATTEMPT" = 2 ] && exit 0; {UNTIL_STOPPED}'
    task = new_task(**shell(script), retry={"maxAttempts": 1, "maxRequeues": 1, "delay": "1h"})
    cluster.evict(task.running_pod()["metadata"]["name"], namespace)

    (run,) = task.phase("Completed")["history"]
    assert reasons(run) == ["Disrupted", "Completed"]
    assert "Eviction" in run["attempts"][0]["message"]


@pytest.mark.parametrize("propagation", ["Background", "Foreground", "Orphan"])
def test_a_deleted_job_cancels_its_run_takes_its_pods_and_the_next_slot_runs(
    cluster, namespace, node, operator, new_task, propagation
):
    script = f'[ "$ONTICK_RUN_ID" = 1 ] || exit 0; {UNTIL_STOPPED}'
    task = new_task(**shell(script), trigger={"afterEachRun": "1s"}, historyLimit=50)
    pod = task.running_pod()["metadata"]["name"]
    cluster.delete("Job", task.jobs()[0]["metadata"]["name"], namespace, propagation)

    first = task.count("succeeded", 1)["history"][-1]
    assert (first["state"], reasons(first)) == ("Cancelled", ["JobDeleted"])
    wait_for(lambda: not cluster.get("Pod", pod, namespace), "its pod to go")


@pytest.mark.parametrize("how", ["request", "spec"])
def test_a_cancellation_stops_the_pod_and_nothing_is_retried(node, operator, new_task, how):
    task = new_task(**shell(UNTIL_STOPPED), retry={"delay": "0s"})
    task.running_pod()
    task.request("cancel 1") if how == "request" else task.edit(cancel=True)

    status = task.phase("Cancelled")
    assert (status["active"], reasons(status["history"][0])) == ([], ["Cancelled"])
    assert [pod["status"]["phase"] for pod in task.pods()] == ["Failed"]
