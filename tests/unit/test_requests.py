"""Requests by annotation, and spec.cancel."""

import pytest

from tests.unit.world import World

HOURLY = {"cron": "0 * * * *"}


def test_three_manual_runs_go_one_after_another_and_leave_the_schedule_alone():
    world = World(trigger={"cron": "0 12 * * *"}, concurrencyPolicy="Replace")
    assert [world.request("run").run for _ in range(3)] == [1, 2, 3]
    for started in (1, 2, 3):
        assert len(world.manifests) == started
        world.finish()
    assert world.status.counts.succeeded == 3
    assert (world.status.last_schedule_time, world.status.next_run_time) == (
        None,
        world.time("12:00"),
    )
    assert world.variables()["ONTICK_IDEMPOTENCY_KEY"] == "team/task/r003"


def test_a_due_slot_goes_before_a_waiting_request():
    world = World(trigger=HOURLY)
    world.request("run")
    world.request("run")
    world.run_until("10:01")
    world.finish()
    assert world.variables()["ONTICK_RUN_ID"] == "3"


def test_a_request_is_carried_out_once_and_its_answer_goes_with_its_annotation():
    world = World(suspend=True)
    world.request("run", token="once")
    world.finish()
    assert world.request("replay 1", token="once").ignored_value == "replay 1"
    world.restart_at("12:00")
    assert len(world.manifests) == 1
    world.task.metadata.annotations.clear()
    world.settle()
    assert world.status.requests == []


@pytest.mark.parametrize(
    ("value", "reason", "cause"),
    [
        ("", "InvalidRequest", "not a request; write run, run-at <time>, cancel <run id>"),
        ("run now", "InvalidRequest", "not a request"),
        ("x" * 100_000, "InvalidRequest", "not a request"),
        ("cancel one", "InvalidRequest", "a run id is a number"),
        ("cancel 9", "UnknownRun", "the status lists no run 9"),
        ("cancel 1", "WrongRunState", "run 1 is Succeeded, not active"),
        ("replay 1", "WrongRunState", "run 1 is Succeeded, not a dead letter"),
        ("dismiss 1", "WrongRunState", "run 1 is Succeeded, not a dead letter"),
        ("cancel backfill", "NoSlots", "no backfill has slots left"),
        ("backfill yesterday today", "InvalidRange", "write a time such as"),
        ("backfill 2027-01-05 2027-01-01", "InvalidRange", "ends before it begins"),
        ("backfill 2028-01-01 2028-01-02", "InvalidRange", "in the future"),
        ("backfill 1990-01-01 2027-01-01", "InvalidRange", "longer than ten years"),
        ("backfill 2027-01-01T00:10Z 2027-01-01T00:20Z", "NoSlots", "there is no slot from"),
    ],
    ids=lambda text: text[:30],
)
def test_a_request_that_cannot_be_met_is_refused_with_the_reason(value, reason, cause):
    world = World(trigger=HOURLY)
    world.run_until("10:00")
    world.finish()
    answer = world.request(value)
    assert (answer.state, len(world.manifests)) == ("Refused", 1)
    assert answer.reason == reason
    assert cause in answer.message


def test_requests_that_a_task_is_created_with_are_all_refused_however_many():
    world = World(requests={f"old{n:02}": "run" for n in range(40)})
    assert world.status.waiting_requests == 8
    for answer in world.status.requests:
        del world.task.metadata.annotations[f"request.ontick.dev/{answer.token}"]
    world.settle()
    assert [answer.state for answer in world.status.requests] == ["Refused"] * 8
    assert world.manifests == []
    assert world.request("run").state == "Accepted"


def test_a_replay_has_a_fresh_budget_and_the_same_key():
    world = World(trigger={"onceAfter": "0s"}, retry={"maxAttempts": 2, "delay": "0s"})
    world.finish(1)
    world.finish(1)
    world.request("replay 1")
    world.finish(1)
    world.finish()
    (run,) = world.status.runs()
    assert (run.id, len(run.attempts), world.status.phase) == (1, 4, "Completed")
    assert len({world.variables(job)["ONTICK_IDEMPOTENCY_KEY"] for job in world.manifests}) == 1


def test_dismissing_a_dead_letter_lifts_a_hold_and_removes_its_job():
    world = World(trigger=HOURLY, onFailure="Hold", retry={"maxAttempts": 1})
    world.run_until("10:00")
    world.finish(1)
    world.request("dismiss 1")
    assert (world.status.phase, world.status.dead_letters, world.jobs) == ("Scheduled", [], {})


def test_a_backfill_runs_each_slot_oldest_first_under_the_slots_own_key():
    world = World(trigger=HOURLY)
    assert world.request("backfill 2027-01-07T07:00Z 2027-01-07").message.startswith("3 slots")
    for _ in range(3):
        assert len(world.status.active) == 1
        world.finish()
    assert (world.started, world.status.backfills) == (["07:00", "08:00", "09:00"], [])
    assert world.variables()["ONTICK_IDEMPOTENCY_KEY"] == "team/task/2027-01-07T09:00:00Z"
    assert world.status.last_schedule_time is None


@pytest.mark.parametrize("trigger", [{"cron": "30 23 * * *"}, {"every": "5m"}, None])
def test_a_backfill_keeps_its_slots_through_edits_of_the_trigger(trigger):
    world = World(trigger=HOURLY)
    world.request("backfill 2027-01-07T07:00Z 2027-01-07")
    world.edit(trigger=trigger)
    world.edit(trigger={"cron": "@yearly"})
    while world.status.active:
        world.finish()
    assert world.started == ["07:00", "08:00", "09:00"]


def test_a_request_that_due_slots_hold_up_is_named():
    world = World(trigger=HOURLY)
    world.run_until("10:00")
    world.start()
    world.request("run")
    world.run_until("11:00")
    assert world.status.message.endswith("run 1 to end; run 2 waits until no slot is due")


def test_a_backfill_can_be_called_off():
    world = World(trigger=HOURLY)
    world.request("backfill 2026-01-01 2026-12-31")
    world.request("cancel backfill")
    world.finish()
    assert (len(world.manifests), world.status.active) == (1, [])


CANCELS = {
    "request": lambda world: world.request("cancel 1"),
    "spec": lambda world: world.edit(cancel=True),
}


@pytest.mark.parametrize("cancel", CANCELS.values(), ids=CANCELS)
@pytest.mark.parametrize("moment", ["running", "failing", "retrying", "timing out"])
def test_a_cancelled_run_never_comes_back(cancel, moment):
    world = World(trigger={"onceAfter": "0s"}, attemptTimeout="1m", retry={"delay": "1h"})
    world.start()
    if moment == "timing out":
        world.run_for("62s")
    elif moment != "running":
        world.operator_up = moment == "retrying"
        world.finish(1)
        world.operator_up = True
    cancel(world)
    if world.status.active:
        world.finish(143)
    world.edit(cancel=False)
    world.run_for("1d")
    assert (len(world.manifests), world.status.history[0].state) == (1, "Cancelled")


@pytest.mark.parametrize("cancel", CANCELS.values(), ids=CANCELS)
def test_a_run_that_completed_before_its_cancellation_succeeded(cancel):
    world = World(trigger={"onceAfter": "0s"})
    world.operator_up = False
    world.finish()
    world.operator_up = True
    cancel(world)
    assert world.status.last_result == "Succeeded"


def test_nothing_starts_while_spec_cancel_is_set():
    world = World(trigger=HOURLY, cancel=True)
    assert world.request("run").state == "Refused"
    world.run_until("12:00")
    assert (world.status.phase, world.manifests) == ("Cancelled", [])
