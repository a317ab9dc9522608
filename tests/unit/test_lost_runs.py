"""Slots that were missed, and dead letters that were dropped, stay known until they are run."""

from ontick.api.limits import MAX_LOST_RANGES
from ontick.views.backfills import losses, may_have_lost_more
from tests.unit.world import World


def hourly(**spec):
    return World(trigger={"cron": "0 * * * *"}, retry={"maxAttempts": 1}, **spec)


def lost(world, since=None):
    found = losses(world.task, since and world.time(since), world.now)
    return [
        (each.reason, each.slots.first.hour, each.slots.last.hour, each.can_backfill)
        for each in found
    ]


def test_dropped_and_missed_slots_are_ranges_and_a_backfill_takes_its_slots_out():
    world = hourly(deadLetterLimit=1)
    for hour in (10, 11, 12):
        world.run_until(f"{hour}:00")
        world.finish(1)
    world.restart_at("16:30")
    world.finish(0)
    assert lost(world) == [("Dropped", 10, 11, True), ("Missed", 13, 15, True)]
    assert lost(world, since="13:30") == [("Missed", 14, 15, True)]

    world.request("backfill 2027-01-07T14:00 2027-01-07T14:00")
    world.finish(0)
    assert lost(world)[1:] == [("Missed", 13, 13, True), ("Missed", 15, 15, True)]
    world.request("backfill 2027-01-07T10:00 2027-01-07T15:00")
    assert lost(world) == []
    for _ in range(6):
        world.finish(0)
    assert world.status.lost_runs is None


def test_no_backfill_is_offered_for_a_request_or_for_slots_of_an_earlier_schedule():
    world = hourly(deadLetterLimit=0)
    world.request("run")
    world.finish(1)
    world.run_until("10:00")
    world.finish(1)
    world.edit(trigger={"cron": "30 * * * *"})
    assert lost(world) == [("RequestDropped", 9, 9, False), ("Dropped", 10, 10, False)]


def test_the_list_is_bounded_and_says_when_it_may_lack_some():
    world = hourly(deadLetterLimit=0)
    for _ in range(MAX_LOST_RANGES + 2):
        world.run_for("1s")
        world.request("run")
        world.finish(1)
    assert len(world.status.lost_runs) == MAX_LOST_RANGES
    assert may_have_lost_more(world.task, None)
    assert not may_have_lost_more(world.task, world.now)
