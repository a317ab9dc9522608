"""What one namespace does, or has done to it, does not stop another.

How soon the other is served is measured by `make chaos`. Here the neighbours never let go.
"""

import secrets

import pytest

from devtools.cluster.waiting import wait_for
from devtools.cluster.webhook import Webhook
from tests.integration.test_quota import set_quota
from tests.tasks import UNTIL_STOPPED, Task, reasons, shell
from tests.versions import needs_managed_by


@pytest.fixture
def neighbours(cluster):
    """Three more namespaces."""
    names = [f"neighbour-{secrets.token_hex(3)}" for _ in range(3)]
    for name in names:
        cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    yield names
    for name in names:
        for kind in ("ScheduledTask", "Job", "Pod"):
            cluster.delete_all(kind, name)


@needs_managed_by
def test_a_quiet_namespace_is_served_beside_a_hanging_webhook_a_full_quota_and_high_priority(
    cluster, namespace, neighbours, node, start_operator, new_task
):
    hanging, refused, urgent = neighbours
    scope = [word for name in (namespace, *neighbours) for word in ("--namespace", name)]
    set_quota(cluster, refused, {"count/jobs.batch": "0"})
    with Webhook(cluster, hanging, "jobs", "events") as webhook:
        webhook.hang()
        # More than there are workers, so that each kind of worker hangs.
        for number in range(40):
            Task(cluster, hanging, f"task-{number}", priority=2)
        for number in range(10):
            Task(cluster, refused, f"task-{number}", priority=2)
        # No Job controller takes these Jobs up, so each stays in the launch window for 10 s.
        pod = {"spec": {"containers": [{"name": "work", **shell("true")}]}}
        unmanaged = {"spec": {"managedBy": "example.com/nobody", "template": pod}}
        crowd = [
            Task(cluster, urgent, f"task-{number}", priority=1, jobTemplate=unmanaged)
            for number in range(20)
        ]
        start_operator(*scope, "--launch-window=2", "--launcher=job-controller")

        def waiting():
            statuses = (task["status"] for task in cluster.list("ScheduledTask", urgent))
            return sum(status.get("waitingReason") == "LaunchWindow" for status in statuses)

        wait_for(lambda: len(webhook.requests) >= 8 and waiting(), "the neighbours to be stuck")

        task = new_task(**shell(UNTIL_STOPPED), historyLimit=5)
        task.running_pod()
        task.event("Started")
        assert task.request("cancel 1")["state"] == "Accepted"
        task.count("cancelled", 1)
        task.edit(attemptTimeout="1s", retry={"maxAttempts": 1})
        task.request("run")
        assert reasons(task.count("failed", 1)["deadLetters"][0]) == ["TimedOut"]

        assert not cluster.list("Job", hanging)
        assert 0 < waiting() < len(crowd)
