"""A watch that dies, lies silent or falls behind costs time, but never a wrong run."""

import pytest

from devtools.chaos.interference import Disconnect, ErrorEvent, Expire, Refuse, Silence, watches
from devtools.cluster.waiting import wait_for
from tests.replicas import SHORT_LEASE, SHORT_WATCHES, about_the_lease, leading, metric
from tests.tasks import UNTIL_STOPPED, from_now, reasons, shell

RESOURCES = ("scheduledtasks", "jobs", "pods")
DEBUG = "--log-level=debug"


@pytest.fixture
def operator(proxy, start_operator):
    return leading(start_operator(SHORT_WATCHES, DEBUG, kubeconfig=proxy.kubeconfig))


def left_to_kopf(operator, times=1):
    """Wait until the operator has closed its own watch of tasks, for the `times`-th time."""
    wait_for(lambda: operator.log.count("kopf now watches") >= times, "kopf to catch up")


def hit_all(rule):
    wait_for(lambda: {hit.resource for hit in rule.hits} >= set(RESOURCES), "each watch to be hit")


def test_a_task_that_is_suspended_behind_a_silent_watch_does_not_run(
    node, proxy, operator, new_task
):
    task = new_task(trigger={"every": "2s"}, historyLimit=50)
    task.count("succeeded", 1)
    left_to_kopf(operator)
    with proxy.inject(Silence(), watches("scheduledtasks")) as rule:
        wait_for(lambda: rule.hits, "the watch to go silent")
        accepted = task.edit(suspend=True)["status"]
        status = task.phase("Suspended")
    assert status["lastRunID"] == accepted["lastRunID"]
    assert len(task.jobs()) == accepted["lastRunID"]

    task.edit(suspend=False)  # Nothing but a new watch can tell the operator of this.
    task.count("succeeded", accepted["lastRunID"] + 1)


def test_silent_watches_are_replaced(node, proxy, operator, new_task):
    with proxy.inject(Silence(), watches()) as rule:
        hit_all(rule)
        task = new_task()
    task.phase("Completed")


def test_what_was_deleted_while_watches_were_down_is_noticed_by_listing_again(
    cluster, namespace, node, proxy, operator, new_task
):
    idle = new_task("idle", trigger={"at": from_now(3600)})
    busy = new_task("busy", **shell(UNTIL_STOPPED))
    idle.seen()
    busy.running_pod()
    busy.wait(lambda status: "jobUID" in status["active"][0]["attempts"][0], "its Job")
    wait_for(lambda: metric(operator, "tasks") == 2, "both tasks to be counted")
    left_to_kopf(operator)

    # While this holds, no watch delivers anything, and so news can come only from lists.
    with proxy.inject(Expire(), watches()):
        with proxy.inject(Silence(), watches()) as rule:
            hit_all(rule)
            cluster.delete("ScheduledTask", "idle", namespace)
            cluster.delete("Job", busy.jobs()[0]["metadata"]["name"], namespace)
            wait_for(lambda: not busy.pods(), "the Job's pod to go")
        (run,) = busy.count("cancelled", 1)["history"]
        wait_for(lambda: metric(operator, "tasks") == 1, "the deleted task to be forgotten")
    assert reasons(run) == ["JobDeleted"]


def test_the_last_task_is_forgotten_although_no_list_of_kopfs_mentions_any(
    cluster, namespace, proxy, operator, new_task
):
    new_task(trigger=None).seen()
    left_to_kopf(operator)
    with proxy.inject(Silence(), watches("scheduledtasks")) as rule:
        wait_for(lambda: rule.hits, "the watch to go silent")
        cluster.delete("ScheduledTask", "task", namespace)
        wait_for(lambda: not metric(operator, "tasks"), "the task to be forgotten")


def test_watches_outlive_error_events(node, proxy, operator, new_task):
    new_task("first", trigger=None)
    for times, code in enumerate((500, 429, 504), start=1):
        left_to_kopf(operator, times)
        with proxy.inject(ErrorEvent(code), watches()) as rule:
            hit_all(rule)
        new_task(f"after-{code}").phase("Completed")
    assert operator.stop() == 0
    assert "Traceback" not in operator.log


def test_the_watch_of_tasks_starts_although_discovery_once_denies_them(
    proxy, start_operator, new_task
):
    """An API server that has just started may not serve custom resources yet."""

    def kopfs_discovery(request):
        checked = any(earlier.resource == "scheduledtasks" for earlier in proxy.requests)
        return checked and request.path == "/apis/ontick.dev/v1"

    with proxy.inject(Refuse(404), kopfs_discovery, times=1) as rule:
        operator = start_operator(SHORT_WATCHES, DEBUG, kubeconfig=proxy.kubeconfig)
        wait_for(lambda: rule.hits, "kopf's discovery")
    assert new_task(trigger=None).seen()["phase"] == "Idle"
    left_to_kopf(operator)


@pytest.mark.parametrize("resource", ["scheduledtasks", "pods"])
def test_liveness_fails_while_a_watch_is_stuck(proxy, start_operator, resource):
    operator = start_operator(SHORT_WATCHES, SHORT_LEASE, kubeconfig=proxy.kubeconfig)
    with proxy.inject(Silence(), watches(resource)):
        stuck = f"the watch of {resource} in "
        wait_for(lambda: stuck in operator.http("/healthz").text, "liveness to fail")
        assert operator.http("/healthz").status_code == 503
    wait_for(lambda: operator.http("/healthz").ok, "liveness to recover")


def test_liveness_holds_while_the_api_server_is_away(proxy, start_operator, new_task):
    operator = start_operator(
        SHORT_WATCHES, "--leader-elect-duration=1m", kubeconfig=proxy.kubeconfig
    )
    leading(operator)
    answers = set()

    def probing(condition):
        answers.add(operator.http("/healthz").text)
        return condition

    with (
        proxy.inject(Silence(), watches()),
        proxy.inject(Disconnect(), lambda request: not request.watch) as away,
    ):
        # Enough tries to outlast the patience with a watch.
        wait_for(lambda: probing(sum(map(about_the_lease, away.hits)) > 30), "a long outage")
    task = new_task(trigger=None)
    wait_for(lambda: probing(task.status["observedGeneration"] == 1), "the operator to carry on")
    assert answers == {"ok\n"}
