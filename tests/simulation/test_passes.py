"""How many passes a run takes, and which news may wait for one."""

import pytest

from ontick.api.names import Launcher
from ontick.controller.settings import Limits
from tests.simulation.cluster.objects import JOBS
from tests.simulation.scenes import let_pods, once_at, seconds_until, status_of
from tests.simulation.world import World

pytestmark = pytest.mark.parametrize("launcher", Launcher)


def attempt_of(world, task):
    return status_of(world, task)["active"][0]["attempts"][0]


def test_a_crowd_starts_with_one_pass_for_each_task(launcher):
    world = World(launcher=launcher, limits=Limits(launch_window=4))
    let_pods(world, run_seconds=100)
    for number in range(12):
        world.user.create(f"task-{number}", once_at(10))
    world.run(9)
    before = world.seen["pass"]

    seconds_until(world, lambda: len(world.storage.all(JOBS)) == 12, step=0.01)

    assert world.seen["pass"] - before <= 14  # The last few are no longer in a crowd.


def test_the_job_of_a_lone_task_is_recorded_within_half_a_second(launcher):
    world = World(launcher=launcher)
    world.latency = lambda: 0.01
    let_pods(world, run_seconds=100)
    task = world.user.create("report", once_at(10))
    seconds_until(world, lambda: world.storage.all(JOBS), step=0.01)
    world.run(0.5)
    assert "jobUID" in attempt_of(world, task)


def endless_crowd(launcher, run_seconds):
    """Its first task, which has just got its Job, while the launch window stays full."""
    world = World(launcher=launcher, limits=Limits(launch_window=1))
    let_pods(world, run_seconds=run_seconds)
    first = world.user.create("first", once_at(10, priority=1))
    for number in range(100):
        world.user.create(f"task-{number}", once_at(10))
    seconds_until(world, lambda: world.storage.all(JOBS), step=0.01)
    return world, first


def test_in_a_crowd_a_job_is_recorded_after_five_seconds(launcher):
    world, first = endless_crowd(launcher, run_seconds=100)
    world.run(4)
    assert "jobUID" not in attempt_of(world, first)
    world.run(2)
    assert "jobUID" in attempt_of(world, first)


def test_in_a_crowd_an_outcome_does_not_wait_so_long(launcher):
    world, first = endless_crowd(launcher, run_seconds=0.5)
    world.run(4.5)
    assert status_of(world, first)["phase"] == "Completed"
