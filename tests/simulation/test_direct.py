"""The direct launcher: what a run costs, and each point at which its launch can break."""

import pytest

from ontick.api.names import Launcher
from ontick.controller.settings import BASE_WINDOWS, Limits
from tests.simulation.cluster.objects import JOBS, PODS, TASKS, conditions, is_direct
from tests.simulation.oracle.violation import Window
from tests.simulation.replicas.client import Mishap
from tests.simulation.scenes import every, let_pods, once_at, started_pods, status_of
from tests.simulation.test_verdicts import POD, verdicts
from tests.simulation.world import World


@pytest.fixture
def world():
    return World(launcher=Launcher.DIRECT)


def creates_pod(request):
    return request.creates_pod


def with_job(**fields):
    return once_at(5, image=None, jobTemplate={"spec": POD | fields}, retry={"maxAttempts": 1})


def test_a_short_run_takes_nine_writes_and_no_read(world):
    let_pods(world, run_seconds=1)
    world.user.create("report", every(30, until=90, historyLimit=1))
    world.run(45)
    requests = []
    world.mishap = lambda request: requests.append(f"{request.method} {request.kind}")

    world.run(30)

    launch = [f"PATCH {TASKS}", "POST jobs", "PATCH jobs", "POST pods", f"PATCH {TASKS}"]
    end = [f"PATCH {TASKS}", "PATCH jobs", "DELETE pods", "DELETE jobs"]
    assert requests == launch + end


def test_the_uid_of_a_job_is_recorded_at_once(world):
    let_pods(world, run_seconds=100)
    task = world.user.create("report", once_at(5))
    world.run(5.5)

    assert "jobUID" in status_of(world, task)["active"][0]["attempts"][0]


@pytest.mark.parametrize(
    ("matches", "mishap", "expected"),
    [
        (lambda request: request.creates_job, Mishap.CRASH_AFTER, ["Completed"]),
        (lambda request: str(request).startswith("PATCH jobs"), Mishap.LOST_REPLY, ["Completed"]),
        (creates_pod, Mishap.CRASH_BEFORE, ["Disrupted", "Completed"]),
        (creates_pod, Mishap.LOST_REQUEST, ["Disrupted", "Completed"]),
        (creates_pod, Mishap.LOST_REPLY, ["Completed"]),
        (creates_pod, Mishap.CRASH_AFTER, ["Completed"]),
    ],
)
def test_a_launch_that_breaks_off_runs_one_pod(world, matches, mishap, expected):
    task = world.user.create("report", once_at(5))
    world.next_request(matches, then=lambda: mishap)

    world.oracle.check_end()

    assert verdicts(world, task) == expected
    assert len(started_pods(world)) == 1


def test_a_refused_pod_is_tried_again_by_the_next_leader_whatever_its_flag(world):
    world.api.pod_quota_full_until = world.timeline.now + 60
    task = world.user.create("report", once_at(5))
    world.run(10)
    assert status_of(world, task)["waitingReason"] == "NoPod"

    world.launcher = Launcher.JOB_CONTROLLER
    world.fleet.kill(world.fleet.leader)
    world.oracle.check_end()

    assert verdicts(world, task) == ["Completed"]
    assert world.seen["direct pod"] == 1


def test_the_next_leader_waits_for_a_pod_that_a_webhook_holds(world):
    task = world.user.create("report", once_at(5))
    world.next_request(creates_pod, then=lambda: Mishap.SILENT_WEBHOOK)
    world.run(6)
    world.fleet.freeze(world.fleet.leader, 25)

    world.oracle.check_end()

    assert verdicts(world, task) == ["Completed"]


def test_a_thawed_leaders_pod_is_stopped_if_its_attempt_has_ended(world):
    task = world.user.create("report", once_at(5))
    world.next_request(creates_pod, then=lambda: Mishap.FREEZE_BEFORE)
    world.run(60)
    assert verdicts(world, task) == ["Disrupted", "Completed"]

    let_pods(world, run_seconds=1000)
    world.fleet.leader.watches[PODS].silence(15)  # Time enough for the late pod to start.
    world.oracle.check_end()

    assert world.seen[Window.LATE_POD] == 1
    assert [work.exit_code for work in started_pods(world)] == [0, 143]


def test_a_pod_that_is_removed_with_its_result_in_an_outage_is_run_again(world):
    task = world.user.create("report", once_at(5))
    world.run(6)
    for replica in list(world.fleet.replicas):
        world.fleet.kill(replica, downtime=60)
    world.run(20)

    world.user.delete_pod(*world.storage.all(PODS))
    world.oracle.check_end()

    assert verdicts(world, task) == ["Disrupted", "Completed"]
    assert [work.exit_code for work in started_pods(world)] == [0, 0]


def test_an_attempt_that_runs_past_its_timeout_is_stopped(world):
    let_pods(world, run_seconds=1000)
    task = world.user.create("report", once_at(5, attemptTimeout="20s", retry={"maxAttempts": 1}))

    world.oracle.check_end()

    (job,), (work,) = world.storage.all(JOBS), started_pods(world)
    assert is_direct(job)
    assert verdicts(world, task) == ["TimedOut"]
    assert 19 < work.exits["task"][1] - work.started < 25


def test_the_jobs_own_deadline_is_enforced_and_its_pod_is_kept(world):
    let_pods(world, run_seconds=1000)
    task = world.user.create("report", with_job(activeDeadlineSeconds=20))

    world.oracle.check_end()

    (job,), (work,) = world.storage.all(JOBS), started_pods(world)
    assert verdicts(world, task) == ["TimedOut"]
    assert conditions(job)["Failed"]["reason"] == "DeadlineExceeded"
    assert 19 < work.exits["task"][1] - work.started < 25
    assert world.storage.all(PODS)


@pytest.mark.parametrize(
    "fields",
    [
        {"completions": 2},
        {"completionMode": "Indexed", "completions": 1},
        {"podFailurePolicy": {"rules": []}},
        {"managedBy": "example.com/elsewhere"},
    ],
)
def test_any_other_job_is_left_to_its_controller(world, fields):
    spec = with_job(backoffLimit=0, **fields)
    task = world.user.create("report", spec)

    world.oracle.check_end()

    assert verdicts(world, task) == ["Completed"]
    assert not any(map(is_direct, world.storage.all(JOBS)))


def change_the_job_before_its_pod(world, **spec):
    """As a webhook would."""
    world.next_request(lambda request: request.creates_job, then=lambda: Mishap.CRASH_AFTER)
    world.run(6)
    (job,) = world.storage.all(JOBS)
    return world.storage.patch(JOBS, job, {"spec": spec})


def test_a_suspended_job_gets_its_pod_when_it_is_resumed_however_late(world):
    task = world.user.create("report", once_at(5, pendingTimeout="30s"))
    job = change_the_job_before_its_pod(world, suspend=True)
    world.run(100)
    assert (status_of(world, task)["waitingReason"], started_pods(world)) == ("JobSuspended", [])

    world.storage.patch(JOBS, job, {"spec": {"suspend": False}})
    world.oracle.check_end()

    assert verdicts(world, task) == ["Completed"]


def test_suspending_a_job_that_has_its_pod_disrupts_the_attempt(world):
    let_pods(world, run_seconds=50)
    task = world.user.create("report", once_at(5))
    world.run(20)

    world.storage.patch(JOBS, *world.storage.all(JOBS), {"spec": {"suspend": True}})
    world.oracle.check_end()

    assert verdicts(world, task) == ["Disrupted", "Completed"]


def test_a_job_that_was_given_several_pods_is_not_passed_off_as_complete(world):
    task = world.user.create("report", with_job())
    change_the_job_before_its_pod(world, completions=3)

    world.oracle.check_end()

    assert (verdicts(world, task), started_pods(world)) == (["NeverStarted"], [])


def test_a_cluster_that_drops_managed_by_gets_no_second_pod(world):
    world.api.drops_managed_by = True
    task = world.user.create("report", once_at(5))

    world.oracle.check_end()

    assert verdicts(world, task) == ["Completed"]
    assert (len(started_pods(world)), world.seen["direct pod"]) == (1, 0)


def test_the_job_that_a_deleted_task_orphans_does_not_block_its_namesake(world):
    let_pods(world, run_seconds=30)
    task = world.user.create("report", once_at(5))
    world.run(10)
    world.user.delete_task(task, "Orphan")
    world.run(5)

    namesake = world.user.create("report", once_at(20))
    world.oracle.check_end()

    assert verdicts(world, namesake) == ["Completed"]
    assert all("Complete" in conditions(job) for job in world.storage.all(JOBS))


def test_no_more_pods_wait_for_the_scheduler_than_the_window_holds():
    world = World(launcher=Launcher.DIRECT, limits=Limits(launch_window=2))
    unbound = []

    def count(kind, old, new):
        unbound.append(sum("nodeName" not in pod["spec"] for pod in world.storage.all(PODS)))

    world.storage.listeners.append(count)
    for number in range(8):
        world.user.create(f"task{number}", once_at(5))

    world.run(30)

    assert (max(unbound), len(started_pods(world))) == (2, 8)


def test_a_crowd_starts_with_little_more_than_one_status_write_for_each_task():
    limits = Limits(base_window=BASE_WINDOWS[Launcher.DIRECT])
    world, size, requests = World(launcher=Launcher.DIRECT, limits=limits), 150, []
    let_pods(world, run_seconds=100)
    tasks = [world.user.create(f"task{number}", once_at(10)) for number in range(size)]
    world.run(9)
    world.mishap = lambda request: requests.append(f"{request.method} {request.kind}")

    world.run(11)

    while requests[-1] != "POST pods":
        requests.pop()
    assert requests.count("POST pods") == size
    assert requests.count(f"PATCH {TASKS}") < 1.2 * size
    assert all("jobUID" in status_of(world, task)["active"][0]["attempts"][0] for task in tasks)


def test_a_job_controller_that_is_slow_to_see_the_end_of_a_pod_is_named():
    world = World()
    task = world.user.create("report", once_at(5))
    world.run(8)
    world.job_controller.busy_until = world.timeline.now + 60

    world.run(30)

    status = status_of(world, task)
    assert status["waitingReason"] == "JobController"
    assert "--launcher direct" in status["message"]
