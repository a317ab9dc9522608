"""The Python client, against a real API server."""

import random
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from devtools.chaos.interference import DropReply, Refuse, writes
from devtools.chaos.proxy import FaultProxy
from devtools.cluster.waiting import wait_for
from ontick.api.names import TASK_LABEL
from ontick.client import ApiError, Client, InvalidError, NameTakenError, NoRunError
from tests.console.web.accounts import TASKS, Account
from tests.replicas import leading
from tests.tasks import IMAGE, shell

HOUR, SECOND = timedelta(hours=1), timedelta(seconds=1)


@pytest.fixture
def client(access, namespace):
    with Client(namespace, kubeconfig=str(access.admin)) as client:
        yield client


def test_it_imports_neither_kopf_nor_the_console():
    code = "import sys, ontick.client, ontick.kube.client, ontick.kube.login; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "ontick.client" in modules
    assert not [each for each in modules if each.startswith(("kopf", "ontick.console"))]


def test_the_name_is_the_idempotency_key(client):
    first = client.submit("mail", image=IMAGE, after=HOUR)
    again = client.submit("mail", image=IMAGE, after=2 * HOUR)
    assert (again.metadata.uid, again.spec) == (first.metadata.uid, first.spec)
    assert first.spec.ttl_after_finished == timedelta(days=1)
    with pytest.raises(NameTakenError):
        client.submit("mail", image=IMAGE, args=["other"], after=HOUR)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"retry": {"max_attempts": 0}}, "spec.retry.max"),
        ({"retri": {}}, "spec.retri"),
        ({"at": datetime(2020, 1, 1, tzinfo=UTC)}, "in the past"),
        ({"at": datetime(2127, 1, 1)}, "time zone"),  # noqa: DTZ001
        ({"name": "Mail 1"}, "metadata.name"),
    ],
)
def test_an_error_names_the_field_and_nothing_is_created(client, given, cause):
    with pytest.raises(InvalidError, match=cause):
        client.submit(**{"name": "mail", "image": IMAGE} | given)
    assert client.list() == []


def test_an_error_names_the_missing_right(cluster, namespace):
    account = Account(cluster, namespace, "service")
    account.grant(TASKS | {"verbs": ["create"]}, namespace)
    with (
        Client(kubeconfig=str(account.kubeconfig)) as client,
        pytest.raises(ApiError, match=r"needs permission to create jobs\.batch"),
    ):
        client.submit("mail", image=IMAGE)


@pytest.mark.parametrize("fault", [DropReply(), Refuse(429, 1)])
def test_a_lost_reply_or_a_429_makes_no_second_task(access, namespace, fault):
    with (
        FaultProxy(access.admin) as proxy,
        proxy.inject(fault, writes("POST", "scheduledtasks"), times=1) as rule,
        Client(namespace, kubeconfig=str(proxy.kubeconfig)) as client,
    ):
        task = client.submit("mail", image=IMAGE, after=HOUR)
        assert rule.hits
        assert [each.metadata.uid for each in client.list()] == [task.metadata.uid]


@pytest.mark.usefixtures("node")
def test_a_task_for_now_runs_and_its_ttl_leaves_nothing(client, cluster, namespace, operator):
    client.submit("now", **shell("true"), ttl=SECOND)
    client.submit("failing", **shell("false"), ttl=SECOND, retry={"max_attempts": 1})
    client.submit("cancelled", image=IMAGE, after=HOUR, ttl=SECOND)
    assert client.cancel("cancelled")
    with pytest.raises(NoRunError, match="cancelled before its start"):
        client.wait("cancelled")
    assert [client.wait(name).state for name in ("now", "failing")] == ["Succeeded", "Failed"]

    def left():
        found = (each for kind in ("Job", "Pod") for each in cluster.list(kind, namespace))
        series = operator.metrics().samples("ontick_task_info")
        return (
            {each["metadata"]["labels"][TASK_LABEL] for each in found},
            {each.metadata.name for each in client.list()},
            {each.labels["task"] for each in series},
        )

    wait_for(lambda: left() == ({"failing"},) * 3, "only the task with a dead letter to be left")


@pytest.mark.usefixtures("node")
def test_cancel_tells_the_truth_while_it_races_the_start_and_operators_die(
    client, start_operator, tmp_path
):
    flags, rng, ran = ["--leader-elect-duration=4s"], random.Random(1), tmp_path / "ran"
    leading(operator := start_operator(*flags))
    ran.touch()
    first = datetime.now(UTC).replace(microsecond=0) + 3 * SECOND
    due = {f"mail-{number}": first + number // 3 * SECOND for number in range(30)}
    # The first is cancelled long before its start, and the last after its end.
    due["mail-0"] += HOUR
    offsets = {name: rng.uniform(-0.1, 0.15) for name in due} | {"mail-0": -3600}
    for name, at in due.items():
        client.submit(name, **shell(f"echo {name} >> {ran}"), at=at)
    last, _ = offsets.popitem()

    def cancel(name):
        time.sleep(max(due[name].timestamp() + offsets[name] - time.time(), 0))
        return client.cancel(name)

    with ThreadPoolExecutor(len(due)) as pool:
        answers = {name: pool.submit(cancel, name) for name in offsets}
        answers["mail-9"].result()
        operator.kill()
        start_operator(*flags)
        in_time = {name for name, answer in answers.items() if answer.result()}
    assert client.wait(last).state == "Succeeded"
    assert client.cancel(last) is False

    def at_rest():
        tasks = client.list()
        seen = all(each.status.observed_generation == each.metadata.generation for each in tasks)
        return seen and not any(each.status.active for each in tasks)

    wait_for(at_rest, "every run to end")
    runs = Counter(ran.read_text().split())
    assert ("mail-0" in in_time, runs[last], max(runs.values())) == (True, 1, 1)
    assert not in_time & runs.keys()
    assert {
        each.metadata.name for each in client.list() if not each.status.last_run_time
    } == in_time
