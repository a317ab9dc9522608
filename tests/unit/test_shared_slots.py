"""Share and Watch where the simulation does not reach, such as clock changes and the Job's form."""

import pytest
from pydantic import ValidationError

from ontick.api.spec import TaskSpec
from ontick.core.actions import CreateJob
from tests.unit.following_world import FollowingWorld

SHARE = {"name": "task", "mode": "Share"}


def shared(schedule="*/10 * * * *", zone="UTC", ref=SHARE, **spec):
    world = FollowingWorld(suspend=False, schedule=schedule, cronJobRef=ref, **spec)
    world.edit_cron_job(timeZone=zone)
    return world


@pytest.mark.parametrize(
    ("day", "reserved", "started"),
    [("2027-03-28", ["01:00"], ["03:00"]), ("2027-10-31", ["00:30", "01:30"], ["02:30"])],
    ids=["left out", "repeated"],
)
def test_at_a_clock_change_the_work_runs_once_and_the_cron_job_gets_no_slot(day, reserved, started):
    month, date = int(day[5:7]), int(day[8:])
    world = shared(f"30 2 {date} {month} *", "Europe/Berlin", last=None)
    world.run_until(f"{day}T05:00:00Z")
    marks = {each.mark.slot for each in world.actions if getattr(each, "mark", None)}
    assert (sorted(f"{slot:%H:%M}" for slot in marks), world.started) == (reserved, started)
    assert world.cron_job.reservation is None


def test_a_watching_task_expects_no_slot_that_a_clock_change_leaves_out():
    world = shared("30 2 28 3 *", "Europe/Berlin", {"name": "task", "mode": "Watch"}, last=None)
    world.run_until("2027-03-28T05:00:00Z")
    assert (world.status.problems, world.status.next_run_time.year) == (None, 2028)


@pytest.mark.parametrize("retry", [{}, {"retry": {"maxAttempts": 2}}])
def test_the_job_is_the_cron_jobs_own_and_retries_itself_unless_the_task_does(retry):
    world = shared(prepareAhead="1m", **retry)
    template = world.cron_spec["jobTemplate"]
    world.edit_cron_job(jobTemplate={"spec": template["spec"] | {"ttlSecondsAfterFinished": 5}})
    world.run_until("10:00")
    [job] = world.manifests
    owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": "task", "uid": "cron-uid"}
    assert job["metadata"]["ownerReferences"] == [owner | {"controller": True}]
    assert job["metadata"]["name"] == f"task-{int(world.now.timestamp()) // 60}"
    spec, pod = job["spec"], job["spec"]["template"]["spec"]
    retries = (0, "Never") if retry else (None, "OnFailure")
    assert (spec.get("backoffLimit"), pod["restartPolicy"]) == retries
    assert (spec["ttlSecondsAfterFinished"], "schedulingGates" in pod) == (5, False)
    assert [each["name"] for each in world.cron_job.active] == [job["metadata"]["name"]]
    world.finish(1)
    assert world.status.phase == ("Retrying" if retry else "Scheduled")


def test_no_slot_is_reserved_in_its_last_two_seconds():
    world = shared()
    world.restart_at("09:59:58")
    assert world.cron_job.mark is None


def test_an_every_schedule_is_left_to_the_cron_job():
    world = shared("@every 1h")
    world.run_for("2h")
    assert (world.status.condition("Stalled").reason, world.cron_job.mark) == ("CannotShare", None)


@pytest.mark.parametrize("value", ["suspend 1h", "skip"])
def test_a_watching_task_refuses_to_hold_slots_back(value):
    world = shared(ref={"name": "task", "mode": "Watch"})
    assert world.request(value).reason == "OnlyWatches"
    assert "only while an operator" in shared().request(value).message


@pytest.mark.parametrize(
    ("mode", "fields"),
    [
        ("Share", {"catchUp": "All"}),
        ("Share", {"trigger": {"onExcept": "NextWeekday"}}),
        ("Share", {"trigger": {"every": "1h"}}),
        ("Watch", {"suspend": True}),
    ],
)
def test_what_a_mode_cannot_do_is_refused(mode, fields):
    with pytest.raises(ValidationError, match="mode"):
        TaskSpec.model_validate({"cronJobRef": {"name": "a", "mode": mode}} | fields)


def test_the_tasks_jobs_go_with_its_cron_job_but_not_after_a_typo():
    world = FollowingWorld()
    world.run_until("10:00")
    cron_job, world.cron_job = world.cron_job, None
    world.edit(cronJobRef={"name": "typo"})
    assert len(world.jobs) == 1
    world.edit(cronJobRef={"name": cron_job.name})
    assert world.jobs == {}


@pytest.mark.parametrize(("limit", "jobs", "result"), [(3, 2, None), (0, 1, "Failed")])
def test_a_new_leader_makes_no_job_again_that_a_history_limit_may_have_deleted(limit, jobs, result):
    world = shared()
    world.edit_cron_job(successfulJobsHistoryLimit=limit)
    world.run_until("10:00")
    world.status.active[0].attempts[0].job_uid = None  # The leader died before it wrote that.
    world.jobs.clear()
    world.restart_at("10:00:20")
    world.run_until("10:01")
    assert (len(world.manifests), world.status.last_result) == (jobs, result)


@pytest.mark.parametrize(
    ("limit", "code", "made_again"),
    [(0, None, False), (0, 403, True), (3, None, True)],
    ids=["no answer, no history", "refused, no history", "no answer, a history"],
)
def test_a_job_that_may_have_come_and_gone_is_not_made_again(limit, code, made_again):
    world = shared()
    world.edit_cron_job(successfulJobsHistoryLimit=limit)
    world.refusal, world.refusal_code = "no Job", code
    world.run_until("10:00")
    world.refusal = None
    world.run_until("10:01")
    assert world.started == (["10:00"] if made_again else [])
    assert ("is unknown" in str(world.status.dead_letters)) != made_again


def test_a_new_leader_does_not_make_a_job_that_a_history_limit_of_0_may_have_deleted():
    world = shared()
    world.edit_cron_job(successfulJobsHistoryLimit=0)
    world.refused = (CreateJob,)
    world.run_until("10:00")
    world.refused = ()
    world.restart_at("10:00:20")
    world.run_until("10:01")
    assert not world.started
    assert "is unknown" in world.status.dead_letters[0].attempts[0].message
