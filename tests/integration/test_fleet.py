"""Limits that span tasks: pools, --max-running, the launch window and shards."""

from collections import Counter

import pytest

from devtools.cluster.waiting import wait_for
from tests.tasks import UNTIL_STOPPED, container, from_now, shell, template, time_of
from tests.versions import needs_managed_by


@pytest.mark.parametrize(
    ("flag", "spec", "words"),
    [
        ("--pool=database=1", {"pool": "database"}, "pool database is at its limit of 1"),
        ("--max-running=1", {}, "the operator is at --max-running=1"),
    ],
)
def test_a_limit_holds_across_a_change_of_leader_and_priority_goes_first(
    node, start_operator, new_task, flag, spec, words
):
    leader = start_operator(flag)
    holder = new_task("holder", **shell(UNTIL_STOPPED), **spec)
    holder.running_pod()
    waiting = [new_task(f"p{n}", priority=n, **spec) for n in (0, 50, 10)]
    for task in waiting:
        task.waits("LimitReached", words)

    standby = start_operator(flag)
    leader.stop()
    wait_for(
        lambda: standby.metrics().value("ontick_queue_depth", queue="waiting") == 3, "the line"
    )
    assert standby.metrics().value("ontick_running_attempts") == 1
    holder.edit(cancel=True)

    runs = {task.name: task.phase("Completed")["history"][0]["attempts"][0] for task in waiting}
    times = [runs[name][edge] for name in ("p50", "p10", "p0") for edge in ("startTime", "endTime")]
    assert times == sorted(times, key=time_of)


@needs_managed_by
def test_the_launch_window_paces_jobs_and_one_that_nobody_takes_up_leaves_it(
    start_operator, new_task
):
    operator = start_operator("--launch-window=1", "--launcher=job-controller")
    unmanaged = template(container("work", "true"), job={"managedBy": "example.com/nobody"})
    (blocker,) = wait_for(new_task("blocker", **unmanaged).jobs, "the first Job")

    task = new_task()
    task.waits("LaunchWindow")
    assert operator.metrics().value("ontick_tasks_waiting_for_job_controller") == 1
    (job,) = wait_for(task.jobs, "the second Job")
    first, second = (time_of(j["metadata"]["creationTimestamp"]) for j in (blocker, job))
    assert (second - first).total_seconds() >= 10


def test_a_task_that_moves_between_shards_doubles_no_slot(
    cluster, namespace, node, start_operator, new_task
):
    shards = {name: start_operator(f"--selector=shard={name}") for name in "ab"}
    with cluster.watch("Job", namespace, timeout=120) as jobs:
        task = new_task(
            metadata={"labels": {"shard": "a"}},
            trigger={"every": "1s", "initialDelay": "0s"},
            concurrencyPolicy="Allow",
            catchUp="All",
        )
        for shard in "baba":
            task.count("succeeded", task.seen()["counts"]["succeeded"] + 2)
            patch = {"metadata": {"labels": {"shard": shard}}}
            cluster.patch("ScheduledTask", "task", namespace, patch)
        task.edit(suspend=True)
        status = task.phase("Suspended")

        first = time_of(task.created["metadata"]["creationTimestamp"])
        total = (time_of(status["lastScheduleTime"]) - first).seconds + 1
        slots = Counter()
        for change, job in jobs:
            if change == "ADDED":
                slots[job["metadata"]["annotations"]["ontick.dev/scheduled-time"]] += 1
            if slots.total() == total:
                break

    assert len(slots) == status["counts"]["succeeded"] == status["lastRunID"] == total
    assert all(shard.metrics().value("ontick_runs_total") for shard in shards.values())
    assert shards["b"].metrics().value("ontick_tasks") == 0
    assert len(cluster.list("Lease", namespace)) == 2


def test_an_operator_leaves_the_tasks_of_other_shards_alone(start_operator, new_task):
    start_operator("--selector=shard=a")
    other = new_task("other", trigger={"at": from_now(3600)})
    new_task(metadata={"labels": {"shard": "a"}}).seen()
    assert other.status == {"observedGeneration": -1}
