"""Whatever a decision leaves undone, it asks for a wake-up to do."""

from tests.simulation.cluster.objects import JOBS, PODS
from tests.simulation.scenes import every, let_pods, once_at, status_of
from tests.simulation.timeline import START, instant
from tests.simulation.world import World


def test_a_request_that_waited_is_answered_once_there_is_room():
    world = World()
    task = world.user.create("report", every(20, until=0, pool="unknown"))
    world.run(1)
    for _ in range(9):
        world.user.ask(task, f"backfill {instant(START - 60)} {instant(START)}")
    world.run(1)
    assert len(status_of(world, task)["requests"]) == 8

    world.user.ask(task, "cancel backfill")
    world.run(1)

    assert len(status_of(world, task)["requests"]) == 10


def test_a_job_that_came_and_went_between_two_lists_is_noticed_at_the_second():
    world = World()
    let_pods(world, run_seconds=100)
    task = world.user.create("report", once_at(5))
    for kind in (JOBS, PODS):
        world.fleet.leader.watches[kind].silence(50, relist=True)
    world.run(40)

    world.user.delete_job(*world.storage.all(JOBS))
    world.run(16)

    assert status_of(world, task)["phase"] == "Cancelled"
