"""The windows that cannot be closed. The oracle allows these and no more; this pins each one."""

from ontick.controller.settings import Limits
from tests.simulation.cluster.objects import JOBS, PODS, TASKS, is_gated, uid
from tests.simulation.oracle.violation import Window
from tests.simulation.oracle.write import running_attempts
from tests.simulation.replicas.client import Mishap
from tests.simulation.scenes import claims_in, every, let_pods, once_at, started_pods, status_of
from tests.simulation.world import World


def creates_job(request):
    return request.creates_job


def idempotency_keys(world):
    containers = (work.pod["spec"]["containers"][0] for work in started_pods(world))
    variables = (variable for container in containers for variable in container["env"])
    return [each["value"] for each in variables if each["name"] == "ONTICK_IDEMPOTENCY_KEY"]


def test_a_thawed_leaders_job_is_refused_while_its_successors_exists():
    world = World()
    world.user.create("report", once_at(5))
    world.next_request(creates_job, then=lambda: Mishap.FREEZE_BEFORE)

    world.oracle.check_end()

    assert len(started_pods(world)) == 1
    assert world.seen["POST jobs: 409"] == 1
    assert not world.seen[Window.LATE_JOB]


def test_a_job_that_a_webhook_holds_past_its_leaders_term_is_refused_while_its_successors_exists():
    world = World()
    world.user.create("report", once_at(5))
    world.next_request(creates_job, then=lambda: Mishap.SILENT_WEBHOOK)
    world.run(6)
    world.fleet.freeze(world.fleet.leader, 60)

    world.oracle.check_end()

    assert len(started_pods(world)) == 1
    assert world.seen["POST jobs: 409"] == 1


def test_a_thawed_leaders_job_is_deleted_if_its_successors_has_come_and_gone():
    world = World()
    task = world.user.create("report", once_at(5, historyLimit=0))
    world.next_request(creates_job, then=lambda: Mishap.FREEZE_BEFORE)
    world.run(60)
    assert status_of(world, task)["phase"] == "Completed"

    let_pods(world, run_seconds=1000)
    world.fleet.leader.watches[JOBS].silence(15)  # Time enough for the second pod to start.
    world.oracle.check_end()

    assert world.seen[Window.LATE_JOB] == 1
    assert idempotency_keys(world) == ["default/report/2027-03-01T00:00:05Z"] * 2
    assert [work.exit_code for work in started_pods(world)] == [0, 143]
    assert status_of(world, task)["counts"]["succeeded"] == 1


def test_a_job_deleted_with_its_pods_before_its_uid_was_recorded_is_created_again():
    world = World()
    task = world.user.create("report", once_at(5))
    world.next_request(creates_job, then=lambda: Mishap.CRASH_AFTER)
    world.run(12)
    for standby in list(world.fleet.replicas):  # One that saw the Job would remember it.
        world.fleet.kill(standby, downtime=60)

    world.user.delete_job(*world.storage.all(JOBS))
    world.run(70)
    world.oracle.check_end()

    assert world.seen[Window.UNRECORDED_JOB] == 1
    assert idempotency_keys(world) == ["default/report/2027-03-01T00:00:05Z"] * 2
    assert status_of(world, task)["counts"]["succeeded"] == 1


def test_a_job_deleted_before_its_uid_was_recorded_is_not_created_again_while_a_pod_remains():
    world = World()
    let_pods(world, run_seconds=100)
    task = world.user.create("report", once_at(5))
    world.next_request(creates_job, then=lambda: Mishap.CRASH_AFTER)
    world.run(12)

    world.user.delete_job(*world.storage.all(JOBS), "Orphan")
    world.oracle.check_end()

    assert len(started_pods(world)) == 1
    assert status_of(world, task)["history"][0]["reason"] == "JobDeleted"


def test_a_thawed_leaders_claim_can_exceed_a_pool_until_that_attempt_ends():
    world = World(limits=Limits(pools={"db": 1}))
    let_pods(world, run_seconds=20)
    world.user.create("first", once_at(1, pool="db"))
    world.user.create("late", once_at(2, pool="db"))
    world.user.create("urgent", once_at(30, pool="db", priority=10))
    world.run(10)

    # Its successor too has `late` wait for the pool, so it leaves that task's version as it is.
    let_pods(world, run_seconds=100)
    world.next_request(claims_in("late"), then=lambda: Mishap.FREEZE_BEFORE)
    world.run(80)

    running = [running_attempts(task["status"]) for task in world.storage.all(TASKS)]
    assert [len(attempts) for attempts in running] == [0, 1, 1]
    assert world.seen[Window.LATE_CLAIM] == 1
    world.oracle.check_end()


def recreate_while_running(world):
    let_pods(world, run_seconds=100, stop_seconds=25)
    task = world.user.create("report", once_at(5))
    world.run(10)
    world.user.delete_task(task)
    world.user.create("report", once_at(15))
    world.oracle.check_end()
    return started_pods(world)


def test_a_task_waits_for_the_pod_of_an_earlier_task_of_its_name():
    earlier, later = recreate_while_running(World())

    assert later.started > earlier.exits["task"][1]


def test_a_task_does_not_wait_for_a_namesakes_pod_that_no_watch_has_shown():
    world = World()
    for kind in (JOBS, PODS):
        world.fleet.leader.watches[kind].silence(60)

    earlier, later = recreate_while_running(world)

    assert later.started < earlier.exits["task"][1]
    assert world.seen[Window.UNSEEN_NAMESAKE] == 1


def test_a_staged_pod_stays_gated_if_its_task_is_deleted_and_its_job_orphaned():
    world = World()
    task = world.user.create("report", every(60, until=60, prepareAhead="60s"))
    world.run(10)
    (pod,) = world.storage.all(PODS)

    world.user.delete_task(task, "Orphan")
    world.oracle.check_end()

    assert [uid(each) for each in world.storage.all(PODS) if is_gated(each)] == [uid(pod)]
