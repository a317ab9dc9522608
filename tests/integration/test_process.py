"""The operator as a program: starting, logging, metrics, and doing nothing."""

import json
import subprocess
from dataclasses import replace
from itertools import pairwise

import pytest

from devtools.cluster.control_plane import ControlPlane
from devtools.cluster.kubeconfig import Kubeconfig
from devtools.cluster.operator import ONTICK
from devtools.cluster.ports import free_port
from devtools.cluster.waiting import wait_for
from tests.tasks import container, shell, template


def refusal(cluster, *flags, code=1, **env):
    """What an operator that cannot start says."""
    command = [ONTICK, "operator", "--listen=127.0.0.1:0", *map(str, flags)]
    result = subprocess.run(
        command, env=cluster.env | env, capture_output=True, text=True, timeout=60
    )
    assert result.returncode == code, result.stderr
    assert code == 2 or len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def test_without_a_cluster_it_says_so_in_one_line(cluster, tmp_path):
    assert "there is no kubeconfig at" in refusal(cluster, "--kubeconfig", tmp_path / "none")
    (tmp_path / "junk").write_text("{ not: yaml")
    assert "cannot use" in refusal(cluster, "--kubeconfig", tmp_path / "junk")
    closed = replace(Kubeconfig.read(cluster.kubeconfig), server=f"https://127.0.0.1:{free_port()}")
    assert "cannot reach the cluster" in refusal(
        cluster, "--kubeconfig", closed.write(tmp_path / "k")
    )


def test_without_the_crd_it_says_how_to_install_it():
    with ControlPlane() as plane:
        assert "ontick crd | kubectl apply -f -" in refusal(plane.cluster)


def test_without_permissions_it_names_them(cluster, namespace, tmp_path):
    kubeconfig = cluster.kubeconfig_for("default", namespace)
    line = refusal(cluster, "--kubeconfig", kubeconfig, "--namespace", namespace)
    assert f"missing permissions: list, watch scheduledtasks in namespace {namespace};" in line
    stranger = replace(Kubeconfig.read(kubeconfig), token="wrong").write(tmp_path / "stranger")
    assert "refuses the credentials" in refusal(cluster, "--kubeconfig", stranger)


def test_a_wrong_selector_or_a_taken_port_is_named(cluster, operator):
    assert "--selector: " in refusal(cluster, "--selector", "a in b")
    assert f"cannot listen on {operator.address}" in refusal(cluster, "--listen", operator.address)


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("POOL", "a=1,b", "'b': write NAME=N"),
        ("POOL", "a=1 a=2", "a pool is given twice"),
        ("PREPARE_AHEAD", "2 minutes", "such as 90s"),
        ("LEADER_ELECT_DURATION", "1s", "must be 2s or more"),
        ("NAMESPACE", "team-*", "lower-case letters"),
    ],
)
def test_each_flag_has_a_variable_that_is_checked_like_it(cluster, variable, value, message):
    assert message in refusal(cluster, code=2, **{f"ONTICK_OPERATOR_{variable}": value})


def test_tasks_that_are_not_due_cause_no_request_even_after_a_restart(
    cluster, namespace, node, start_operator, new_task
):
    first = start_operator()
    tasks = [new_task(f"t{n}", trigger={"afterEachRun": "1d"}) for n in range(3)]
    for task in tasks:
        task.count("succeeded", 1)
    first.stop()
    operator = start_operator(
        "--watch-timeout=1h", "--leader-elect-duration=5s", "--log-level=debug"
    )
    wait_for(lambda: "kopf now watches" in operator.log, "the end of the start-up")

    def requests(method):
        return operator.metrics().value("ontick_api_requests_total", method=method) or 0

    wait_for(lambda: requests("PUT") >= 2, "it to lead")
    before = {method: requests(method) for method in ("GET", "POST")}
    renewals = requests("PUT")
    wait_for(lambda: requests("PUT") >= renewals + 3, "three renewals of the Lease")
    assert {method: requests(method) for method in before} == before
    assert requests("PATCH") == requests("DELETE") == 0
    assert operator.metrics().value("ontick_heap_entries") == 3


def test_logs_carry_task_run_and_attempt_and_never_a_value_of_the_environment(
    namespace, node, start_operator, new_task
):
    operator = start_operator("--log-format=json", "--log-level=debug")
    env = [{"name": "PASSWORD", "value": "hunter2"}]
    leaky = new_task(
        **shell("echo $PASSWORD >/dev/termination-log; exit 1"), env=env, retry={"maxAttempts": 1}
    )
    quoted = container("work", "true", env=[{"name": "PASSWORD=hunter2", "value": "hunter2"}])
    assert "hunter2" in new_task("refused", **template(quoted)).phase("Stalled")["message"]
    assert "hunter2" in leaky.event("DeadLetter")["message"]
    assert operator.stop() == 0

    lines = [json.loads(line) for line in operator.log.splitlines()]
    (dead,) = (line for line in lines if line.get("reason") == "DeadLetter")
    assert (dead["task"], dead["run"], dead["attempt"]) == (f"{namespace}/task", 1, 1)
    assert "hunter2" not in operator.log


def test_metrics_count_runs_and_a_tasks_gauges_vanish_with_it(
    cluster, namespace, node, operator, new_task
):
    script = shell('[ "$ONTICK_ATTEMPT" = 2 ]')
    new_task(**script, trigger={"afterEachRun": "1d"}, retry={"delay": "0s"}).count("succeeded", 1)
    wait_for(lambda: operator.metrics().value("ontick_runs_total") == 1, "the run to be counted")

    metrics = operator.metrics()
    assert metrics.value("ontick_attempts_total", reason="Error") == 1
    assert metrics.value("ontick_start_lateness_seconds_count") == 1
    assert metrics.value("ontick_run_duration_seconds_count", result="Succeeded") == 1
    success = metrics.value("ontick_task_last_success_timestamp_seconds", task="task")
    coming = metrics.value("ontick_task_next_run_timestamp_seconds", task="task")
    assert coming - success == pytest.approx(86400, abs=1)

    cluster.delete("ScheduledTask", "task", namespace)
    wait_for(lambda: 'task="task"' not in operator.metrics().text, "its gauges to vanish")


def test_the_gauges_of_each_task_can_be_switched_off(start_operator, new_task):
    operator = start_operator("--no-task-metrics")
    new_task(trigger=None).seen()
    wait_for(lambda: operator.metrics().value("ontick_tasks", phase="Idle") == 1, "the task")
    assert "ontick_task_" not in operator.metrics().text


def test_judging_a_healthy_task_costs_no_write_of_its_own(
    cluster, namespace, node, operator, new_task
):
    expect = {"successWithin": "1h", "finishWithin": "1h", "failuresInARow": 2}
    new_task(trigger={"afterEachRun": "1s"}, expect=expect)
    statuses = []
    with cluster.watch("ScheduledTask", namespace, timeout=60) as changes:
        for _, task in changes:
            statuses.append(task["status"] | {"nextUpdateTime": None})
            if task["status"].get("counts", {}).get("succeeded", 0) >= 3:
                break
    assert not any("problems" in status for status in statuses)
    assert all(before != after for before, after in pairwise(statuses))
