"""Creating a pod ahead of its slot."""

import pytest

from ontick.core.actions import LiftGate
from ontick.core.snapshot import Room
from tests.unit.world import World


def staged():
    world = World(created="2027-01-07T09:00:00Z", trigger={"cron": "0 * * * *"}, prepareAhead="2m")
    world.run_until("09:57:59")
    assert world.manifests == []
    world.run_until("09:58")
    world.set_pod(gated=True, accepted=False)
    return world


def test_a_staged_run_claims_nothing_until_its_slot_and_then_needs_no_window():
    world = staged()
    world.room = Room(window_full=True)
    world.run_until("09:59:59.999")
    assert (world.status.phase, world.status.active[0].state) == ("Scheduled", "Staged")
    assert (world.status.last_schedule_time, world.did(LiftGate)) == (None, [])
    world.run_until("10:00")
    assert (world.status.active[0].state, len(world.manifests)) == ("Running", 1)
    assert world.did(LiftGate)


def test_a_staged_run_waits_for_its_pool():
    world = staged()
    world.room = Room(limit_reached="full")
    world.run_until("10:30")
    assert (world.status.phase, world.did(LiftGate)) == ("Due", [])


def test_an_edit_stages_the_slot_again_with_the_new_spec():
    world = staged()
    world.edit(image="new")
    assert list(world.jobs) == [world.job.name]
    assert world.manifests[-1]["spec"]["template"]["spec"]["containers"][0]["image"] == "new"
    assert world.started == ["10:00", "10:00"]


@pytest.mark.parametrize("field", ["suspend", "cancel"])
def test_a_suspension_discards_the_staged_run(field):
    world = staged()
    world.edit(**{field: True})
    assert (world.jobs, list(world.status.runs())) == ({}, [])


def test_cancelling_a_staged_run_keeps_its_slot_from_running():
    world = staged()
    world.request("cancel 1")
    assert world.jobs == {}
    world.edit(suspend=True)
    world.edit(suspend=False)
    world.edit(trigger={"cron": "typo"})
    world.edit(trigger={"cron": "0 * * * *"})
    world.run_until("10:30")
    assert (world.status.counts.cancelled, len(world.manifests)) == (1, 1)
    assert world.status.next_run_time == world.time("11:00")


def test_a_cancelled_staged_run_ends_at_its_slot_in_a_suspension_too():
    world = staged()
    world.request("cancel 1")
    world.edit(suspend=True)
    world.run_until("10:00")
    assert (world.status.active, world.status.counts.cancelled) == ([], 1)


def test_a_staged_pod_that_is_evicted_loses_no_slot_and_is_not_staged_again():
    world = staged()
    world.finish(137, disruption="drain")
    world.run_until("09:59:59")
    assert world.jobs == {}
    world.run_until("10:00")
    assert not world.job.gated


def test_a_changed_variable_discards_the_staged_run():
    world = staged()
    world.request("backfill 2027-01-07T08:00Z 2027-01-07T08:00Z")
    world.finish()
    assert world.job.gated
    assert world.variables()["ONTICK_LAST_SUCCESSFUL_SLOT"] == "2027-01-07T08:00:00Z"
