"""Which slots run, across downtime, edits and suspensions."""

import pytest

from ontick.core.reports import SlotsSkipped
from tests.unit.world import World

HOURLY = {"cron": "0 * * * *"}
MINUTELY = {"cron": "* * * * *"}


def test_a_slot_runs_on_its_instant_and_not_a_millisecond_before():
    world = World(trigger=HOURLY)
    world.restart_at("09:59:59.999")
    assert (world.started, world.next_wake) == ([], world.time("10:00"))
    world.run_until("10:00")
    assert world.started == ["10:00"]


def test_no_slot_from_the_second_of_creation_or_before_runs():
    assert World(created="2027-01-07T10:00:00Z", trigger=HOURLY).started == []


def test_jitter_delays_the_start_but_not_the_slot():
    world = World(trigger=HOURLY | {"jitter": "5m"})
    due = world.status.next_run_time
    assert world.time("10:00") < due < world.time("10:05")
    world.run_until("10:05")
    assert world.status.active[0].start_time == due
    assert world.started == ["10:00"]


def test_a_restart_inside_a_repeated_hour_does_not_repeat_its_slot():
    trigger = {"cron": "0 2 * * *", "timeZone": "Europe/Berlin"}
    world = World(created="2027-10-30T12:00:00Z", trigger=trigger)
    world.run_until("2027-10-31T00:05Z")
    world.finish()
    world.restart_at("00:30")
    world.run_until("23:00")
    assert len(world.manifests) == 1
    assert world.variables()["ONTICK_SCHEDULED_TIME"] == "2027-10-31T02:00:00+02:00"


def test_a_fixed_rate_keeps_its_beat_across_a_restart_and_a_restore():
    world = World(created="2027-01-06T23:00:00Z", trigger={"every": "6h"})
    world.run_until("2027-01-07T00:00Z")
    world.finish()
    world.restart_at("00:45")
    restored = World(created="2027-01-07T00:45:00Z", trigger={"every": "6h"})
    assert world.status.next_run_time == restored.status.next_run_time == world.time("06:00")


@pytest.mark.parametrize(
    ("back", "missed"), [("2027-01-08T10:00:10Z", 1440), ("2028-01-07T10:00:10Z", 365 * 1440)]
)
def test_after_downtime_the_newest_slot_runs_and_the_rest_are_missed(back, missed):
    world = World(trigger=MINUTELY)
    world.restart_at(back)
    assert world.started == ["10:00"]
    assert world.status.counts.missed == world.status.last_skipped.count == missed
    assert world.status.last_skipped.reason == "Superseded"


@pytest.mark.parametrize("policy", ["Forbid", "Skip", "Replace"])
def test_catch_up_all_runs_each_slot_in_order(policy):
    world = World(trigger=HOURLY, catchUp="All", concurrencyPolicy=policy)
    world.restart_at("12:30")
    for _ in range(3):
        world.finish()
    assert world.started == ["10:00", "11:00", "12:00"]
    assert world.status.counts.succeeded == 3


def test_a_slot_past_max_lateness_is_missed_and_says_by_how_much():
    world = World(trigger=HOURLY, maxLateness="5m")
    world.restart_at("10:07")
    assert world.started == []
    assert "Missed the slot of 2027-01-07T10:00:00Z by 7m" in world.status.last_skipped.message
    assert [passed.lateness.seconds for passed in world.did(SlotsSkipped)] == [420]
    world.restart_at("11:05")
    assert world.started == ["11:00"]


def test_a_waiting_slot_is_missed_the_moment_that_max_lateness_passes():
    world = World(trigger=HOURLY, maxLateness="5m")
    world.run_until("10:00")
    world.start()
    world.run_until("11:05")
    assert world.status.counts.missed == 0
    world.run_until("11:05:00.001")
    assert world.status.last_skipped.reason == "TooLate"


@pytest.mark.parametrize("operator_up", [True, False])
def test_editing_the_schedule_never_fires_a_past_slot(operator_up):
    world = World(created="2026-12-31T00:00:00Z", trigger={"cron": "30 11 * * 5"})
    world.run_until("2027-01-01T11:30Z")
    world.finish()
    world.run_until("2027-01-07T15:00Z")  # a Thursday
    world.operator_up = operator_up
    world.edit(trigger={"cron": "0 11 * * *"})
    world.restart_at("16:00")
    assert world.started == ["11:30"]
    assert world.status.next_run_time == world.time("2027-01-08T11:00Z")


def test_an_edit_accounts_for_a_slot_that_was_waiting():
    world = World(trigger=HOURLY)
    world.run_until("10:00")
    world.start()
    world.run_until("11:30")
    world.edit(trigger={"cron": "15 * * * *"})
    world.finish()
    assert world.started == ["10:00"]
    assert (world.status.counts.missed, world.status.last_skipped.reason) == (1, "ScheduleChanged")


@pytest.mark.parametrize(
    "edit",
    [{"image": "new"}, {"trigger": {"cron": "@hourly"}}, {"trigger": HOURLY | {"jitter": "1s"}}],
)
def test_other_edits_leave_a_due_slot_due(edit):
    world = World(trigger=HOURLY)
    world.operator_up = False
    world.edit(**edit)
    world.restart_at("10:30")
    assert world.started == ["10:00"]


def test_a_slot_that_came_due_during_a_typo_runs_when_the_typo_is_reverted():
    world = World(trigger=HOURLY)
    world.edit(trigger={"cron": "0 25 * * *"})
    assert world.status.phase == "Stalled"
    world.run_until("10:30")
    world.edit(trigger=HOURLY)
    assert (world.started, world.status.counts.missed) == (["10:00"], 0)
    assert world.status.condition("Stalled") is None


EDITS_OF_A_BACKLOG = {
    "a holiday next December": (HOURLY | {"except": ["2027-12-25"]}, "11 12 13 14 15", None),
    "an exception in it": (HOURLY | {"except": ["* 12 * * *"]}, "11 13 14 15", "12:00"),
    "fewer slots": ({"cron": "0 */2 * * *"}, "12 14", "13:00"),
    "more slots": ({"cron": "0,20 * * * *"}, "11 12 13 14 15", None),
    "another kind of trigger": ({"every": "90m"}, "12 15", "14:00"),
}


@pytest.mark.parametrize(
    ("trigger", "hours", "last_missed"), EDITS_OF_A_BACKLOG.values(), ids=EDITS_OF_A_BACKLOG
)
def test_owed_slots_that_both_triggers_name_still_run(trigger, hours, last_missed):
    world = World(trigger=HOURLY, catchUp="All")
    world.run_until("10:00")
    world.start()
    world.run_until("14:30")
    world.edit(trigger=trigger)
    world.run_until("15:00")
    while world.status.active:
        world.finish()
    assert world.started == [f"{hour}:00" for hour in ["10", *hours.split()]]
    assert world.status.counts.missed == 4 - len(set(hours.split()) - {"15"})
    missed = world.status.last_skipped
    assert (missed and f"{missed.scheduled_time:%H:%M}") == last_missed


def test_a_slot_that_waits_out_its_jitter_outlives_two_edits():
    trigger = {"cron": "0 10 * * *", "jitter": "1h"}
    world = World(trigger=trigger)
    world.run_until("10:00:01")
    world.edit(trigger=trigger | {"cron": "0 10 * * *\n0 20 * * *"})
    world.edit(trigger=trigger | {"except": ["2027-12-25"]})
    assert world.started == []
    world.run_until("11:00")
    assert (world.started, world.status.counts.missed) == (["10:00"], 0)


@pytest.mark.parametrize(
    ("edit", "kept"), [({"except": ["2027-12-25"]}, 43_200), ({"every": "1s"}, 100)]
)
def test_an_edit_keeps_a_huge_backlog_or_counts_what_it_cannot_keep(edit, kept):
    world = World(
        created="2027-01-07T10:00:00Z", trigger={"every": "2s"}, catchUp="All", suspend=True
    )
    world.run_for("1d")
    world.edit(trigger={"every": "2s"} | edit)
    assert 0 <= kept - (43_200 - world.status.counts.skipped) <= 1


@pytest.mark.parametrize(
    ("catch_up", "started", "skipped"), [("Latest", [], 1), ("All", ["10:45"], 0)]
)
def test_only_catch_up_all_makes_up_a_suspension(catch_up, started, skipped):
    world = World(trigger={"cron": "45 * * * *"}, catchUp=catch_up)
    world.run_until("10:43")
    world.edit(suspend=True)
    assert (world.status.phase, world.next_wake) == ("Suspended", None)
    world.run_until("10:50")
    world.edit(suspend=False)
    assert (world.started, world.status.counts.skipped) == (started, skipped)
    assert world.status.next_run_time == world.time("11:45")


def test_a_started_run_carries_on_through_a_suspension():
    world = World(trigger=HOURLY)
    world.run_until("10:00")
    world.edit(suspend=True)
    world.finish(1)
    world.run_for("10s")
    assert world.variables()["ONTICK_ATTEMPT"] == "2"


@pytest.mark.parametrize(
    "trigger", [None, {"cron": "0 0 31 2 *"}, HOURLY | {"except": ["* * * * *"]}]
)
def test_a_task_without_slots_is_idle_sleeps_and_runs_on_request(trigger):
    world = World(trigger=trigger)
    assert (world.status.phase, world.next_wake) == ("Idle", None)
    world.request("run")
    world.finish()
    assert (world.status.phase, world.status.last_result) == ("Idle", "Succeeded")


def test_a_time_that_had_passed_at_creation_is_missed_and_a_new_one_re_arms():
    world = World(trigger={"at": "2027-01-07T09:00:00Z"})
    assert (world.status.phase, world.status.counts.missed, world.started) == ("Missed", 1, [])
    for hour in ("11", "12"):
        world.edit(trigger={"at": f"2027-01-07T{hour}:00:00Z"})
        assert world.status.phase == "Scheduled"
        world.run_until(f"{hour}:00")
        world.finish()
        assert (world.status.phase, world.next_wake) == ("Completed", None)
    assert world.started == ["11:00", "12:00"]


def test_a_schedule_that_has_run_out_is_completed():
    world = World(trigger=HOURLY | {"notAfter": "2027-01-07T10:30:00Z"})
    world.run_until("10:00")
    world.finish()
    assert (world.status.phase, world.status.next_run_time) == ("Completed", None)


def test_a_fixed_pause_follows_any_result_and_ignores_requested_runs():
    world = World(trigger={"afterEachRun": "15m", "initialDelay": "30s"}, retry={"maxAttempts": 1})
    world.run_until("10:00")
    world.start()
    world.run_until("10:40")
    assert world.status.next_run_time is None
    world.finish(1)
    world.run_until("10:50")
    world.request("run")
    world.finish()
    assert world.status.next_run_time == world.time("10:55")
    world.restart_at("13:00")
    assert (world.started[-1], world.status.counts.missed) == ("10:55", 0)


def test_a_fixed_pause_that_ends_in_excluded_time_lasts_until_that_is_over():
    trigger = {"afterEachRun": "24h", "except": ["* 0-5 * * *"]}
    world = World(created="2027-01-07T23:59:00Z", trigger=trigger)
    world.run_for("5m")
    world.finish()
    assert world.status.next_run_time == world.time("2027-01-09T06:00Z")


def test_a_last_schedule_time_far_ahead_stalls_until_the_schedule_is_edited():
    world = World(trigger=HOURLY)
    world.status.last_schedule_time = world.time("2030-01-01T00:00Z")
    world.settle()
    assert world.status.condition("Stalled").reason == "ScheduleInFuture"
    world.edit(trigger={"cron": "5 * * * *"})
    world.run_until("10:05")
    assert world.started == ["10:05"]


def test_a_task_being_deleted_launches_nothing():
    world = World(trigger=HOURLY)
    world.task.metadata.deletion_timestamp = world.now
    world.run_until("10:30")
    assert world.started == []
