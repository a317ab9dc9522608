"""A cluster whose admission policy refuses what ontick asks for."""

import pytest

from devtools.cluster.conditions import condition
from devtools.cluster.waiting import wait_for
from devtools.cluster.webhook import Webhook
from tests.policies import JobPolicy
from tests.tasks import MISSING_IMAGE, container, reasons, template

TTL = "object.spec.ttlSecondsAfterFinished"


@pytest.fixture
def policy(cluster, namespace):
    with JobPolicy(cluster, namespace) as policy:
        yield policy


@pytest.mark.usefixtures("node", "operator")
def test_a_task_that_a_policy_denies_recovers_when_the_policy_goes(policy, new_task):
    policy.require("false")
    task = new_task()
    assert task.phase("Stalled")["message"].endswith("house rules; change the task or that policy")
    policy.lift()
    assert not condition({"status": task.phase("Completed")}, "Stalled")


@pytest.mark.usefixtures("node", "operator")
def test_a_job_that_may_not_have_a_deadline_is_stopped_all_the_same(policy, new_task):
    policy.require("!has(object.spec.activeDeadlineSeconds)")
    task = new_task(image=MISSING_IMAGE, pendingTimeout="2s", retry={"maxAttempts": 1})
    assert reasons(task.phase("Failed")["deadLetters"][0]) == ["NeverStarted"]


def test_under_a_policy_that_requires_a_ttl_the_outcome_is_recorded_before_the_job_goes(
    node, start_operator, policy, new_task, tmp_path
):
    policy.require(f"has({TTL}) && {TTL} <= 100000", reason="Forbidden")
    operator = start_operator()
    work = container("a", f"until [ -e {tmp_path}/end ]; do sleep 0.1; done")
    task = new_task(**template(work, job={"ttlSecondsAfterFinished": 0}))
    without_a_ttl = new_task("without")
    assert (
        condition({"status": without_a_ttl.phase("Stalled")}, "Stalled")["reason"]
        == "AdmissionDenied"
    )
    task.running_pod()
    operator.stop()
    (tmp_path / "end").touch()
    [job] = wait_for(lambda: [j for j in task.jobs() if condition(j, "Complete")], "the Job to end")
    assert job["spec"]["ttlSecondsAfterFinished"] == 86400

    start_operator()
    assert reasons(task.phase("Completed")["history"][0]) == ["Completed"]
    wait_for(lambda: not task.jobs(), "the template's own TTL to apply")


@pytest.mark.parametrize("obstacle", ["a queue for each Job", "only the Job controller's pods"])
def test_the_direct_launcher_leaves_to_the_job_controller_what_it_could_not_run(
    cluster, namespace, node, start_operator, new_task, obstacle
):
    queue = {"op": "add", "path": "/metadata/labels/kueue.x-k8s.io~1queue-name", "value": "q"}
    start_operator("--launcher=direct")
    with Webhook(cluster, namespace, "jobs" if "queue" in obstacle else "pods") as webhook:
        if "queue" in obstacle:
            webhook.patch(lambda _: [queue])
        else:
            webhook.deny(
                "house rules", unless=lambda request: "ontick" not in str(request["userInfo"])
            )
        task = new_task(pendingTimeout="20s", retry={"maxAttempts": 1})
        assert task.phase("Completed")["launcher"] == "job-controller"
    assert "managedBy" not in task.jobs()[0]["spec"]
