"""The commands that ask the operator for something."""

import json
import signal

import pytest

from devtools.cluster.waiting import wait_for
from tests.tasks import UNTIL_STOPPED, Task, shell

ONCE = {"maxAttempts": 1}


def annotations(task):
    return task.get()["metadata"].get("annotations", {})


@pytest.mark.usefixtures("node", "operator")
def test_run_shows_progress_and_exits_with_the_result(ontick, cluster, namespace):
    script = shell("[ $ONTICK_ATTEMPT = 2 ] || { echo flaky; exit 3; }")
    task = Task(cluster, namespace, trigger=None, retry={"delay": "0s"}, **script)
    result = ontick("run", "task", "--wait")
    assert "Attempt 1 ended: Error, exit code 3: flaky" in result.stderr
    assert result.stdout.startswith("task: run 1 Succeeded after ")
    assert annotations(task) == {}


@pytest.mark.usefixtures("node", "operator")
@pytest.mark.parametrize(
    ("script", "state", "exits"), [("true", "Succeeded", 0), ("false", "Failed", 1)]
)
def test_run_knows_the_result_of_a_run_that_is_not_kept(
    inline, cluster, namespace, script, state, exits
):
    limits = {"historyLimit": 0, "deadLetterLimit": 0}
    Task(cluster, namespace, trigger=None, retry=ONCE, **limits, **shell(script))
    run = json.loads(inline("run", "task", "-w", "-ojson", exits=exits).stdout)
    assert (run["state"], run["origin"], len(run["attempts"])) == (state, "Request", 1)


@pytest.mark.usefixtures("node", "operator")
def test_a_run_outlasts_the_wait_for_it_until_it_is_cancelled(ontick, inline, cluster, namespace):
    task = Task(cluster, namespace, trigger=None, **shell(UNTIL_STOPPED))
    assert "it continues" in inline("run", "task", "--timeout=1s", exits=3).stderr
    waiting = ontick.start("run", "task", "--wait")
    assert task.waits("RunActive")["waitingRun"] == 2
    assert "2 active runs; name one of 1, 2" in inline("cancel", "task", exits=1).stderr
    assert ontick("cancel", "task", "2").stdout == "task: run 2 is being cancelled\n"
    assert ontick.finish(waiting, exits=1).stdout == "task: run 2 Cancelled\n"


@pytest.mark.usefixtures("node", "operator")
def test_a_dead_letter_is_replayed_or_dismissed(ontick, inline, cluster, namespace):
    task = Task(cluster, namespace, retry=ONCE, **shell("false"))
    task.phase("Failed")
    task.request("run")
    task.count("failed", 2)
    assert ontick("dismiss", "task", "2").stdout == "task: run 2 is dismissed\n"
    refusal = inline("replay", "task", "2", exits=1).stderr
    assert refusal == "error: refused: the status lists no run 2\n"

    task.edit(**shell("true"))
    result = ontick("replay", "task", "--wait")
    assert "Attempt 1" not in result.stderr
    assert "run 1 Succeeded" in result.stdout
    assert task.status["deadLetters"] == []


@pytest.mark.usefixtures("node", "operator")
def test_a_backfill_is_counted_before_it_runs(ontick, inline, cluster, namespace):
    trigger = {"cron": "0 9 * * *", "timeZone": "Asia/Tokyo"}
    task = Task(cluster, namespace, trigger=trigger, suspend=True)
    year = inline("backfill", "task", "2020-01-01", "2020-12-31", exits=2)
    assert "has 366 slots" in year.stdout
    assert "need --yes" in year.stderr

    days = ontick("backfill", "task", "2020-01-01", "2020-01-02")
    assert "has 2 slots from 2020-01-01T00:00:00Z to 2020-01-02T00:00:00Z" in days.stdout
    assert task.count("succeeded", 2)["lastRunID"] == 2
    assert "no backfill has slots left" in inline("cancel", "task", "backfill", exits=1).stderr


@pytest.mark.usefixtures("operator")
def test_a_pipeline_does_not_wait_for_a_task_that_cannot_work(inline, cluster, namespace):
    Task(cluster, namespace, trigger=None, pool="nowhere")
    assert "is Stalled: spec.pool: " in inline("run", "task", "--wait", exits=1).stderr
    assert "it waits while the task is Stalled: spec.pool: " in inline("run", "task").stderr


@pytest.mark.usefixtures("operator")
def test_suspend_and_resume_report_the_new_phase(ontick, cluster, namespace):
    task = Task(cluster, namespace, trigger={"cron": "@yearly"})
    assert ontick("suspend", "task").stdout.startswith("task suspended. Suspended: ")
    managers = [entry["manager"] for entry in task.get()["metadata"]["managedFields"]]
    assert "flux-client-side-apply" in managers
    assert ontick("resume", "task").stdout.startswith("task resumed. Scheduled: The next run is")


def test_a_request_that_no_operator_answers_is_not_left_behind(
    ontick, inline, cluster, namespace, operator
):
    task = Task(cluster, namespace, trigger=None)
    task.seen()
    operator.stop()
    result = inline("run", "task", "--answer-timeout=1s", exits=3)
    assert result.stderr == "error: no operator answered within 1s; the request was withdrawn\n"
    assert annotations(task) == {}

    process = ontick.start("run", "task", "--answer-timeout=5m")
    wait_for(lambda: annotations(task), "the request")
    process.send_signal(signal.SIGINT)
    ontick.finish(process, exits=130)
    assert annotations(task) == {}


def test_nothing_is_requested_of_a_task_that_no_operator_has_seen(inline, cluster, namespace):
    task = Task(cluster, namespace, trigger=None)
    result = inline("run", "task", "--answer-timeout=1s", exits=3)
    assert "none has seen this task yet" in result.stderr
    assert task.get() == task.created
