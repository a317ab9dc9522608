"""Features that meet in one task: a followed CronJob, suspensions, skips, backfills, deletion."""

import pytest

from ontick.api.spec import TaskSpec
from ontick.core.actions import LiftGate
from ontick.core.decide import decide
from ontick.core.reports import Notice
from ontick.core.snapshot import MutexTurn, Room, Snapshot
from tests.unit.following_world import FollowingWorld
from tests.unit.world import World

TEN_MINUTES = {"cron": "*/10 * * * *"}
FRIDAY = "2027-01-08"


def stall(world):
    stalled = world.status.condition("Stalled")
    return stalled.reason if stalled else None


@pytest.mark.parametrize("ended_by", ["spec", "request", "time"])
def test_a_slot_runs_if_a_suspension_ends_while_the_task_takes_over(ended_by):
    world = FollowingWorld(suspend=False)
    if ended_by == "spec":
        world.edit(suspend=True)
    else:
        world.request("suspend 2027-01-07T10:00:00Z" if ended_by == "time" else "suspend 1h")
    world.run_until("09:59:58")
    world.edit_cron_job(suspend=True)
    if ended_by == "spec":
        world.edit(suspend=False)
    elif ended_by == "request":
        world.request("resume")
    world.run_until("10:01")
    assert (world.started, world.status.counts.skipped) == (["10:00"], 0)


def test_a_suspension_that_ends_during_a_stall_takes_no_later_slot():
    world = World(trigger=TEN_MINUTES)
    world.request("suspend 2027-01-07T10:05:00Z")
    world.edit(trigger={"cron": "*/10 * * *"})
    world.run_until("10:12")
    world.edit(trigger=TEN_MINUTES)
    assert (world.started, world.status.counts.skipped) == (["10:10"], 1)
    assert "suspensionEndedAt" not in world.status.to_json()


def test_skip_is_refused_while_the_cron_job_runs_the_slots():
    world = FollowingWorld(suspend=False)
    assert (world.request("skip").reason, world.status.skip) == ("NoSlots", None)


@pytest.mark.parametrize("ran", [True, False])
def test_a_skip_is_for_one_slot_even_if_the_cron_job_ran_that(ran):
    world = FollowingWorld()
    world.run_until("09:59:40")
    world.request("skip")
    world.edit_cron_job(suspend=False)
    if ran:
        world.cron_job_runs("10:00")
    world.edit_cron_job(suspend=True)
    world.run_until("10:10")
    assert (world.started, world.status.counts.skipped) == (["10:10"], int(not ran))


def test_a_backfill_of_a_fixed_rate_keeps_its_slots_through_a_hand_over():
    world = FollowingWorld(schedule="@every 10m", last="09:27")
    world.run_for("10s")
    world.finish()
    assert world.request("backfill 2027-01-07T09:30:00Z 2027-01-07T09:58:00Z").state == "Accepted"
    world.edit_cron_job(suspend=False)
    world.finish()
    world.finish()
    assert world.started == ["09:57", "09:37", "09:47", "09:57"]


def test_a_fixed_rate_reads_except_in_the_cron_jobs_zone():
    world = FollowingWorld(schedule="@every 1h", last="09:07", trigger={"except": ["* 19 * * *"]})
    world.edit_cron_job(timeZone="Asia/Tokyo")
    world.run_for("10s")
    assert world.status.next_run_time == world.time("11:07")


@pytest.mark.parametrize(
    "change",
    [{"schedule": "0," * 1100 + "0 * * * *"}, {"schedule": "@every 1h", "timeZone": "Mars/Base"}],
    ids=["long", "zone"],
)
def test_a_schedule_that_no_trigger_can_hold_stalls_the_follower(change):
    world = FollowingWorld()
    world.edit_cron_job(**change)
    assert stall(world) == "InvalidTrigger"


def test_a_deleted_task_gives_up_a_staged_run_whose_slot_it_never_got():
    world = FollowingWorld(prepareAhead="20s", mutex="shop-db")
    world.run_until("09:59:45")
    world.set_pod(gated=True, accepted=False)
    world.updates_fail = True
    world.run_until("10:00")
    assert world.status.cron_job.claimed_run == 1
    world.task.metadata.deletion_timestamp = world.now
    world.settle()
    assert (world.status.active[0].state, world.did(LiftGate)) == ("Stopping", [])


@pytest.mark.parametrize("calendar", [{}, {"onExcept": "PreviousWeekday"}], ids=["out", "moved"])
def test_a_resumed_cron_job_finds_no_slot_to_run_that_the_calendar_took_away(calendar):
    world = FollowingWorld(
        schedule="0 10 8 * *", last=None, trigger={"except": [FRIDAY]} | calendar
    )
    world.run_until("10:00")
    if calendar:
        world.finish()
    world.run_until(f"{FRIDAY}T10:01:00Z")
    assert world.cron_job.last_schedule_time == world.time(f"{FRIDAY}T10:00:00Z")
    assert [notice.reason for notice in world.did(Notice)].count("TookOver") == 1
    world.run_until("2027-02-08T10:00:00Z")
    assert len(world.started) == 1 + len(calendar)


def test_a_slot_that_is_left_out_does_not_close_an_earlier_one_that_waits():
    world = FollowingWorld(trigger={"except": ["10 10 * * *"]}, mutex="shop-db")
    world.room = Room(mutex=MutexTurn(holder="backup"))
    world.run_until("10:15")
    assert world.cron_job.last_schedule_time == world.time("09:50")
    world.room = Room()
    world.settle()
    assert (world.started, world.cron_job.last_schedule_time) == (["10:00"], world.time("10:10"))


def test_an_unreadable_spec_leaves_the_schedule_on_show_and_counts_no_request():
    world = World(trigger=TEN_MINUTES)
    world.request("skip")
    world.task.metadata.annotations.clear()
    world.task.spec = TaskSpec(image="unreadable")
    snapshot = Snapshot(task=world.task, leader=world.leader, spec_fault="spec.colour: unknown")
    status = decide(snapshot, now=world.now).status
    assert (status.schedule, status.waiting_requests) == ("*/10 * * * *", None)
