"""What a slot does while other work is under way, or the fleet is full."""

from dataclasses import replace

from ontick.core.actions import DeleteJob, StopPod
from ontick.core.snapshot import Room
from ontick.core.workload.job import Job
from tests.unit.world import World

HOURLY = {"cron": "0 * * * *"}


def running_past_the_next_slot(**spec):
    world = World(trigger=HOURLY, **spec)
    world.run_until("10:00")
    world.start()
    world.run_until("11:10")
    return world


def test_under_forbid_the_slot_waits_and_the_status_says_for_what():
    world = running_past_the_next_slot()
    assert world.status.waiting_reason == "RunActive"
    world.finish()
    assert world.started == ["10:00", "11:00"]


def test_under_skip_the_slot_is_recorded_as_skipped():
    world = running_past_the_next_slot(concurrencyPolicy="Skip")
    world.run_until("12:10")
    world.finish()
    assert (world.started, world.status.counts.skipped) == (["10:00"], 2)
    assert (world.status.last_skipped.reason, world.status.last_skipped.count) == ("RunActive", 2)


def test_replace_stops_the_run_waits_for_its_pod_and_spares_the_new_one():
    world = running_past_the_next_slot(concurrencyPolicy="Replace")
    assert (world.status.active[0].state, world.started) == ("Stopping", ["10:00"])
    assert world.did(StopPod)
    world.finish(143)
    assert world.status.history[0].attempts[0].reason == "Replaced"
    assert [(run.id, run.state) for run in world.status.active] == [(2, "Running")]


def test_skip_applies_in_the_decision_that_drops_a_backlog():
    world = World(trigger=HOURLY, concurrencyPolicy="Skip", catchUp="All")
    world.restart_at("11:30")
    world.start()
    world.run_until("12:10")
    world.task.spec.catch_up = "Latest"
    counts = world.decide().status.counts
    assert (counts.missed, counts.skipped) == (1, 1)


def test_a_run_that_waits_to_retry_is_active():
    world = World(trigger=HOURLY, retry={"backoff": "Fixed", "delay": "90m"})
    world.run_until("10:00")
    world.finish(1)
    world.run_until("11:10")
    assert (world.status.phase, world.started) == ("Retrying", ["10:00"])


def test_allow_never_exceeds_max_concurrent_and_ends_in_no_burst():
    world = World(
        trigger={"every": "1h"}, concurrencyPolicy="Allow", maxConcurrent=3, pendingTimeout="7d"
    )
    world.run_for("8h")
    assert len(world.manifests) == 3
    for job in list(world.jobs):
        world.finish(job=job)
    assert len(world.manifests) == 4
    assert world.status.counts.missed == 4


def test_an_unfinished_job_of_an_earlier_task_counts_as_active():
    world = World(trigger=HOURLY)
    old = Job(name="old", uid="old", resource_version="1", created=world.now, owner_uid="earlier")
    world.jobs["old"] = old
    world.run_until("10:30")
    assert world.status.phase == "Due"
    assert world.status.waiting_reason == "RunActive"
    assert "Job old" in world.status.message
    world.finish(job="old")
    assert (world.started, world.did(DeleteJob)) == (["10:00"], [])


def test_an_owned_job_that_the_status_does_not_list_is_removed():
    world = World(trigger=HOURLY)
    stray = Job(
        name="stray", uid="s", resource_version="1", created=world.now, owner_uid="task-uid"
    )
    world.jobs["stray"] = stray
    world.settle()
    assert world.did(DeleteJob) == [DeleteJob(stray)]


def test_hold_keeps_slots_due_until_the_dead_letter_is_replayed():
    world = World(trigger=HOURLY, onFailure="Hold", catchUp="All", retry={"maxAttempts": 1})
    world.run_until("10:00")
    world.finish(1)
    world.run_until("11:30")
    assert world.status.phase == "Held"
    assert world.status.waiting_reason == "Held"
    world.request("replay 1")
    world.finish()
    assert world.started == ["10:00", "10:00", "11:00"]


def test_a_slot_without_room_stays_due_and_asks_for_it():
    world = World(trigger=HOURLY, pool="database", priority=7)
    world.room = Room(limit_reached="pool database is at its limit of 1")
    world.run_until("10:30")
    demand = world.decision.demand
    assert (demand.need.pool, demand.priority, demand.due) == ("database", 7, world.time("10:00"))
    assert world.status.waiting_reason == "LimitReached"
    assert "pool database" in world.status.message
    world.room = Room()
    world.settle()
    assert world.status.active[0].attempts[0].pool == "database"


def test_a_brief_wait_for_the_launch_window_costs_no_write_and_a_long_one_is_explained():
    world = World(trigger=HOURLY)
    before, world.room = world.status, Room(window_full=True)
    world.run_until("10:00:09")
    assert (world.status, bool(world.decision.demand)) == (before, True)
    world.run_until("10:00:10")
    assert world.status.waiting_reason == "LaunchWindow"


def test_a_job_leaves_the_window_once_touched_or_after_a_while():
    world = World(trigger=HOURLY)
    world.run_until("10:00:09")
    assert world.decision.in_window == 1
    world.run_until("10:00:10")
    assert world.decision.in_window == 0

    world = World(trigger={"onceAfter": "0s"})
    world.jobs[world.job.name] = replace(world.job, touched=True)
    world.settle()
    assert world.decision.in_window == 0
