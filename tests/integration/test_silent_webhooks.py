"""A webhook that does not answer, and fails open, makes the operator late and no more."""

from devtools.cluster.waiting import wait_for
from devtools.cluster.webhook import Webhook
from tests.replicas import SHORT_LEASE, leading, metric
from tests.tasks import reasons

CAUSE = "admission webhook is a likely cause"


def test_a_job_that_is_held_for_longer_than_a_lease_lasts_is_created_once(
    cluster, namespace, node, start_operator, new_task
):
    operator = leading(start_operator(SHORT_LEASE))
    with Webhook(cluster, namespace, "jobs", failure_policy="Ignore", timeout=11) as webhook:
        webhook.hang()
        (run,) = new_task().phase("Completed", timeout=90)["history"]

    assert reasons(run) == ["Completed"]
    assert [request["dryRun"] for request in webhook.requests].count(False) == 1
    assert CAUSE in operator.log


def test_a_leader_keeps_its_lease_while_each_renewal_is_held_for_three_seconds(
    cluster, namespace, operator
):
    leading(operator)
    silent = {"operations": ["UPDATE"], "failure_policy": "Ignore", "timeout": 3}
    with Webhook(cluster, namespace, "leases", **silent) as webhook:
        webhook.hang()
        wait_for(lambda: len(webhook.requests) >= 5, "five renewals")
        assert metric(operator, "leader") == 1
    assert "No longer leading" not in operator.log


def test_a_write_that_is_held_for_too_long_names_admission(cluster, namespace, start_operator):
    with Webhook(cluster, namespace, "leases", failure_policy="Ignore", timeout=10) as webhook:
        webhook.hang()
        operator = start_operator(SHORT_LEASE)
        wait_for(lambda: "Cannot use the Lease" in operator.log, "a warning")
    assert CAUSE in operator.log
    assert "cannot reach" not in operator.log
    leading(operator)
