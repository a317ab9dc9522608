"""spec.expect, and the figures that metrics take from the status."""

from ontick.controller.cache.figures import read_figures
from ontick.core.actions import StopPod
from ontick.core.reports import Notice
from tests.unit.world import World


def expecting(expect, **spec):
    return World(created="2027-01-07T10:00:00Z", expect=expect, **spec)


def verdict(world):
    condition = world.status.condition("MeetsExpectations")
    return condition and condition.reason


def alarms(world):
    return sum(notice.reason == "ExpectationMissed" for notice in world.did(Notice))


def test_a_task_that_has_never_succeeded_is_reported_once_and_recovers():
    world = expecting({"successWithin": "2h"})
    world.run_until("11:59:59")
    assert verdict(world) == "AsExpected"
    world.run_until("12:00")
    assert verdict(world) == "NoRecentSuccess"
    assert read_figures(world.task.to_json()).expectation_missed

    world.restart_at("13:00")
    world.request("run")
    world.finish()
    assert (verdict(world), alarms(world), world.next_wake) == (
        "AsExpected",
        1,
        world.time("15:00"),
    )


def test_time_in_a_suspension_does_not_count():
    world = expecting({"successWithin": "2h"})
    world.run_until("11:00")
    world.request("suspend 5h")
    world.run_until("16:59:59")
    assert alarms(world) == 0
    world.run_until("17:00")
    assert verdict(world) == "NoRecentSuccess"
    world.edit(suspend=True)
    assert verdict(world) == "AsExpected"


def test_the_success_of_partial_work_does_not_count():
    parameters = [{"name": "MODE", "default": "full", "choices": ["full", "quick"]}]
    world = expecting({"successWithin": "2h"}, parameters=parameters)
    for time in ("10:30", "11:30"):
        world.run_until(time)
        world.request("run MODE=quick")
        world.finish()
    world.run_until("12:00")
    assert verdict(world) == "NoRecentSuccess"


def test_a_run_that_takes_too_long_is_reported_and_not_stopped():
    world = expecting({"finishWithin": "30m"}, trigger={"onceAfter": "0s"})
    world.start()
    world.run_until("10:29:59")
    assert verdict(world) == "AsExpected"
    world.run_until("10:45")
    assert (verdict(world), alarms(world), world.did(StopPod)) == ("RunTooLong", 1, [])
    assert read_figures(world.task.to_json()).running_since == world.time("10:00").timestamp()
    world.finish()
    assert verdict(world) == "AsExpected"
    assert read_figures(world.task.to_json()).last_run_seconds == 45 * 60


def test_the_condition_goes_with_the_field():
    world = expecting({"successWithin": "1s"})
    world.run_for("1m")
    world.edit(expect=None)
    assert (verdict(world), world.next_wake) == (None, None)


def test_a_task_is_failing_until_a_run_succeeds_even_with_no_dead_letter():
    world = expecting(None, retry={"maxAttempts": 1}, deadLetterLimit=0)
    failing = []
    for outcome in ("fail", "cancel", "succeed"):
        run = world.request("run").run
        if outcome == "cancel":
            world.request(f"cancel {run}")
        world.finish(int(outcome != "succeed"))
        failing.append(read_figures(world.task.to_json()).failing)
    assert failing == [True, True, False]
