"""A CronJob that stays active, and the task that watches it or shares its slots."""

import itertools
from collections import Counter

import pytest

from ontick.kube.client import Client
from tests.simulation.cluster.objects import CRON_JOBS, JOBS, conditions, name
from tests.simulation.oracle.violation import ViolationError
from tests.simulation.replicas.client import Mishap, SimulatedClient
from tests.simulation.scenes import let_pods
from tests.simulation.sharing import SharingWorld, simulate_sharing
from tests.simulation.timeline import START, instant

STATES_TO_REACH = {
    "slot run by the task",
    "slot run by the CronJob",
    "slot given back",
    "run HandedBack",
    "run from Manual",
    "slots CronJobMissing",
    "slots Suspended",
    "problem Bypassed",
    "unrecorded Job",
    "PATCH cronjobs: 409",
}


def new_world(**options):
    world = SharingWorld(**options)
    world.cron_job_controller.lag = lambda: 0.1
    let_pods(world, run_seconds=3)
    return world


def history(world):
    """The minute and the origin of each run that has succeeded or was cancelled."""
    runs = world.task["status"]["history"][::-1]
    return [(int(run["scheduledTime"][14:16]), run["origin"]) for run in runs]


def problems(world):
    return {each["type"]: each for each in world.task["status"].get("problems", ())}


def runners(world, minute):
    return sorted(each.split()[0] for each in world.oracle.runners[START + 60 * minute])


def test_each_slot_is_run_once_or_counted_in_random_worlds():
    seen = Counter()
    for count, seed in enumerate([33, *range(80)]):  # The first reaches a rare state.
        if count >= 10 and seen.keys() >= STATES_TO_REACH:
            break
        try:
            seen += simulate_sharing(seed)
        except ViolationError as violation:
            violation.add_note(f"Replay it with: make simulate SEED={seed} ARGS=--sharing")
            raise
    assert STATES_TO_REACH - seen.keys() == set()


def test_a_reservation_without_its_guard_is_caught(monkeypatch):
    def unguarded(self, path, body, *args, **options):
        if "/cronjobs/" in path:
            del body["metadata"]["resourceVersion"]
        return Client.patch(self, path, body, *args, **options)

    monkeypatch.setattr(SimulatedClient, "patch", unguarded, raising=False)
    with pytest.raises(ViolationError, match=r"run by both|was not reserved"):
        sum(map(simulate_sharing, range(60)), Counter())


@pytest.mark.parametrize("writes", range(1, 7))
def test_the_operator_may_die_after_any_write_of_a_slot(writes):
    world, count = new_world(), itertools.count(1)
    world.run(25)
    world.next_request(lambda r: r.writes and next(count) == writes, lambda: Mishap.CRASH_AFTER)
    world.run(120)
    assert world.seen[Mishap.CRASH_AFTER]
    assert history(world) == [(1, "Schedule"), (2, "Schedule")]


def test_while_no_operator_runs_the_cron_job_does_and_its_runs_are_recorded_afterwards():
    world = new_world(policy={"historyLimit": 10})
    world.run(70)
    world.stop_operators(185)
    world.run(250)
    origins = ["Schedule", "CronJob", "CronJob", "CronJob", "Schedule"]
    assert history(world) == list(enumerate(origins, start=1))
    assert (problems(world), world.task["status"]["counts"]["missed"]) == ({}, 0)


def test_slots_whose_jobs_came_and_went_unseen_are_not_called_not_started():
    world = new_world(mode="Watch", cron_job={"successfulJobsHistoryLimit": 0})
    world.run(70)
    world.stop_operators(185)
    world.run(210)
    status = world.task["status"]
    assert [run.get("reason") for run in status["history"]] == ["JobDeleted", None]
    assert (status["lastSkipped"]["reason"], status["lastSkipped"]["count"]) == ("NotSeen", 2)
    assert "lostRuns" not in status


@pytest.mark.parametrize("at", [10, 40, 59.99], ids=["before", "reserved", "last moment"])
def test_suspending_the_cron_job_pauses_the_work_and_it_runs_its_last_slot_on_resuming(at):
    world = new_world()
    world.run(at)
    world.edit_cron_job(suspend=True)
    world.run(190 - at)
    status = world.task["status"]
    assert (status["phase"], world.storage.all(JOBS)) == ("Suspended", [])
    assert "CronJob billing" in status["message"]
    world.edit_cron_job(suspend=False)
    world.run(60)
    assert [runners(world, minute) for minute in (1, 2, 3, 4)] == [[], [], ["the"], ["run"]]
    assert (world.task["status"]["counts"]["skipped"], problems(world)) == (2, {})


def test_a_pause_holds_while_an_operator_runs_and_is_reported_if_the_cron_job_passes_it():
    world = new_world()
    world.run(5)
    world.user.ask(world.task, "suspend 4m")
    world.run(125)
    assert world.storage.all(JOBS) == []
    world.stop_operators(55)
    world.run(100)
    assert "a suspension of the task" in problems(world)["Bypassed"]["message"]
    world.run(80)
    assert (history(world), problems(world)) == ([(3, "CronJob"), (5, "Schedule")], {})
    assert world.task["status"]["counts"]["skipped"] == 3


@pytest.mark.parametrize(
    ("policy", "ran"),
    [
        ({"freezes": [{"from": instant(START), "until": instant(START + 3600)}]}, []),
        ({"limits": {"minInterval": "1h"}}, []),
        ({"except": ["2027-03-01"]}, []),
        ({"defaults": {"catchUp": "All", "prepareAhead": "1m"}}, ["run"]),
    ],
    ids=["freeze", "limit", "holiday", "defaults that need Exclusive"],
)
@pytest.mark.parametrize("mode", ["Watch", "Share"])
def test_a_policy_reaches_as_far_as_the_mode_allows(mode, policy, ran):
    world = new_world(mode=mode)
    world.user.set_policy("rules", policy)
    world.run(130)
    assert runners(world, 1) == runners(world, 2) == (ran if mode == "Share" else ["the"])


def test_a_task_that_cannot_work_leaves_the_slots_to_the_cron_job():
    world = new_world()
    world.run(40)
    world.user.edit(world.task, pool="unknown")
    world.run(40)
    assert (history(world), list(problems(world))) == ([(1, "CronJob")], ["Stalled"])


def test_with_no_zone_the_controller_shows_its_own_before_any_slot_is_reserved():
    for offset, origins in ((0, ["CronJob", "Schedule"]), (45 * 60, ["CronJob", "CronJob"])):
        world = new_world(cron_job={"schedule": "*/2 * * * *", "timeZone": None})
        world.cron_job_controller.zone_offset = offset
        world.run(260)
        assert [origin for _, origin in history(world)] == origins
        assert [each["reason"] for each in problems(world).values()] == ["ZoneMismatch"] * bool(
            offset
        )
    world.user.edit(world.task, trigger={"timeZone": "Asia/Kathmandu"})
    world.run(60)
    assert (history(world)[-1], problems(world)) == ((5, "Schedule"), {})
    assert world.task["status"]["counts"]["missed"] == 0


def test_a_task_that_leaves_exclusive_is_stalled_until_its_cron_job_is_resumed():
    world = new_world(mode="Exclusive", cron_job={"suspend": True})
    world.run(70)
    world.set_mode("Share")
    world.run(60)
    assert problems(world)["Stalled"]["reason"] == "CronJobSuspended"
    world.edit_cron_job(suspend=False)
    world.run(60)
    assert (history(world), problems(world)) == (
        [(1, "Schedule"), (2, "CronJob"), (3, "Schedule")],
        {},
    )


def test_forbid_behind_a_job_that_hung_before_the_task_is_counted_and_cancel_ends_it():
    world = new_world(mode="Watch", cron_job={"concurrencyPolicy": "Forbid"})
    spec = world.task["spec"]
    world.user.delete_task(world.task)
    let_pods(world, run_seconds=9999)
    world.run(90)
    let_pods(world, run_seconds=3)
    world.create_task(spec)
    world.run(105)
    missing = problems(world)["MissingSlots"]
    assert (missing["reason"], "(Forbid)" in missing["message"]) == ("NotStarted", True)
    world.user.ask(world.task, "cancel 1")
    world.run(40)
    assert (history(world), problems(world)) == ([(1, "CronJob"), (3, "CronJob")], {})


def test_a_failure_of_the_cron_jobs_job_is_not_retried_and_a_job_made_by_hand_ends_it():
    world = new_world(mode="Watch", policy={"retry": {"maxAttempts": 3}})
    let_pods(world, exit_code=7)
    world.run(80)
    [run] = world.task["status"]["deadLetters"]
    assert (run["reason"], [each["exitCode"] for each in run["attempts"]]) == ("JobFailed", [7])
    assert list(problems(world)) == ["Failing"]
    let_pods(world, run_seconds=3)
    world.cron_job_controller.create_job(world.cron_job, "by-hand", {})
    world.run(15)
    assert (history(world), problems(world)) == ([(1, "Manual")], {})
    assert "lastSuccessfulSlot" not in world.task["status"]


def test_a_slot_of_the_cron_job_advances_a_task_that_runs_after_it():
    world = new_world(mode="Watch")
    world.user.create("after", {"trigger": {"afterTask": "billing"}, "image": "work"})
    world.run(80)
    jobs = [job for job in world.storage.all(JOBS) if "Complete" in conditions(job)]
    assert [name(job).split("-")[0] for job in jobs] == ["billing", "after"]


def test_a_reservation_that_lost_its_mark_is_still_run():
    world = new_world()
    world.run(40)
    world.storage.patch("cronjobs", world.cron_job, {"metadata": {"annotations": None}})
    world.run(40)
    assert history(world) == [(1, "Schedule")]


@pytest.mark.parametrize("mode", ["Watch", "Share"])
@pytest.mark.parametrize("kept", [0, 3])
def test_a_cron_job_that_was_made_again_unseen_has_all_its_slots_accounted_for(mode, kept):
    world = new_world(mode=mode, cron_job={"successfulJobsHistoryLimit": kept})
    world.run(70)
    world.stop_operators(185)
    spec = world.cron_job["spec"]
    world.storage.delete(CRON_JOBS, world.cron_job)
    world.create_cron_job(spec)
    world.run(210)
    counts = world.task["status"]["counts"]
    assert counts["succeeded"] + counts["cancelled"] + counts["missed"] + counts["skipped"] == 4
    assert counts["succeeded"] == (4 if kept else 1)


def test_a_schedule_that_changed_unseen_during_a_hand_over_has_its_old_slots_counted():
    world = new_world()
    world.run(70)
    world.stop_operators(250)
    world.edit_cron_job(suspend=True)
    world.set_mode("Exclusive")
    world.run(240)
    world.edit_cron_job(schedule="*/2 * * * *")
    world.run(40)
    assert history(world) == [(1, "Schedule"), (4, "Schedule")]
    assert world.task["status"]["counts"]["missed"] == 3


def test_a_slot_that_started_while_the_watches_were_silent_is_not_overdue():
    world = new_world(mode="Watch")
    world.run(55)
    for watch in world.fleet.leader.watches.values():
        watch.silence(100, relist=False)
    world.run(25)
    status = world.task["status"]
    assert "overdueSlot" not in status["following"]
    assert status["lastScheduleTime"] == instant(START + 60)
