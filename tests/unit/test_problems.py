"""status.problems: when each problem begins and ends, and how a dead operator is noticed."""

from dataclasses import replace
from datetime import timedelta

import pytest

from ontick.api.status import TaskStatus
from ontick.controller.cache.figures import read_figures
from ontick.core.cronjob.facts import read_cron_job
from ontick.core.snapshot import MutexTurn, Room
from ontick.core.workload.container import Container
from ontick.views.about import about
from ontick.views.problems import Health
from tests.unit.following_world import FollowingWorld
from tests.unit.world import World

ONCE = {"trigger": {"onceAfter": "0s"}, "retry": {"maxAttempts": 1}}
HOURLY = {"trigger": {"cron": "0 * * * *"}, "retry": {"maxAttempts": 1}}
CUSTOMER = {"parameters": [{"name": "CUSTOMER", "default": "all", "pattern": "[a-z]+"}]}
HELD_MUTEX = Room(mutex=MutexTurn(holder="backup"))
NO_IMAGE = Container(name="task", reason="ImagePullBackOff", message="no such image")


def problems(world):
    return {problem.type: problem.reason for problem in world.status.problems or ()}


def seen_from_outside(world, later="00:00"):
    hours, minutes = map(int, later.split(":"))
    now = world.now + timedelta(hours=hours, minutes=minutes)
    return [problem.type for problem in Health.of(world.task.to_json()).problems(now)]


def fail_at(world, time, **how):
    world.run_until(time)
    world.finish(1, **how)


def behind_a_mutex(**spec):
    world = World(mutex="db", **spec)
    world.room = HELD_MUTEX
    return world


def test_a_failure_is_a_problem_until_a_run_succeeds_and_quotes_no_log():
    world = World(**HOURLY)
    fail_at(world, "10:05", message="password=hunter2")
    fail_at(world, "11:05")
    (problem,) = world.status.problems
    assert (problem.type, problem.reason, problem.run) == ("Failing", "Error", 2)
    assert problem.since == world.time("10:05")
    fail_at(world, "12:05", message="password=hunter2")
    assert "hunter2" not in world.status.problems[0].message

    world.run_until("13:00")
    world.finish()
    assert "problems" not in world.status.to_json()


def test_failures_below_failures_in_a_row_are_no_problem():
    world = World(**HOURLY, expect={"failuresInARow": 2})
    fail_at(world, "10:05")
    assert problems(world) == {}
    fail_at(world, "11:05")
    assert [(each.type, each.since) for each in world.status.problems] == [
        ("Failing", world.time("11:05"))
    ]
    assert world.status.condition("MeetsExpectations") is None


def test_a_partial_run_neither_begins_nor_ends_failing():
    world = World(**HOURLY, **CUSTOMER)
    world.request("run CUSTOMER=acme")
    world.finish(1)
    assert problems(world) == {}

    fail_at(world, "10:05")
    world.request("run CUSTOMER=acme")
    world.finish()
    assert problems(world) == {"Failing": "Error"}
    figures = read_figures(world.task.to_json())
    assert (figures.failing, figures.last_success) == (True, None)
    assert world.status.condition("LastRunSucceeded").status == "False"
    assert "Recovered" not in [getattr(report, "reason", None) for report in world.reports]


def test_failing_lasts_through_a_replay_and_ends_with_the_last_dead_letter():
    world = World(**HOURLY)
    fail_at(world, "10:05")
    fail_at(world, "11:05")
    world.request("replay 1")
    world.request("dismiss 2")
    assert problems(world) == {"Failing": "Error"}
    world.finish(1)
    assert world.request("dismiss").reason == "NothingToDismiss"
    world.request("dismiss 1")
    assert problems(world) == {}


@pytest.mark.parametrize(("kept", "request_"), [(5, "dismiss 1"), (0, "dismiss")])
def test_a_one_off_task_stops_failing_when_it_is_dismissed(kept, request_):
    world = World(**ONCE, deadLetterLimit=kept)
    world.finish(1)
    assert problems(world) == {"Failing": "Error"}
    world.request(request_)
    world.restart_at("12:00")
    assert problems(world) == {}


def test_a_dead_letter_awaits_a_replay_unless_the_task_is_failing_or_allows_failures():
    def awaits_replay(world):
        return read_figures(world.task.to_json()).awaits_replay

    strict, tolerant = World(**HOURLY), World(**HOURLY, expect={"failuresInARow": 2})
    for world in (strict, tolerant):
        fail_at(world, "10:05")
        assert not awaits_replay(world)
        world.run_until("11:00")
        world.finish()
    assert (awaits_replay(strict), awaits_replay(tolerant)) == (True, False)


def refuse_the_job(world):
    world.refusal = "exceeded quota: count/jobs.batch"


def refuse_the_pod(world):
    world.warning = "exceeded quota: pods"
    world.jobs[world.job.name] = replace(world.job, touched=True)
    world.settle()


def lose_the_secret(world):
    world.warning = 'secret "db" not found'
    world.set_pod(Container(name="task", reason="ContainerCreating"))


@pytest.mark.parametrize(
    ("trouble", "begins", "reason", "cause"),
    [
        (refuse_the_job, "10:01", "JobRefused", "count/jobs.batch"),
        (refuse_the_pod, "10:01", "NoPod", "quota: pods"),
        (lose_the_secret, "10:01", "ContainerNotStarted", 'secret "db"'),
        (lambda world: world.set_pod(NO_IMAGE), "10:01", "ContainerNotStarted", "no such image"),
        (lambda world: world.set_pod(unschedulable="no GPU"), "10:05", "PodNotScheduled", "no GPU"),
    ],
)
def test_a_run_that_cannot_start_is_a_problem_with_its_cause(trouble, begins, reason, cause):
    world = World(**HOURLY)
    if trouble is refuse_the_job:
        trouble(world)
    world.run_until("10:00")
    trouble(world)
    world.settle()
    world.run_until((world.time(begins) - timedelta(seconds=1)).isoformat())
    assert problems(world) == {}
    world.run_until(begins)
    assert problems(world) == {"CannotStart": reason}
    assert cause in world.status.problems[0].message

    before = world.status.problems
    world.restart_at("10:06")
    assert world.status.problems == before


def test_cannot_start_stays_open_between_attempts_and_ends_when_a_container_starts():
    world = World(trigger={"onceAfter": "0s"}, retry={"maxAttempts": 3, "delay": "1m"})
    world.set_pod(NO_IMAGE)
    world.run_for("10m")
    before = world.status.problems
    world.finish(137)
    assert world.status.phase == "Retrying"
    world.run_for("90s")
    assert (len(world.manifests), world.status.problems) == (2, before)
    world.start()
    assert problems(world) == {}


def test_a_job_of_two_pods_cannot_start_its_second_once_the_first_has_ended():
    pod = {"containers": [{"name": "task", "image": "busybox"}]}
    world = World(**ONCE, jobTemplate={"spec": {"completions": 2, "template": {"spec": pod}}})
    world.start()
    world.run_for("20m")
    first = world.pods[world.job.name]
    done = replace(first.containers[0], exit_code=0, finished_at=world.now)
    world.pods["first"] = replace(first, name="first", uid="first", live=False, containers=(done,))
    world.set_pod(NO_IMAGE)
    world.run_for("59s")
    assert problems(world) == {}
    world.run_for("1s")
    assert "has not started its next pod: " in world.status.problem("CannotStart").message


def test_runs_that_replace_each_other_before_they_start_are_one_problem():
    world = World(trigger={"every": "20s"}, concurrencyPolicy="Replace")
    world.refusal, seen = "exceeded quota", []
    for _ in range(30):
        world.run_for("7s")
        world.settle()
        seen += [problem.since for problem in world.status.problems or ()] or [None]
    assert set(seen[10:]) == {seen[-1]} != {None}
    assert problems(world) == {"CannotStart": "JobRefused"}


def test_slots_that_are_missed_behind_a_mutex_name_its_holder_until_one_starts():
    world = behind_a_mutex(trigger={"cron": "* * * * *"}, maxLateness="30s")
    world.run_until("10:08:45")
    (problem,) = world.status.problems
    assert (problem.type, problem.since) == ("MissingSlots", world.time("10:00:30"))
    assert "task backup holds" in problem.message
    assert (world.status.phase, world.status.counts.missed) == ("Scheduled", 9)

    world.room = Room()
    world.run_until("10:09")
    assert problems(world) == {}


def test_slots_that_are_skipped_on_purpose_or_made_up_for_at_once_are_no_problem():
    world = World(**HOURLY)
    world.request("skip")
    world.run_until("10:30")
    assert problems(world) == {}
    world.restart_at("14:30")
    assert (world.status.counts.missed, problems(world)) == (3, {})


def test_a_missed_slot_of_a_task_with_none_left_ends_when_it_is_dismissed():
    world = World(trigger={"at": "2027-01-01T00:00:00Z"})
    assert problems(world) == {"MissingSlots": "AlreadyPast"}
    assert world.request("dismiss").state == "Accepted"
    world.restart_at("12:00")
    assert problems(world) == {}


def test_a_slot_is_late_after_15_minutes_and_stays_so_when_a_newer_one_takes_its_place():
    world = behind_a_mutex(**HOURLY)
    world.run_until("10:14:59")
    assert problems(world) == {}
    world.run_until("10:15")
    assert problems(world) == {"Late": "MutexHeld"}
    world.run_until("11:01")
    assert world.status.problem("Late").since == world.time("10:00")

    world.room = Room()
    world.settle()
    assert problems(world) == {}


def test_a_replay_of_an_old_slot_is_late_only_once_it_has_waited():
    world = World(**ONCE, mutex="db")
    world.finish(1)
    world.run_until("12:00")
    world.room = HELD_MUTEX
    world.request("replay 1")
    world.run_until("12:14")
    assert "Late" not in problems(world)
    world.run_until("12:15")
    assert world.status.problem("Late").run == 1


def test_a_held_task_has_a_problem_even_if_it_is_not_failing():
    world = World(**HOURLY, **CUSTOMER, onFailure="Hold")
    world.request("run CUSTOMER=acme")
    world.finish(1)
    world.run_until("10:15")
    assert (world.status.phase, problems(world)) == ("Held", {"Late": "Held"})


def test_a_normal_hand_over_is_no_problem_but_one_that_never_comes_is():
    world = FollowingWorld(suspend=False)
    world.run_for("59s")
    assert problems(world) == {}
    world.run_for("1s")
    assert problems(world) == {"Stalled": "CronJobActive"}
    world.edit_cron_job(suspend=True)
    assert problems(world) == {}


DAILY = {"cron": "0 2 * * *", "timeZone": "Europe/Berlin"}


@pytest.mark.parametrize(
    ("excepted", "pause", "alarm"),
    [
        ("2027-01-08", None, "2027-01-09T12:00Z"),
        ("* * * * FRI,SAT", None, "2027-01-10T12:00Z"),
        # 13 hours count before the holiday, and 1 after it. The pause then lasts two days.
        ("2027-01-08", "2027-01-09T00:00Z", "2027-01-11T12:00Z"),
        ("2027-01-08", "2027-01-07T22:00Z", "2027-01-10T12:00Z"),
    ],
)
def test_time_inside_except_or_a_pause_does_not_count_for_success_within(excepted, pause, alarm):
    spec = {"trigger": DAILY | {"except": [excepted]}, "expect": {"successWithin": "26h"}}
    world = World(created="2027-01-07T10:00:00Z", mutex="db", **spec)
    world.room = HELD_MUTEX
    if pause:
        world.run_until(pause)
        world.request("suspend 2d")
    world.run_until((world.time(alarm) - timedelta(seconds=1)).isoformat())
    assert "NoRecentSuccess" not in problems(world)
    world.run_until(alarm)
    assert world.status.problem("NoRecentSuccess").since == world.time(alarm)
    assert world.status.condition("MeetsExpectations").reason == "NoRecentSuccess"


def failed():
    world = World(**HOURLY)
    fail_at(world, "10:05")
    fail_at(world, "11:05")
    return world


def unmet():
    world = World(created="2027-01-07T10:00:00Z", expect={"successWithin": "1h"})
    world.run_until("11:30")
    return world


@pytest.mark.parametrize(
    "make",
    [failed, unmet, lambda: World(pool="unknown"), lambda: World(trigger={"at": "2027-01-01"})],
)
def test_a_status_with_no_list_gets_the_problems_that_it_implies_with_their_old_times(make):
    world = make()
    (before,), world.status.problems = world.status.problems, None
    world.reports.clear()
    world.restart_at("11:45")
    (after,) = world.status.problems
    assert after.since <= before.since
    assert (after.type, after.reason, world.reports) == (before.type, before.reason, [])


def test_a_failure_that_version_0_2_still_counted_after_its_dismissal_is_no_problem():
    world = World(**ONCE)
    world.finish(1)
    old = world.status.to_json() | {"deadLetters": [], "problems": None}
    world.task.status = TaskStatus.model_validate(old)
    world.restart_at("12:00")
    assert problems(world) == {}


def retrying():
    world = World(trigger={"onceAfter": "0s"}, retry={"maxAttempts": 2, "delay": "1m"})
    world.finish(1)
    return world


def waiting_for_mutex():
    world = behind_a_mutex(**HOURLY, catchUp="All")
    world.run_until("10:00")
    return world


def waiting_for_own_run():
    world = World(trigger={"cron": "*/5 * * * *"})
    world.run_until("10:00")
    world.start()
    world.run_until("10:05")
    return world


def running_under_after_each_run():
    world = World(trigger={"afterEachRun": "1m"})
    world.finish()
    world.run_for("61s")
    world.start()
    return world


def paused():
    world = World(**HOURLY)
    world.request("suspend 10m")
    return world


@pytest.mark.parametrize(
    ("make", "within"),
    [
        (lambda: World(**HOURLY), "00:03"),
        (retrying, "00:04"),
        (waiting_for_mutex, "00:18"),
        (waiting_for_own_run, "00:08"),
        (running_under_after_each_run, "00:09"),
        (paused, "00:13"),
    ],
)
def test_a_dead_operator_is_noticed_and_a_live_one_is_never_taken_for_dead(make, within):
    world = make()
    assert seen_from_outside(world, later=within) == ["Overdue"]
    for _ in range(60):
        world.run_for("3m")
        assert "Overdue" not in seen_from_outside(world)


def test_a_task_that_a_finalizer_holds_has_no_problems():
    world = failed()
    world.task.metadata.deletion_timestamp = world.now
    assert seen_from_outside(world, later="05:00") == []
    assert read_figures(world.task.to_json()).problems == ()


@pytest.mark.parametrize("trigger", [{"cron": "0 * * * *"}, {"afterEachRun": "1m"}, None])
def test_nothing_is_written_while_a_healthy_run_goes_on(trigger):
    world = World(trigger=trigger)
    for _ in range(2):
        if not trigger:
            world.request("run")
        while not world.status.active:
            world.run_for("10s")
        world.start()
        before = world.status
        world.run_for("50m")
        assert world.status == before
        world.finish()


def test_a_task_has_its_cron_jobs_owner_unless_it_names_its_own_even_once_that_is_gone():
    world = FollowingWorld()
    annotations = {"ontick.dev/owner": "billing", "ontick.dev/runbook": "https://example.com/r"}
    metadata = {"name": "task", "uid": "u", "resourceVersion": "1", "annotations": annotations}
    raw = {"metadata": metadata | {"creationTimestamp": "2027-01-01T00:00:00Z"}, "spec": {}}
    world.cron_job = replace(world.cron_job, about=read_cron_job(raw, with_spec=True).about)
    world.settle()
    world.cron_job = None
    world.settle()
    world.task.metadata.annotations["ontick.dev/owner"] = "ops"
    assert problems(world) == {"Stalled": "CronJobMissing"}
    assert about(world.task.to_json()) == ("ops", "https://example.com/r", None)


@pytest.mark.parametrize(
    ("runbook", "is_link"),
    [
        ("https://example.com/wiki/Backups?x=1&y=%20#top", True),
        ("HTTP://wiki/x", True),
        ("javascript:alert(1)//https://example.com", False),
        ('https://example.com/"><script>', False),
        ("https://example.com/|<!channel>", False),
        ("https://example.com/" + "x" * 2000, False),
        ("ask the billing team", False),
    ],
)
def test_only_a_whole_web_address_is_a_link(runbook, is_link):
    found = about({"metadata": {"annotations": {"ontick.dev/runbook": runbook}}})
    assert found.runbook_link == (runbook if is_link else None)
