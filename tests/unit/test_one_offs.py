"""Delayed runs, and tasks that delete themselves."""

import pytest
from pydantic import ValidationError

from tests.unit.world import World

AT_TEN = {"at": "2027-01-07T10:00:00Z"}


def test_a_task_is_deleted_its_ttl_after_it_has_finished():
    world = World(trigger=AT_TEN, ttlAfterFinished="1h")
    world.run_until("10:05")
    world.finish()
    world.run_until("12:00")
    assert (world.deleted_at, world.jobs) == (world.time("11:05"), {})


def test_a_dead_letter_keeps_the_task_until_it_is_dismissed():
    world = World(trigger=AT_TEN, ttlAfterFinished="1m", retry={"maxAttempts": 1})
    world.run_until("10:05")
    world.finish(1)
    world.run_until("12:00")
    assert world.deleted_at is None
    world.request("dismiss 1")
    world.run_until("13:00")
    assert world.deleted_at == world.time("12:01")


@pytest.mark.parametrize(
    "spec",
    [
        {"trigger": {"at": "2027-01-06T10:00:00Z"}},  # Missed.
        {"trigger": AT_TEN, "suspend": True},
        {"trigger": AT_TEN, "pool": "unknown"},
        {"trigger": {"at": "2127-01-07T10:00:00Z"}},
    ],
)
def test_a_task_that_has_something_left_to_do_or_to_tell_stays(spec):
    world = World(ttlAfterFinished="1m", **spec)
    world.run_for("2d")
    assert (world.deleted_at, world.started) == (None, [])


def test_a_time_just_before_the_creation_runs_and_outlives_its_ttl_until_it_is_too_old():
    world = World(created="2027-01-07T10:00:04Z", trigger=AT_TEN, ttlAfterFinished="0s")
    assert world.started == ["10:00"]
    world.finish()
    world.run_until("10:01")
    assert world.deleted_at == world.time("10:00:15")
    assert World(created="2027-01-07T10:00:11Z", trigger=AT_TEN).status.phase == "Missed"


def test_a_ttl_is_refused_with_once_after():
    with pytest.raises(ValidationError, match="GitOps"):
        World(trigger={"onceAfter": "1m"}, ttlAfterFinished="1h")


def test_delayed_runs_start_at_their_time_under_the_concurrency_policy_and_across_a_restart():
    world = World(ttlAfterFinished="1h")
    for time in ("11:30", "11:00", "11:15"):
        assert world.request(f"run-at 2027-01-07T{time}:00Z").state == "Accepted"
    world.request("cancel 3")
    world.restart_at("10:59")
    assert world.started == []
    world.run_until("11:01")
    world.start()
    world.run_until("11:45")
    assert world.started == ["11:00"]
    world.finish()
    assert (world.started, world.deleted_at) == (["11:00", "11:30"], None)


def test_a_delayed_run_holds_up_no_slot():
    world = World(trigger={"cron": "0 * * * *"}, concurrencyPolicy="Skip")
    world.request("run-at 5h")
    world.run_until("10:01")
    assert world.started == ["10:00"]


def test_a_past_time_and_too_many_delayed_runs_are_refused():
    world = World()
    assert world.request("run-at 2027-01-07T09:00:00Z").reason == "InvalidTime"
    for _ in range(100):
        assert world.request("run-at 1h", "one").state == "Accepted"
        world.task.metadata.annotations.clear()
        world.settle()
    assert world.request("run-at 1h").reason == "TooManyRuns"
