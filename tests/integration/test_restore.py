"""A task that is re-created from a backup, without its status, repeats nothing."""

from datetime import UTC, datetime, timedelta

from devtools.cluster.waiting import wait_for
from tests.tasks import UNTIL_STOPPED, from_now, shell, time_of


def restore(task, *, cascade="background"):
    """Back the task up as a person would, delete it, and create it again. Returns its status."""
    kubectl, which = task.cluster.kubectl, ("stask", task.name, "--namespace", task.namespace)
    backup = kubectl("get", *which, "--output=yaml").stdout
    kubectl("delete", *which, f"--cascade={cascade}")
    kubectl("create", "--filename=-", stdin=backup)  # The API server drops the status.
    assert task.get()["metadata"]["uid"] != task.created["metadata"]["uid"]
    return task.seen()


def test_a_finished_one_off_task_does_not_run_again(node, operator, new_task):
    task = new_task(trigger={"at": (at := from_now(-2))})
    task.phase("Completed")
    wait_for(lambda: time_of(from_now(-11)) >= time_of(at), "its time to be too old to run")

    status = restore(task)
    assert (status["phase"], status["active"], status["history"]) == ("Missed", [], [])
    wait_for(lambda: not task.jobs(), "the earlier task's Job to go")


def test_answered_requests_are_refused_and_new_ones_carried_out(node, operator, new_task):
    task = new_task(trigger=None)
    task.request("run", token="before")
    task.count("succeeded", 1)

    status = restore(task)
    assert [(a["token"], a["state"]) for a in status["requests"]] == [("before", "Refused")]
    assert (status["active"], status["history"]) == ([], [])
    assert task.request("run", token="after")["state"] == "Accepted"
    assert [run["request"] for run in task.count("succeeded", 1)["history"]] == ["after"]


def test_a_recurring_task_repeats_no_slot_even_if_it_catches_up(node, operator, new_task):
    task = new_task(trigger={"every": "1s", "notBefore": from_now(-3600)}, catchUp="All")
    task.count("succeeded", 2)
    task.edit(historyLimit=50)
    dealt_with = task.status["lastScheduleTime"]

    restore(task)
    first = task.count("succeeded", 1)["history"][-1]
    assert first["id"] == 1
    assert first["scheduledTime"] > task.get()["metadata"]["creationTimestamp"] >= dealt_with


def test_a_fixed_rate_keeps_its_rhythm(operator, new_task):
    anchor = datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=45)
    task = new_task(trigger={"every": "6h", "notBefore": anchor.isoformat()})

    for status in (task.seen(), restore(task)):
        assert time_of(status["nextRunTime"]) == anchor + timedelta(hours=6)
        assert status["active"] == []


def test_a_restored_task_waits_for_the_job_that_its_predecessor_left(
    cluster, namespace, node, operator, new_task
):
    task = new_task(**shell(UNTIL_STOPPED), trigger={"every": "1s"})
    task.running_pod()
    (job,) = (job["metadata"]["name"] for job in task.jobs())

    restore(task, cascade="orphan")
    assert task.waits("RunActive", job)["active"] == []
    cluster.delete("Job", job, namespace)
    task.wait(lambda status: status["active"], "a run of its own")
