"""Webhooks, finalizers and other controllers that change a task's Jobs and pods."""

import pytest

from devtools.cluster.conditions import condition
from devtools.cluster.waiting import wait_for
from devtools.cluster.webhook import Webhook
from tests.tasks import UNTIL_STOPPED, container, from_now, reasons, shell, template
from tests.versions import needs_managed_by

pytestmark = pytest.mark.usefixtures("node")
TWICE = {"maxAttempts": 2, "delay": "0s"}


def remove_our_labels(raw):
    ours = [label for label in raw["metadata"]["labels"] if label.startswith("ontick.dev/")]
    return [{"op": "remove", "path": f"/metadata/labels/{x.replace('/', '~1')}"} for x in ours]


def test_results_are_kept_when_jobs_are_deleted_as_they_finish(
    cluster, namespace, operator, new_task
):
    with Webhook(cluster, namespace, "jobs") as webhook:
        webhook.patch(
            lambda _: [{"op": "add", "path": "/spec/ttlSecondsAfterFinished", "value": 0}]
        )
        good = [new_task(f"good-{n}") for n in range(3)]
        bad = [new_task(f"bad-{n}", **shell("exit 3"), retry=TWICE) for n in range(3)]
        for task in good:
            assert reasons(task.phase("Completed")["history"][0]) == ["Completed"]
        for task in bad:
            attempts = task.phase("Failed")["deadLetters"][0]["attempts"]
            assert [(each["reason"], each["exitCode"]) for each in attempts] == [("Error", 3)] * 2
            wait_for(lambda task=task: not task.jobs(), "the Jobs to be deleted")


def test_pods_without_our_labels_get_their_true_verdict(cluster, namespace, operator, new_task):
    with Webhook(cluster, namespace, "pods") as webhook:
        webhook.patch(remove_our_labels)
        failing = new_task("failing", **shell("exit 3"), retry=TWICE)
        staged = new_task("staged", trigger={"at": from_now(5)}, prepareAhead="1m")
        slow = new_task(
            "slow", **shell(UNTIL_STOPPED), attemptTimeout="2s", retry={"maxAttempts": 1}
        )
        assert reasons(failing.phase("Failed")["deadLetters"][0]) == ["Error", "Error"]
        assert reasons(staged.phase("Completed")["history"][0]) == ["Completed"]
        assert reasons(slow.phase("Failed")["deadLetters"][0]) == ["TimedOut"]
        assert failing.pods() == []


def test_a_task_whose_jobs_lose_our_labels_is_stalled_until_they_keep_them(
    cluster, namespace, operator, new_task
):
    spec = template(container("task", "exit 3"))
    # A Job that is left with no label at all gets those of its pod.
    spec["jobTemplate"]["metadata"] = {"labels": {"team": "shop"}}
    task = new_task(trigger=None, **spec, retry=TWICE)
    task.seen()
    with Webhook(cluster, namespace, "jobs") as webhook:
        webhook.patch(remove_our_labels)
        task.request("run")
        status = task.wait(lambda s: s["active"][0]["state"] == "Retrying", "the first result")
        assert condition({"status": status}, "Stalled")["reason"] == "LabelsRemoved"
    assert reasons(task.count("failed", 1)["deadLetters"][0]) == ["Error", "Error"]


@needs_managed_by
def test_a_job_that_another_controller_runs_elsewhere_succeeds_once(
    cluster, namespace, operator, new_task
):
    spec = template(container("task", "true"), job={"managedBy": "example.com/elsewhere"})
    task = new_task(**spec, pendingTimeout="5s")
    (job,) = wait_for(task.jobs, "the Job")

    def report(**status):
        name = job["metadata"]["name"]
        cluster.patch("Job", name, namespace, {"status": status}, subresource="status")

    report(active=1, startTime=from_now(0))
    new_task("later", trigger={"at": from_now(7)}).phase("Completed")
    done = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
    report(active=0, succeeded=1, completionTime=from_now(0), conditions=done)
    assert reasons(task.phase("Completed")["history"][0]) == ["Completed"]


def test_a_task_that_a_finalizer_holds_frees_its_pool(cluster, namespace, start_operator, new_task):
    start_operator("--pool=one=1")
    metadata = {"finalizers": ["example.com/audit"]}
    held = new_task("held", metadata=metadata, pool="one", **shell(UNTIL_STOPPED))
    pod = held.running_pod()
    waiting = new_task("waiting", pool="one")
    waiting.phase("Due")
    try:
        cluster.delete("ScheduledTask", held.name, namespace)
        cluster.delete("Pod", pod["metadata"]["name"], namespace)
        waiting.phase("Completed")
        assert len(held.jobs()) == 1
    finally:
        cluster.patch("ScheduledTask", held.name, namespace, {"metadata": {"finalizers": None}})
