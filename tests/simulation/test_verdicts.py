"""Verdicts that depend on the order in which the operator hears things."""

import pytest

from tests.simulation.cluster.objects import JOBS, PODS
from tests.simulation.scenes import let_pods, once_at, started_pods, status_of
from tests.simulation.world import World

POD = {"template": {"spec": {"containers": [{"name": "task", "image": "work"}]}}}


def verdicts(world, task):
    status = status_of(world, task)
    (run,) = status["history"] + status["deadLetters"]
    return [attempt["reason"] for attempt in run["attempts"]]


@pytest.mark.parametrize("propagation", ["Background", "Foreground"])
@pytest.mark.parametrize("late_watch", [None, JOBS, PODS])
@pytest.mark.parametrize(("code", "expected"), [(0, ["Completed"]), (1, ["Error", "Error"])])
def test_a_janitor_changes_no_verdict(propagation, late_watch, code, expected):
    world = World()
    let_pods(world, exit_code=code)
    world.user.janitor = propagation
    task = world.user.create("report", once_at(5, retry={"maxAttempts": 2, "delay": "30s"}))
    world.run(8)
    if late_watch:
        world.fleet.leader.watches[late_watch].silence(5)

    world.oracle.check_end()

    assert verdicts(world, task) == expected


def test_a_job_of_several_pods_succeeds_while_a_node_stays_silent():
    world = World()
    let_pods(world, run_seconds=100)
    job = POD | {"parallelism": 3, "completions": 3, "backoffLimit": 6}
    spec = once_at(5, image=None, jobTemplate={"spec": job}, retry={"maxAttempts": 1})
    task = world.user.create("report", spec)
    world.run(20)

    world.nodes.silence(started_pods(world)[0].node, 1100)
    world.run(1000)

    assert verdicts(world, task) == ["Completed"]
    assert len(started_pods(world)) > 3
    world.oracle.check_end()
