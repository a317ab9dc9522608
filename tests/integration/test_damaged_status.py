"""Statuses that the CRD accepts and that make no sense, and one that is deleted."""

import json

import pytest

from devtools.cluster.conditions import condition
from devtools.cluster.waiting import wait_for
from tests.tasks import UNTIL_STOPPED, from_now, shell

YEAR_ONE = "0001-01-01T00:00:00Z"


def patch_status(task, operation):
    where = ("stask", task.name, "--namespace", task.namespace, "--subresource=status")
    task.cluster.kubectl("patch", *where, "--type=json", "--patch", json.dumps([operation]))


@pytest.mark.usefixtures("node", "operator")
def test_a_task_on_which_every_pass_fails_says_so_until_its_status_is_corrected(new_task):
    run = {"id": 1, "scheduledTime": from_now(0), "state": "Running", "attempts": []}
    backfill = {"token": "old", "next": YEAR_ONE, "to": YEAR_ONE}
    damage = {"active": run, "backfills": backfill}
    tasks = {field: new_task(field, trigger={"cron": "@yearly"}) for field in damage}
    for field, task in tasks.items():
        task.seen()
        patch_status(task, {"op": "add", "path": f"/status/{field}", "value": [damage[field]]})
    new_task("healthy").phase("Completed")

    for field, task in tasks.items():
        status = task.phase("Stalled")
        assert condition({"status": status}, "Ready")["reason"] == "InternalError"
        assert status[field] == [damage[field]]
        patch_status(task, {"op": "remove", "path": f"/status/{field}"})
        assert not condition({"status": task.phase("Scheduled")}, "Stalled")


@pytest.mark.usefixtures("node", "operator")
def test_a_run_goes_on_when_the_status_is_deleted(new_task):
    task = new_task(**shell(UNTIL_STOPPED))
    task.running_pod()
    (job,) = task.jobs()

    patch_status(task, {"op": "remove", "path": "/status"})

    task.event("StatusRebuilt")
    (run,) = task.phase("Running")["active"]
    assert [attempt["jobUID"] for attempt in run["attempts"]] == [job["metadata"]["uid"]]
    assert [each["metadata"]["uid"] for each in task.jobs()] == [job["metadata"]["uid"]]


@pytest.mark.usefixtures("node", "operator")
def test_a_slot_whose_job_is_gone_does_not_run_again_when_the_status_is_deleted(new_task):
    task = new_task(historyLimit=0)
    slot = task.phase("Completed")["lastScheduleTime"]
    wait_for(lambda: not task.jobs(), "its Job to be deleted")

    patch_status(task, {"op": "remove", "path": "/status"})

    assert "pause, skip" in task.event("StatusRebuilt")["message"]
    skipped = task.phase("Missed")["lastSkipped"]
    assert (skipped["reason"], skipped["scheduledTime"], task.jobs()) == ("StatusLost", slot, [])
