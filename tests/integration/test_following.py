"""Tasks that follow CronJobs, beside the real CronJob controller."""

import itertools
import os
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import partial
from time import sleep

import pytest

from devtools.chaos.interference import Disconnect
from devtools.cluster.waiting import wait_for
from ontick.api.scalars import format_instant
from tests.cli.manifests import job_template, until_exists
from tests.cron_jobs import CronJob, all_tasks, in_charge, launches, stall_of
from tests.deploy.accounts import user
from tests.replicas import SHORT_LEASE, about_the_lease, metric, more_requests
from tests.tasks import from_now, time_of

HOUR = timedelta(hours=1)
IDLE_TASKS = int(os.environ.get("IDLE_FOLLOWERS", 10))


@pytest.fixture
def new_cron_job(cluster, namespace):
    return partial(CronJob, cluster, namespace)


@pytest.fixture
def due_at(new_cron_job):
    """An hourly CronJob with a slot at this time, and its task."""

    def create(slot, name, *, suspend=True, **policy):
        cron_job = new_cron_job(name, schedule="@every 1h", suspend=suspend)
        cron_job.set_last_slot(format_instant(slot - HOUR))
        return cron_job, cron_job.follow(**policy)

    return create


def wait_until(time):
    """The edits are timed against the slot, so here the clock itself is the condition."""
    sleep(max((time - datetime.now(UTC)).total_seconds(), 0))


def runners_of(slot, cron_jobs, new_cron_job):
    """Who ran the slot, once each CronJob has been resumed and has had its chance to repeat it."""
    cluster, namespace = cron_jobs[0].cluster, cron_jobs[0].namespace
    for cron_job in cron_jobs:
        wait_for(
            lambda c=cron_job: c.name in launches(cluster, namespace), f"a Job: {cron_job.name}"
        )
    all_tasks(
        cluster, namespace, lambda status: "claimedRun" not in status["cronJob"], "the claims"
    )
    for cron_job in cron_jobs:
        wait_for(
            lambda c=cron_job: time_of(c.status["lastScheduleTime"]) == slot, "the slot's record"
        )
        cron_job.edit(suspend=False)
    last = new_cron_job("last-in-the-queue", suspend=False)
    last.set_last_slot("2020-01-01T00:00:00Z")
    wait_for(lambda: last.name in launches(cluster, namespace), "the CronJob controller")

    def settled(status):
        created = all("jobUID" in run["attempts"][-1] for run in status["active"])
        return stall_of(status) == "CronJobActive" and created

    all_tasks(cluster, namespace, settled, "the tasks to stand back")
    found = launches(cluster, namespace)
    slots = {each.name: [at for at, _ in found[each.name]] for each in cron_jobs}
    assert slots == {each.name: [slot] for each in cron_jobs}
    return {each.name: found[each.name][0][1] for each in cron_jobs}


@pytest.mark.usefixtures("operator")
def test_a_slot_is_run_once_whenever_suspend_is_flipped_around_it(due_at, new_cron_job):
    slot = time_of(from_now(18))
    flips = {  # Whether it is suspended at first, and the seconds from the slot at which it flips.
        "stays-suspended": (True, []),
        "stays-active": (False, []),
        "suspended-early": (False, [-7]),
        "suspended-just-before": (False, [-1]),
        "suspended-with-it": (False, [0.1]),
        "suspended-after": (False, [1.5]),
        "resumed-before": (True, [-1]),
        "resumed-with-it": (True, [0]),
        "resumed-during-the-claim": (True, [0.03]),
        "resumed-after": (True, [1.5]),
        "resumed-for-a-moment": (True, [-0.05, 0.12]),
    }
    cron_jobs = {name: due_at(slot, name, suspend=first)[0] for name, (first, _) in flips.items()}
    edits = [
        (offset, name, first == bool(number % 2))
        for name, (first, offsets) in flips.items()
        for number, offset in enumerate(offsets)
    ]
    for offset, name, suspend in sorted(edits):
        wait_until(slot + timedelta(seconds=offset))
        cron_jobs[name].edit(suspend=suspend)

    runners = runners_of(slot, list(cron_jobs.values()), new_cron_job)
    assert runners["stays-suspended"] == runners["suspended-early"] == "ScheduledTask"
    assert runners["stays-active"] == "CronJob"


def test_a_slot_is_run_once_whichever_write_the_operator_dies_before(
    start_operator, proxy, due_at, new_cron_job, cluster, namespace
):
    """The writes are the claim, the CronJob's status, the claim's confirmation and the Job."""
    operator = start_operator(SHORT_LEASE, kubeconfig=proxy.kubeconfig)
    slot = time_of(from_now(16))
    cases = {f"{then}-{n}": n for then in ("left", "resumed") for n in range(4)}
    cron_jobs = {name: due_at(slot, name)[0] for name in cases}
    all_tasks(cluster, namespace, in_charge, "the tasks to take over")
    passed, cut_off = Counter(), set()

    def is_cut_off(request):
        if not request.writes or request.resource in ("leases", "events"):
            return False
        name = request.path.split("/")[-2]
        if request.resource != "jobs" and passed[name] < cases[name]:
            passed[name] += 1
            return False
        cut_off.add(name)
        return True

    with proxy.inject(Disconnect(), is_cut_off):
        wait_for(lambda: cut_off >= cases.keys(), "each task to reach its last write")
        operator.kill()
    assert launches(cluster, namespace) == {}
    for name in (name for name in cases if name.startswith("resumed")):
        cron_jobs[name].edit(suspend=False)
    start_operator(SHORT_LEASE)

    by_the_cron_job = {"resumed-0", "resumed-1"}
    assert runners_of(slot, list(cron_jobs.values()), new_cron_job) == {
        name: "CronJob" if name in by_the_cron_job else "ScheduledTask" for name in cases
    }
    [run] = cluster.get("ScheduledTask", "resumed-1", namespace)["status"]["history"]
    assert (run["state"], run["reason"]) == ("Cancelled", "HandedBack")


@pytest.mark.usefixtures("node", "operator")
def test_a_task_waits_for_its_cron_jobs_job_and_keeps_its_own_jobs_from_the_cron_job(
    new_cron_job, new_task, cluster, namespace, tmp_path
):
    work = job_template(command=until_exists(tmp_path / "end"))
    cron_job = new_cron_job("billing", suspend=False, jobTemplate=work)
    cron_job.set_last_slot("2020-01-01T00:00:00Z")
    wait_for(lambda: cluster.list("Job", namespace), "the CronJob's Job")
    cron_job.edit(suspend=True)
    task = cron_job.follow()
    unrelated = new_task("report")
    unrelated.phase("Completed")
    assert unrelated.jobs()[0]["metadata"]["ownerReferences"][0]["controller"]
    namesake = new_cron_job("report")

    task.wait(in_charge, "taking over")
    task.request("run")
    assert [run["origin"] for run in task.waits("RunActive")["active"]] == ["CronJob", "Request"]
    (tmp_path / "end").touch()
    succeeded = time_of(task.count("succeeded", 2)["lastSuccessfulTime"]).replace(microsecond=0)
    wait_for(lambda: time_of(cron_job.status["lastSuccessfulTime"]) == succeeded, "the success")

    def owners():
        jobs = cluster.list("Job", namespace)
        return sorted(
            (o["kind"], o.get("controller")) for j in jobs for o in j["metadata"]["ownerReferences"]
        )

    of_the_tasks = [("ScheduledTask", None)] * 2
    wait_for(lambda: owners() == [("CronJob", True), *of_the_tasks], "the owner references")
    for each in (namesake, cron_job):
        each.edit(successfulJobsHistoryLimit=0)
    wait_for(lambda: owners() == of_the_tasks, "the CronJob to delete only its own Job")
    assert unrelated.status["phase"] == "Completed"


def test_each_fault_of_a_followed_cron_job_stalls_only_its_own_task(
    start_operator, new_cron_job, new_task, cluster, namespace
):
    def rules(*lines):
        split = (line.split() for line in lines)
        return [
            {"apiGroups": [group.strip("-")], "resources": [resource], "verbs": verbs}
            for group, resource, *verbs in split
        ]

    of_the_first_release = rules(
        "ontick.dev scheduledtasks get list watch",
        "ontick.dev scheduledtasks/status patch",
        "ontick.dev scheduledtasks/finalizers update",
        "batch jobs get list watch create patch delete",
        "- pods list watch patch delete",
        "- events list create",
        "coordination.k8s.io leases get create update",
    )
    start_operator(
        kubeconfig=user(cluster, "old", namespace, rules=of_the_first_release).kubeconfig
    )
    shared, active = new_cron_job("shared"), new_cron_job("active", suspend=False)
    tasks = {
        None: shared.follow("first"),
        "CronJobClaimed": shared.follow("second"),
        "CronJobActive": active.follow(),
        "InvalidTrigger": new_cron_job("backwards", schedule="@every -1h").follow(),
        "CronJobMissing": new_task("lost", cronJobRef={"name": "later"}, trigger=None),
    }
    plain = new_task("plain")
    wait_for(plain.jobs, "a task that follows nothing to run")
    for task in tasks.values():
        task.wait(lambda status: stall_of(status) == "CronJobForbidden", "missing rights")

    added = rules("batch cronjobs list watch", "batch cronjobs/status patch")
    cluster.patch("Role", "old", namespace, {"rules": of_the_first_release + added})
    for reason, task in tasks.items():
        task.wait(lambda status, reason=reason: stall_of(status) == reason, reason)
    assert stall_of(plain.status) is None

    cluster.delete("ScheduledTask", "first", namespace)
    active.edit(suspend=True)
    cluster.patch("CronJob", "backwards", namespace, {"spec": {"schedule": "@every 1h"}})
    new_cron_job("later")
    for task in itertools.islice(tasks.values(), 1, None):
        task.wait(lambda status: in_charge(status) and "nextRunTime" in status, "the cure")


def test_followed_cron_jobs_cost_no_request_while_idle_or_after_a_restart(
    start_operator, proxy, new_cron_job, cluster, namespace
):
    """Set IDLE_FOLLOWERS=1000 for the full number."""
    for number in range(IDLE_TASKS):
        new_cron_job(f"job-{number}").follow()
    first = start_operator()
    scheduled = lambda: metric(first, "tasks", phase="Scheduled") == IDLE_TASKS  # noqa: E731
    wait_for(scheduled, "the operator to see each task", timeout=60 + IDLE_TASKS)
    all_tasks(cluster, namespace, in_charge, "the tasks to take over", timeout=60 + IDLE_TASKS)
    first.stop()

    second = start_operator(SHORT_LEASE, kubeconfig=proxy.kubeconfig)
    wait_for(lambda: metric(second, "leader") and not metric(second, "queue_depth"), "a first pass")
    more_requests(proxy, about_the_lease, 4)
    about_tasks = [
        request
        for request in proxy.requests
        if request.resource != "leases" and (request.writes or "fieldSelector" in request.query)
    ]
    assert about_tasks == []
    before = len(proxy.requests)
    more_requests(proxy, about_the_lease, 4)
    assert [r for r in proxy.requests[before:] if not (r.watch or about_the_lease(r))] == []
