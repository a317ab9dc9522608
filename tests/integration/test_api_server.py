"""The operator rides out an API server that restarts, sheds load or stops taking its token."""

from contextlib import ExitStack
from dataclasses import replace

import pytest

from devtools.chaos.interference import Refuse, watches, writes
from devtools.cluster.control_plane import ControlPlane
from devtools.cluster.install import NAMESPACE, SERVICE_ACCOUNT, install
from devtools.cluster.kubeconfig import Kubeconfig
from devtools.cluster.operator import Operator
from devtools.cluster.stand_in import StandInNode
from devtools.cluster.waiting import wait_for
from tests.replicas import SHORT_LEASE, SHORT_WATCHES, leading, metric, standing_by
from tests.tasks import Task, reasons


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as plane:  # One of its own, since other tests would not care for this.
        yield plane


def test_the_operator_carries_on_after_the_api_server_restarts(plane):
    cluster = plane.cluster
    with (
        Operator(cluster, SHORT_LEASE, kubeconfig=install(cluster)) as operator,
        StandInNode(cluster, "default", instant=True),
    ):
        task = Task(cluster, "default", trigger={"every": "2s"}, catchUp="All", historyLimit=50)
        task.count("succeeded", 1)
        plane.stop_api_server()
        standing_by(operator)
        assert operator.http("/healthz").ok
        assert operator.is_ready()
        plane.start_api_server()

        Task(cluster, "default", "new").phase("Completed", timeout=120)
        status = task.count("succeeded", task.status["lastRunID"] + 1, timeout=120)
        assert status["counts"]["missed"] == 0
        assert all(reasons(run) == ["Completed"] for run in status["history"])
        assert operator.stop() == 0
        assert "Traceback" not in operator.log


def test_the_operator_loads_everything_again_after_a_restore_of_etcd(plane):
    cluster, flags = plane.cluster, ("--watch-timeout=1h", "--log-level=debug")
    with Operator(cluster, *flags, kubeconfig=install(cluster)) as operator:
        cluster.delete_all("ScheduledTask", "default")
        kept = Task(cluster, "default", "kept", trigger=None)
        kept.seen()
        wait_for(lambda: "kopf now watches" in operator.log, "kopf to catch up")
        with plane.rolled_back():
            for number in range(200):  # More than the restored cluster will have when it is up.
                kept.edit(priority=number % 2)
            Task(cluster, "default", "undone", trigger=None).seen()

        assert kept.request("run")["state"] == "Accepted"
        wait_for(kept.jobs, "its Job")
        wait_for(lambda: metric(operator, "tasks") == 1, "the later task to be forgotten")
        assert "etcd was restored" in operator.log
        assert operator.stop() == 0
        assert "Traceback" not in operator.log


def test_a_task_runs_soon_after_the_crd_is_deleted_and_installed_again(plane):
    """Watches last an hour here, so no timeout can be what brings the operator back."""
    cluster, flags = plane.cluster, ("--watch-timeout=1h", "--log-level=debug")
    with Operator(cluster, *flags, kubeconfig=install(cluster)) as operator:
        Task(cluster, "default", "before", trigger=None)
        wait_for(lambda: "kopf now watches" in operator.log, "kopf to catch up")
        cluster.kubectl("delete", "crd", "scheduledtasks.ontick.dev")
        wait_for(lambda: operator.log.count("Renewing the watch") >= 4, "several tries")
        assert not metric(operator, "tasks")

        install(cluster)
        wait_for(Task(cluster, "default", "after").jobs, "the first run", 15)


def test_retry_after_is_honoured(node, proxy, start_operator, new_task):
    kinds = {
        "a claim": writes("PATCH", "scheduledtasks/status"),
        "a Job": writes("POST", "jobs"),
        "a watch": watches("jobs"),
        "the Lease": writes("POST", "leases"),
    }
    with ExitStack() as stack:
        for matches in kinds.values():
            stack.enter_context(proxy.inject(Refuse(429, retry_after=2), matches, times=1))
        start_operator(kubeconfig=proxy.kubeconfig)
        (run,) = new_task().phase("Completed")["history"]

    assert reasons(run) == ["Completed"]
    for name, matches in kinds.items():
        refused, repeated, *_ = filter(matches, proxy.requests)
        assert repeated.time - refused.time >= 2, name


def test_a_rotated_token_is_picked_up_by_every_connection(
    cluster, node, proxy, start_operator, new_task
):
    new_task("idle", trigger=None)
    operator = start_operator(SHORT_WATCHES, "--log-level=debug", kubeconfig=proxy.kubeconfig)
    wait_for(lambda: "kopf now watches" in operator.log, "kopf to catch up")
    old = Kubeconfig.read(proxy.kubeconfig)
    new = Kubeconfig.read(cluster.kubeconfig_for(SERVICE_ACCOUNT, NAMESPACE)).token
    replace(old, token=new).write(proxy.kubeconfig.with_suffix(".new")).replace(proxy.kubeconfig)

    def renewed():
        return {r.resource for r in proxy.requests if r.token == new and r.watch}

    with proxy.inject(Refuse(401), lambda request: request.token == old.token):
        wait_for(lambda: renewed() >= {"scheduledtasks", "jobs", "pods"}, "the new token", 30)
        new_task().phase("Completed")
    assert operator.stop() == 0
    assert "Starting kopf again" not in operator.log


def test_a_token_stays_in_use_while_its_source_cannot_be_read(
    node, proxy, start_operator, new_task
):
    leading(start_operator(SHORT_WATCHES, kubeconfig=proxy.kubeconfig))
    proxy.kubeconfig.write_text("{")
    with proxy.inject(Refuse(401), watches("jobs"), times=1) as rule:
        wait_for(lambda: rule.hits, "a reason to read the source again")
    new_task().phase("Completed", timeout=30)
