"""A leader that stops between a direct Job's mark and its pod costs the run nothing."""

import pytest

from devtools.chaos.interference import Hold, Refuse, writes
from devtools.cluster.waiting import wait_for
from devtools.cluster.webhook import Webhook
from tests.replicas import SHORT_LEASE, about_the_lease, leading, metric
from tests.tasks import reasons

ONE_TRY = {"retry": {"maxAttempts": 1}}


@pytest.fixture
def launcher():
    return "direct"


def assert_ran_once(task):
    status = task.wait(lambda status: status["phase"] in ("Completed", "Failed"), "its end")
    assert [reasons(run) for run in status["history"]] == [["Completed"]]


def test_a_polite_stop_hands_over_at_once_and_then_waits_for_the_pod_in_a_webhook(
    cluster, namespace, node, start_operator, new_task
):
    leader = leading(start_operator())
    standby = start_operator()
    task = new_task(trigger=None, **ONE_TRY)
    task.seen()
    with Webhook(cluster, namespace, "pods") as webhook:
        webhook.hang()
        task.annotate("now", "run")
        wait_for(lambda: webhook.requests, "the pod to reach the webhook")
        leader.terminate()
        leading(standby)
        assert leader.exit_code is None
    assert leader.wait() == 0
    assert reasons(task.count("succeeded", 1)["history"][0]) == ["Completed"]


def test_a_leader_whose_lease_lapses_takes_back_the_mark_of_a_pod_that_it_never_sent(
    node, proxy, start_operator, new_task
):
    leader = leading(start_operator(SHORT_LEASE, kubeconfig=proxy.kubeconfig))
    with proxy.inject(Hold(), writes("PATCH", "jobs/status"), times=1) as mark:
        task = new_task(**ONE_TRY)
        wait_for(lambda: mark.hits, "the mark")
        with proxy.inject(Refuse(500), about_the_lease):
            wait_for(lambda: metric(leader, "leader") == 0, "the Lease to lapse")
            mark.lifted.set()
            wait_for(lambda: mark.replies, "the mark to land")
            start_operator(SHORT_LEASE)
            assert_ran_once(task)
    assert mark.replies == [200]
    assert not any(map(writes("POST", "pods"), proxy.requests))
