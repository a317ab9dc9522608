"""How attempts end, and what follows."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ontick.api.reasons import RunState
from ontick.api.spec import Retry
from ontick.core.actions import HaltJob, LiftGate, RenewLease, StopPod
from ontick.core.runs.retry import delay_after
from ontick.core.workload.container import Container
from tests.unit.world import World


def launched(**spec):
    return World(created="2027-01-07T10:00:00Z", trigger={"onceAfter": "0s"}, **spec)


def reasons(run):
    return [attempt.reason for attempt in run.attempts]


@settings(derandomize=True, max_examples=200)
@given(st.integers(1, 1000), st.integers(0, 2000), st.none() | st.integers(0, 9000), st.text())
def test_an_exponential_delay_is_drawn_from_the_upper_half(failures, delay, longest, seed):
    retry = Retry(delay=f"{delay}s", max_delay=None if longest is None else f"{longest}s")
    ceiling = min(delay * 2 ** (failures - 1), max(600, delay) if longest is None else longest)
    assert ceiling / 2 <= delay_after(failures, retry, seed=seed).total_seconds() <= ceiling


def test_tasks_that_fail_together_do_not_retry_together():
    assert len({delay_after(1, Retry(), seed=f"job-{n}") for n in range(50)}) > 45


def test_a_retry_uses_the_current_spec_and_the_same_key():
    world = launched(retry={"backoff": "Fixed", "delay": "1m"})
    world.finish(1)
    assert world.status.active[0].next_attempt_time == world.time("10:01")
    world.edit(image="mended")
    world.run_until("10:01")
    first, second = world.manifests
    assert second["spec"]["template"]["spec"]["containers"][0]["image"] == "mended"
    keys = {world.variables(job)["ONTICK_IDEMPOTENCY_KEY"] for job in (first, second)}
    assert keys == {"team/task/2027-01-07T10:00:00Z"}


def test_an_edit_reaches_a_retry_that_waits():
    world = launched(retry={"backoff": "Fixed", "delay": "1h"})
    world.finish(1)
    world.run_until("10:05")
    world.edit(retry={"backoff": "Fixed", "delay": "1m"})
    assert world.status.active[0].next_attempt_time == world.time("10:06")
    world.edit(retry={"maxAttempts": 1})
    assert (world.status.dead_letters[0].reason, len(world.manifests)) == ("AttemptsExhausted", 1)


OUTCOMES = {
    "an exit code": ({"code": 1}, "Error", "Retrying"),
    "a lack of memory": ({"code": 137, "reason": "OOMKilled"}, "OOMKilled", "Retrying"),
    "a fatal exit code": ({"code": 64}, "Error", "Failed"),
    "the template's FailJob rule": ({"code": 1, "ending": "PodFailurePolicy"}, "Error", "Failed"),
    "the template's deadline": (
        {"code": 143, "ending": "DeadlineExceeded"},
        "TimedOut",
        "Retrying",
    ),
    "an eviction, whatever its code": ({"code": 64, "disruption": "drain"}, "Disrupted", "Running"),
    "an eviction that exits 0": ({"code": 0, "disruption": "drain"}, "Completed", "Succeeded"),
}


@pytest.mark.parametrize(("outcome", "reason", "state"), OUTCOMES.values(), ids=OUTCOMES)
def test_the_outcome_decides_what_follows(outcome, reason, state):
    world = launched(retry={"fatalExitCodes": [64]})
    world.finish(**outcome)
    (run,) = world.status.runs()
    first = run.attempts[0]
    assert (first.reason, first.exit_code, run.state) == (reason, outcome["code"], state)


@pytest.mark.parametrize(
    ("retry", "attempts"),
    [({}, 6), ({"maxAttempts": 1}, 1), ({"maxAttempts": 1, "maxRequeues": 2}, 3)],
)
def test_disruptions_spend_their_own_budget(retry, attempts):
    world = launched(retry=retry)
    while world.status.active:
        world.finish(143, disruption="drain")
        world.run_for("2m")
    (run,) = world.status.dead_letters
    assert (len(run.attempts), run.reason, run.failures) == (attempts, "RequeuesExhausted", None)


def test_no_attempt_starts_after_max_age():
    retry = {"maxAttempts": 10, "backoff": "Fixed", "delay": "4m", "maxAge": "10m"}
    world = launched(retry=retry)
    while world.status.active:
        world.finish(1)
        world.run_for("4m")
    assert (len(world.manifests), world.status.dead_letters[0].reason) == (3, "MaxAgeExceeded")

    world = launched(retry=retry)
    world.finish(1)
    world.restart_at("10:11")
    assert (len(world.manifests), world.status.phase) == (1, "Failed")


def test_a_timeout_counts_from_the_container_and_its_successor_waits_for_the_pod():
    world = launched(attemptTimeout="5m", retry={"delay": "0s"})
    world.run_until("10:03")
    world.start()
    world.run_until("10:08")
    assert not world.did(StopPod)
    world.run_until("10:09")
    assert (world.status.active[0].state, len(world.manifests)) == ("Stopping", 1)
    world.finish(143, message="half way")
    first = world.status.active[0].attempts[0]
    assert (first.reason, first.message) == ("TimedOut", "attemptTimeout of 5m passed: half way")
    assert len(world.manifests) == 2


def with_a_pod_that_its_job_will_replace(**spec):
    world = launched(**spec)
    times = {"started_at": world.now, "finished_at": world.now}
    world.set_pod(Container(name="task", exit_code=42, **times), live=False)
    return world


def test_a_timeout_counts_from_the_first_of_the_pods_that_a_job_replaces():
    world = with_a_pod_that_its_job_will_replace(attemptTimeout="1m")
    world.pods["failed"] = world.pods.pop(world.job.name)
    world.run_for("10s")
    world.start()
    world.run_until("10:01:01")
    assert reasons(world.status.active[0]) == ["TimedOut"]


def test_a_pod_that_was_killed_before_it_started_starts_no_timeout():
    world = launched(attemptTimeout="1m")
    world.set_pod(Container(name="task", exit_code=137), live=False, disruption="drain")
    world.pods["evicted"] = world.pods.pop(world.job.name)
    world.set_pod(accepted=False)
    world.run_for("5m")
    assert reasons(world.status.active[0]) == [None]


def test_the_pending_clock_stops_while_the_job_controller_backs_off():
    world = with_a_pod_that_its_job_will_replace(pendingTimeout="8s")
    world.run_for("9s")
    assert world.status.waiting_reason == "NoPod"
    world.run_for("9s")
    assert reasons(world.status.active[0]) == ["NeverStarted"]


def test_a_job_that_completed_while_no_operator_ran_is_not_timed_out():
    world = launched(attemptTimeout="1m")
    world.start()
    world.operator_up = False
    world.finish()
    world.restart_at("12:00")
    assert reasons(world.status.history[0]) == ["Completed"]


def test_a_stuck_pod_is_explained_at_once_and_given_up_at_the_pending_timeout():
    world = launched()
    world.set_pod(Container(name="task", reason="ImagePullBackOff", message="no such tag"))
    assert world.status.waiting_reason == "ContainerNotStarted"
    assert world.status.message.endswith("ImagePullBackOff: no such tag")
    world.run_until("10:09:59")
    assert not world.did(HaltJob)
    world.run_until("10:10")
    attempt = world.status.active[0].attempts[0]
    assert (attempt.reason, bool(world.did(HaltJob))) == ("NeverStarted", True)
    assert "no such tag" in attempt.message


@pytest.mark.parametrize(
    ("pod", "cause"),
    [
        ({}, "no scheduler has placed its pod"),
        ({"node": "dead"}, "node dead has not accepted its pod"),
        ({"gated": True}, "its pod's scheduling gate could not be removed"),
    ],
)
def test_a_pod_that_no_kubelet_has_taken_is_not_said_to_run(pod, cause):
    world = launched()
    world.refused = (LiftGate,)
    world.set_pod(accepted=False, **pod)
    world.run_for("15s")
    assert f"has not started: {cause}" in world.status.message


def test_an_attempt_whose_job_no_controller_acts_on_ends_all_the_same():
    world = launched(retry={"maxAttempts": 1})
    world.run_until("10:10")
    world.jobs[world.job.name] = replace(world.job, halted=True)
    world.settle()
    world.run_until("10:10:30")
    assert reasons(world.status.dead_letters[0]) == ["NeverStarted"]


def test_the_pending_clock_stops_while_the_job_is_suspended():
    world = launched()
    world.jobs[world.job.name] = replace(world.job, suspended=True, touched=True)
    world.run_until("12:00")
    assert world.status.waiting_reason == "JobSuspended"
    world.jobs[world.job.name] = replace(world.job, suspended=False, resumed_at=world.now)
    world.run_until("12:09:59")
    assert reasons(world.status.active[0]) == [None]
    world.run_until("12:10")
    assert reasons(world.status.active[0]) == ["NeverStarted"]


def test_a_job_that_is_turned_away_spends_no_attempt_until_the_pending_timeout():
    world = World(trigger={"cron": "0 10 * * *"})
    world.refusal = "exceeded quota"
    world.run_until("10:09:59")
    assert world.status.waiting_reason == "JobRefused"
    assert world.status.message.endswith("exceeded quota")
    assert len(world.actions) < 40
    world.run_until("10:10")
    assert reasons(world.status.active[0]) == ["NeverStarted"]


def test_a_lease_is_renewed_at_half_life_and_taken_over_by_a_new_leader():
    world = launched()
    world.start()
    world.run_until("10:06")
    assert [f"{renewal.expiry:%M:%S}" for renewal in world.did(RenewLease)] == ["07:30", "10:00"]
    world.restart_at("10:06:30")
    assert world.job.lease_holder == "after-10:06:30"


def test_a_lease_that_lapsed_for_want_of_an_operator_is_renewed():
    world = launched()
    world.start()
    world.restart_at("12:00")
    assert (reasons(world.status.active[0]), world.job.lease_expiry) == (
        [None],
        world.time("12:05"),
    )


def test_a_node_that_is_silent_for_twenty_seconds_changes_nothing():
    world = launched()
    world.start()
    world.run_until("10:02:20")
    world.set_pod(silent_since=world.now)
    world.run_for("20s")
    assert world.status.waiting_reason == "NodeSilent"
    world.set_pod(silent_since=None)
    world.run_until("11:00")
    assert reasons(world.status.active[0]) == [None]


def test_a_run_that_is_cancelled_on_a_silent_node_still_names_the_node():
    world = launched()
    world.start(silent_since=world.now)
    world.set_pod(deleted_at=world.now, must_end_by=world.now)
    world.task.metadata.annotations["request.ontick.dev/stop"] = "cancel 1"
    status = world.decide().status  # The pod is stopped already, so nothing wakes the task again.
    assert (status.active[0].state, status.waiting_reason) == ("Stopping", "NodeSilent")


def test_a_silent_node_lets_the_lease_run_out_and_the_attempt_is_requeued():
    world = launched()
    world.start(silent_since=world.now)
    world.run_until("10:04:59")
    assert len(world.manifests) == 1
    world.run_until("10:05")
    assert reasons(world.status.active[0]) == ["Lost", None]
    assert not world.did(RenewLease)
    assert world.did(StopPod)


@pytest.mark.parametrize(("code", "outcome"), [(0, ["Completed"]), (137, ["Lost", None])])
def test_under_wait_a_lost_attempt_holds_until_its_pod_has_ended(code, outcome):
    world = launched(lease={"onExpiry": "Wait"})
    world.start(silent_since=world.now)
    world.run_until("15:00")
    assert (reasons(world.status.active[0]), len(world.manifests)) == (["Lost"], 1)
    world.finish(code)
    assert reasons(next(world.status.runs())) == outcome


def test_a_pod_that_exceeds_its_grace_period_loses_its_lease():
    world = launched()
    world.start(deleted_at=world.now, must_end_by=world.now + timedelta(minutes=10))
    world.run_until("10:14:59")
    assert len(world.manifests) == 1
    world.run_until("10:15")
    assert reasons(world.status.active[0]) == ["Lost", None]


@pytest.mark.parametrize("noise", ["x", "<", "\x1b", "🙂"])
def test_the_status_stays_bounded_for_a_task_that_fails_for_ever(noise):
    world = World(
        trigger={"every": "1h"}, retry={"maxAttempts": 22, "delay": "0s"}, deadLetterLimit=100
    )
    world.run_until("10:00")
    world.finish(1, message=noise * 4096 + "the end")
    (run,) = world.status.active
    (attempt, _) = run.attempts
    full = run.model_copy(update={"state": RunState.FAILED, "attempts": [attempt] * 20})
    world.status.dead_letters = [full.model_copy(update={"id": 1000 + n}) for n in range(100)]
    for _ in range(21):
        world.finish(1, message=noise * 4096 + "the end")

    newest = world.status.dead_letters[0]
    assert [attempt.number for attempt in newest.attempts] == list(range(3, 23))
    assert newest.attempts[-1].message.endswith("the end")
    stored = json.dumps(world.status.to_json(), ensure_ascii=False).replace("<", r"\u003c")
    assert len(stored.encode()) < 600_000


def test_a_stop_that_has_no_effect_is_reported():
    world = launched()
    world.refused = (StopPod,)
    world.start()
    world.request("cancel 1")
    world.run_for("30s")
    assert world.status.waiting_reason == "PodStopping"
    assert "its pod could not be stopped" in world.status.message
