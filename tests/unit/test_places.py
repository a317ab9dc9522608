"""Who holds a mutex when the holder's status cannot say."""

from dataclasses import replace

from ontick.core.launch.places import holdings, read_claims
from ontick.core.workload.fields import Place
from tests.unit.world import World

DB = Place(None, "db")


def holder():
    world = World(trigger={"onceAfter": "0s"}, mutex="db")
    world.start(place=world.job.place)
    return world


def held(world, status, *, lost=False, shard=None):
    jobs, pods = list(world.jobs.values()), list(world.pods.values())
    owner = world.task.metadata.uid if lost else None
    claims = read_claims(status)
    return holdings(claims, jobs, pods, lost_status_of=owner, shard=shard, now=world.now).places


def test_a_task_that_has_lost_its_status_holds_the_mutex_by_its_job():
    world = holder()
    assert held(world, {}, lost=True) == [DB]
    world.pods.clear()
    assert held(world, {}, lost=True) == [DB]


def test_a_task_that_cannot_be_read_holds_the_mutex_until_its_pod_has_ended():
    world = holder()
    readable = world.status.to_json()
    stalled = readable | {"conditions": [{"type": "Stalled", "reason": "InvalidSpec"}]}
    assert held(world, stalled) == [DB]

    world.pods[world.job.name] = replace(world.pods[world.job.name], live=False)
    assert (held(world, stalled), held(world, readable)) == ([], [DB])


def test_the_pods_of_another_shard_hold_nothing():
    world = holder()
    assert (held(world, {}), held(world, {}, shard="team=shop")) == ([DB], [])
