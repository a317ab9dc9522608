"""What a SchedulePolicy does to a task. Each world begins at 09:59:30 on Thursday, 2027-01-07."""

from datetime import timedelta

import pytest

from ontick.api.policy import PolicySpec
from ontick.api.spec import Trigger
from ontick.core.inheritance import as_in_force
from ontick.core.policy.rules import Policy
from ontick.core.schedule import source_of
from ontick.views.facts import declared, progress
from ontick.views.timeline import Entry, coming_starts, next_start
from tests.unit.world import World

HOURLY = {"cron": "0 * * * *"}


def freeze(start, until):
    start, until = (f"2027-01-07T{time}:00Z" for time in (start, until))
    return {"freezes": [{"from": start, "until": until, "reason": "Audit"}]}


def governed(policy, **spec):
    world = World(**{"trigger": HOURLY, "pendingTimeout": "9d"} | spec)
    world.set_policies(rules=policy)
    return world


def skipped(world):
    last = world.status.last_skipped
    return last.reason, f"{last.scheduled_time:%H:%M}", last.count


def inherited(world):
    return {each.field: (each.value, each.effect) for each in world.status.inherited or ()}


def test_a_freeze_holds_its_slots_and_counts_them_with_two_writes():
    world = governed(freeze("10:30", "13:00"))
    world.run_until("10:45")
    world.finish()  # A run that has started goes on.
    frozen = world.status
    assert (frozen.phase, frozen.waiting_reason, frozen.problems) == ("Suspended", "Frozen", None)
    assert "Audit" in frozen.message
    assert world.next_wake == world.time("13:00")

    world.run_until("13:00")
    assert (world.started, skipped(world)) == (["10:00", "13:00"], ("Frozen", "12:00", 2))
    assert (world.status.counts.missed, world.status.freezes) == (0, None)


def test_no_request_ends_a_freeze_and_a_run_request_names_it():
    world = governed(freeze("09:00", "13:00"))
    refused = world.request("resume")
    assert (refused.state, "no request can end a freeze" in refused.message) == ("Refused", True)
    assert "SchedulePolicy/rules" in world.request("run").message
    assert len(world.started) == 1


def test_a_freeze_that_is_lifted_early_still_counts_its_slots():
    world = governed(freeze("09:00", "18:00"))
    world.run_until("11:30")
    world.set_policies()
    assert (world.started, skipped(world)) == ([], ("Frozen", "11:00", 2))


def test_a_freeze_that_passed_while_no_operator_ran_hides_no_missed_slot():
    world = governed(freeze("12:30", "14:30"))
    world.restart_at("14:45")
    counts = world.status.counts
    assert (world.started, counts.missed, counts.skipped) == ([], 2, 3)


def test_with_catch_up_all_frozen_slots_run_afterwards_and_are_not_late():
    world = governed(
        freeze("09:00", "12:30"), catchUp="All", maxLateness="5m", concurrencyPolicy="Allow"
    )
    world.run_until("12:30")
    assert (world.started, world.status.problems) == (["10:00", "11:00", "12:00"], None)


@pytest.mark.parametrize(
    ("policy", "start"),
    [
        (freeze("09:00", "15:00"), "2027-01-07T15:00:00Z"),
        ({"except": ["2027-01-07", "2027-01-08", "2027-03-01"]}, "2027-01-08T23:00:00Z"),
    ],
)
def test_a_one_off_task_is_delayed_and_never_dropped(policy, start):
    trigger = {"at": "2027-01-07T11:00:00Z", "timeZone": "Europe/Berlin"}
    world = governed(policy, trigger=trigger, maxLateness="1m")
    foreseen = coming_starts([Entry.of(world.task)], world.now, world.now + timedelta(days=9))
    assert list(foreseen) == [next_start(world.task, world.now)] == [world.time(start)]

    world.run_until(start)
    assert [run.start_time for run in world.status.active] == [world.time(start)]
    assert (world.started, world.status.problems) == (["12:00"], None)
    world.finish()
    finished = world.status
    world.set_policies(rules={"freezes": [{"from": start, "until": "2028-01-01T00:00:00Z"}]})
    assert (world.status, finished.phase) == (finished, "Completed")


def test_time_in_a_freeze_does_not_count_against_success_within():
    world = governed(freeze("10:30", "20:30"), expect={"successWithin": "2h"})
    world.run_until("10:00")
    world.finish()
    world.run_until("21:55")
    assert world.status.problems is None
    world.run_until("22:05")
    assert "NoRecentSuccess" in [each.type for each in world.status.problems]


def test_days_off_add_to_the_tasks_own_and_move_its_slots():
    own = [f"2030-01-{day:02}" for day in range(1, 29)] * 13 + ["2027-01-07"]
    trigger = {"cron": "0 12 7 * *", "except": own, "onExcept": "NextWeekday"}
    world = governed({"except": ["2027-01-08"]}, trigger=trigger)
    assert world.status.next_run_time == world.time("2027-01-11T12:00:00Z")
    seen = [Entry.of(as_in_force(world.task))]
    assert [*coming_starts(seen, world.now, world.now + timedelta(days=9))] == [
        world.status.next_run_time
    ]
    world.set_policies()
    assert world.status.next_run_time == world.time("2027-01-08T12:00:00Z")


def test_the_first_default_and_the_tightest_limit_win():
    world = World(trigger=HOURLY, priority=100, attemptTimeout="1h")
    world.set_policies(
        a={"defaults": {"retry": {"maxAttempts": 9}}, "limits": {"maxPriority": 5}},
        b={
            "defaults": {"retry": {"maxAttempts": 2}, "attemptTimeout": "6h", "historyLimit": 1},
            "limits": {"maxPriority": 0, "maxAttempts": 4, "maxConcurrent": 50},
        },
    )
    assert inherited(world) == {
        "historyLimit": ("1", None),
        "priority": ("0", "Capped"),
        "retry.maxAttempts": ("4", "Capped"),
    }
    facts = dict(declared(as_in_force(world.task)))
    assert "4 attempts" in facts["Policy"]
    assert facts["Capped"].startswith("by SchedulePolicy/b: priority 0 (in place of 100)")


def test_a_default_that_cannot_work_with_a_task_is_ignored_and_reported():
    defaults = {"deadLetterLimit": 0, "expect": {"successWithin": "26h"}}
    world = governed({"defaults": defaults}, onFailure="Hold", trigger={"cron": "0 10 * * 1-5"})
    assert inherited(world) == {
        "expect.successWithin": ("1d2h", "Ignored"),
        "deadLetterLimit": ("0", "Ignored"),
    }
    assert world.status.condition("MeetsExpectations") is None


@pytest.mark.parametrize(
    "spec",
    [{"trigger": {"every": "1s"}}, {"trigger": {"cron": "0,58 * * * *"}}, {"pool": "database"}],
)
def test_a_task_beyond_a_limit_is_stalled_until_the_limit_goes(spec):
    world = governed({"limits": {"minInterval": "5m", "pools": ["shared"]}}, **spec)
    world.run_until("10:01")
    assert (world.status.condition("Stalled").reason, world.started) == ("NotAllowed", [])
    world.set_policies()
    assert len(world.started) == 1


@pytest.mark.parametrize(
    ("cron", "shortest", "longest"),
    [
        ("* * * * *", 1, 1),
        ("*/45 * * * *", 15, 45),
        ("0,1,30 9 * * *", 1, 1410),
        ("0 9 * * MON-FRI", 1440, 3 * 1440),
        ("59 23 28 2 *\n0 0 * 3 *", 1, 335 * 1440 - 1),
    ],
)
def test_the_intervals_of_a_cron_schedule(cron, shortest, longest):
    minutes = [each / timedelta(minutes=1) for each in source_of(Trigger(cron=cron)).intervals]
    assert minutes == [shortest, longest]


def test_a_coming_freeze_is_shown_and_its_slot_is_not_called_a_run():
    world = governed(freeze("10:00", "12:00"))
    facts = dict(progress(world.task, world.now))
    assert facts["Freeze"].endswith("by SchedulePolicy/rules: Audit")
    assert facts["Next run"].startswith("2027-01-07T12:00")
    assert "falls in the freeze" in world.status.message


@pytest.mark.parametrize(
    ("operator", "selected"),
    [("In", "a"), ("NotIn", "b-"), ("Exists", "ab"), ("DoesNotExist", "-")],
)
def test_a_selector_means_what_it_does_in_kubernetes(operator, selected):
    test = {"key": "tier", "operator": operator} | ({"values": ["a"]} if "In" in operator else {})
    policy = Policy("p", PolicySpec.model_validate({"selector": {"matchExpressions": [test]}}))
    labels = {"a": {"tier": "a"}, "b": {"tier": "b"}, "-": {}}
    assert "".join(name for name in labels if policy.selects(labels[name])) == selected


def test_an_idle_task_that_is_being_deleted_gets_no_write_for_a_policy():
    world = World(trigger=HOURLY)
    world.task.metadata.deletion_timestamp = world.now
    world.set_policies(rules={"defaults": {"maxLateness": "30s"}})
    assert inherited(world) == {}
