"""Leases, when a kubelet stops reporting."""

import pytest

from devtools.cluster.waiting import wait_for
from tests.tasks import UNTIL_STOPPED, reasons, shell

FIRST_HANGS = shell(f'[ "$ONTICK_ATTEMPT" = 2 ] && exit 0; {UNTIL_STOPPED}')


def lease_of(task):
    annotations = task.jobs()[0]["metadata"]["annotations"]
    return annotations["ontick.dev/lease-holder"], annotations["ontick.dev/lease-expires-at"]


def test_a_lease_is_renewed_and_then_taken_over(node, start_operator, new_task):
    first = start_operator()
    task = new_task(**FIRST_HANGS, lease={"duration": "2s"})
    task.running_pod()
    holder, expiry = lease_of(task)
    wait_for(lambda: lease_of(task)[1] > expiry, "a renewal")

    first.stop()
    start_operator()
    wait_for(lambda: lease_of(task)[0] != holder, "the takeover")
    assert reasons(task.status["active"][0]) == [None]


@pytest.mark.alone
def test_a_silent_node_is_handled_by_each_tasks_lease(node, operator, new_task):
    requeue = new_task("requeue", **FIRST_HANGS, lease={"duration": "4s", "onExpiry": "Requeue"})
    wait = new_task("wait", **FIRST_HANGS, lease={"duration": "4s", "onExpiry": "Wait"})
    patient = new_task("patient", **FIRST_HANGS, lease={"duration": "10m"})
    for task in (requeue, wait, patient):
        task.running_pod()

    node.freeze()
    try:
        requeue.wait(lambda s: reasons(s["active"][0]) == ["Lost", None], "a requeue", timeout=90)
        wait.wait(lambda s: reasons(s["active"][0]) == ["Lost"], "its lease to expire")
        assert reasons(patient.waits("NodeSilent")["active"][0]) == [None]
        assert len(wait.jobs()) == 1
    finally:
        node.thaw()

    assert reasons(requeue.phase("Completed", timeout=90)["history"][0]) == ["Lost", "Completed"]
    wait_for(lambda: requeue.pods()[0]["status"]["phase"] == "Failed", "the lost pod to be stopped")
    for task in (wait, patient):
        assert reasons(task.waits(None)["active"][0]) == [None]
    assert operator.metrics().value("ontick_leases_expired_total") == 2
