"""Concurrency, suspension, catching up and requests, on a real API server."""

import json
from datetime import timedelta
from itertools import pairwise

from devtools.cluster.waiting import wait_for
from tests.tasks import UNTIL_STOPPED, from_now, reasons, shell, time_of

EVERY_SECOND = {"every": "1s"}


def test_each_concurrency_policy_treats_a_slot_during_a_run_in_its_own_way(
    node, operator, new_task
):
    forbid, skip, allow = (
        new_task(
            policy.lower(),
            **shell(UNTIL_STOPPED),
            trigger=EVERY_SECOND,
            concurrencyPolicy=policy,
            maxConcurrent=3,
        )
        for policy in ("Forbid", "Skip", "Allow")
    )
    replace = new_task(
        "replace", **shell(UNTIL_STOPPED), trigger={"every": "3s"}, concurrencyPolicy="Replace"
    )

    forbid.waits("RunActive")
    assert skip.count("skipped", 2)["lastSkipped"]["reason"] == "RunActive"
    allow.waits("RunActive", "maxConcurrent")
    assert reasons(replace.count("cancelled", 1)["history"][0]) == ["Replaced"]
    assert [len(task.jobs()) for task in (forbid, skip, allow)] == [1, 1, 3]


def test_slots_of_a_downtime_are_caught_up_as_each_task_asks(node, start_operator, new_task):
    window = {"every": "1s", "notBefore": from_now(2), "notAfter": from_now(4)}
    latest = new_task("latest", trigger=window)
    everything = new_task("all", trigger=window, catchUp="All")
    strict = new_task("strict", trigger=window, maxLateness="1s")
    wait_for(lambda: from_now(-2) > window["notAfter"], "the slots to pass")
    operator = start_operator()

    status = latest.phase("Completed")
    assert [run["scheduledTime"] for run in status["history"]] == [window["notAfter"]]
    assert status["counts"]["missed"] == 2
    slots = [time_of(run["scheduledTime"]) for run in everything.phase("Completed")["history"]]
    assert [newer - older for newer, older in pairwise(slots)] == [timedelta(seconds=1)] * 2
    assert strict.phase("Missed")["lastSkipped"]["count"] == 3
    assert "maxLateness passed" in strict.event("Missed")["message"]
    metrics = operator.metrics()
    assert metrics.value("ontick_slots_missed_total", reason="TooLate") == 3
    assert metrics.value("ontick_missed_slot_lateness_seconds_sum") >= 2


def test_three_manual_runs_go_one_after_another_even_while_suspended(node, operator, new_task):
    task = new_task(trigger={"cron": "@yearly"}, suspend=True)
    task.seen()
    for token in ("a", "b", "c"):
        task.annotate(token, "run")
    status = task.count("succeeded", 3)

    attempts = [run["attempts"][0] for run in reversed(status["history"])]
    assert all(time_of(a["endTime"]) <= time_of(b["startTime"]) for a, b in pairwise(attempts))
    assert "lastScheduleTime" not in status
    assert task.request("run twice")["state"] == "Refused"
    assert "not a request" in task.event("RequestRefused")["message"]


def test_a_backfill_runs_past_slots_oldest_first(node, operator, new_task):
    task = new_task(trigger={"cron": "0 0 1 1 *"})
    assert task.request("backfill 2023-01-01 2025-06-30")["state"] == "Accepted"
    history = task.count("succeeded", 3)["history"]
    assert [run["scheduledTime"][:4] for run in history] == ["2025", "2024", "2023"]


def test_a_task_waits_for_the_job_of_its_deleted_namesake(
    cluster, namespace, node, operator, new_task
):
    earlier = new_task(**shell(UNTIL_STOPPED))
    earlier.running_pod()
    (job,) = earlier.jobs()
    cluster.delete("ScheduledTask", "task", namespace, "Orphan")
    wait_for(lambda: not earlier.get(), "the earlier task to go")

    task = new_task()
    task.waits("RunActive", job["metadata"]["name"])
    cluster.delete("Job", job["metadata"]["name"], namespace)
    assert task.phase("Completed")["counts"]["succeeded"] == 1


def test_a_job_that_the_task_owns_but_does_not_list_is_removed(
    cluster, namespace, operator, new_task
):
    task = new_task()
    (job,) = wait_for(task.jobs, "its Job")
    metadata = {field: job["metadata"][field] for field in ("labels", "ownerReferences")}
    pod = {"containers": [{"name": "work", "image": "work"}], "restartPolicy": "Never"}
    stray = {"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": {"spec": pod}}}
    stray["metadata"] = metadata | {"name": "stray"}
    cluster.kubectl("create", "-n", namespace, "-f", "-", stdin=json.dumps(stray))

    assert "stray" in task.event("StrayJob")["message"]
    wait_for(lambda: not cluster.get("Job", "stray", namespace), "the stray Job to go")
    assert [found["metadata"]["uid"] for found in task.jobs()] == [job["metadata"]["uid"]]
