"""Small worlds for directed tests. The oracle watches over these too."""

from tests.simulation.cluster.nodes import Behaviour
from tests.simulation.cluster.objects import TASKS
from tests.simulation.timeline import START, instant


def once_at(seconds, **fields):
    """A spec with one slot, so many seconds after the world began."""
    return {"trigger": {"at": instant(START + seconds)}, "image": "work"} | fields


def every(seconds, *, until, **fields):
    trigger = {"every": f"{seconds}s", "notAfter": instant(START + until)}
    return {"trigger": trigger, "image": "work"} | fields


def let_pods(world, **behaviour):
    world.nodes.behaviour = lambda: Behaviour(**behaviour)


def status_of(world, task):
    return world.storage.current(TASKS, task)["status"]


def seconds_until(world, condition, step=0.1):
    began = world.timeline.now
    while not condition():
        assert world.timeline.now < began + 20
        world.run(step)
    return world.timeline.now - began


def started_pods(world):
    return [work for work in world.nodes.workloads.values() if work.started]


def claims_in(task_name):
    """Matches a write that starts a run of this task."""

    def matches(request):
        if not (request.writes_status and request.name == task_name):
            return False
        return any(run["state"] == "Running" for run in request.body[-1]["value"]["active"])

    return matches
