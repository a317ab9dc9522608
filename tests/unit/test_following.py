"""Which of a CronJob and its task runs a slot."""

from dataclasses import replace

import pytest

from ontick.api.names import MIGRATED_FROM_ANNOTATION
from ontick.core.cronjob.facts import Mark
from ontick.core.cronjob.managers import manager_of
from ontick.core.reports import Notice
from ontick.core.workload.job import Ending, Job
from tests.unit.following_world import FollowingWorld, template


def stall(world):
    stalled = world.status.condition("Stalled")
    return stalled.reason if stalled else None


def test_the_task_waits_a_moment_and_then_carries_on_from_the_cron_jobs_last_slot():
    world = FollowingWorld(last="09:20", catchUp="All", concurrencyPolicy="Allow")
    slot, done = world.time("09:30"), Ending(succeeded=True, reason="", message="", time=None)
    world.owned = [
        Job(name="a", uid="a", resource_version="1", created=slot, slot=slot, ending=done)
    ]
    assert (world.status.waiting_reason, stall(world), world.started) == ("TakingOver", None, [])
    world.run_until("10:00")
    assert world.started == ["09:40", "09:50", "10:00"]
    assert world.cron_job.last_schedule_time == world.time("10:00")
    assert "TemplateOverridden" not in {notice.reason for notice in world.did(Notice)}


@pytest.mark.parametrize(("last", "first"), [(None, "10:00:10"), ("09:07", "10:07")])
def test_a_fixed_rate_keeps_the_cron_jobs_phase(last, first):
    world = FollowingWorld(schedule="@every 1h", last=last)
    world.run_for("10s")
    assert world.status.next_run_time == world.time(first)


def test_an_active_cron_job_stops_new_slots_but_no_retry_or_request():
    world = FollowingWorld()
    world.run_until("10:00")
    world.edit_cron_job(suspend=False)
    assert (stall(world), world.status.next_run_time) == ("CronJobActive", None)
    world.finish(1)
    world.cron_job_runs("10:10")
    world.finish()
    world.request("run")
    assert world.started == ["10:00", "10:00", "10:10"]
    assert [run.origin for run in world.status.runs()] == ["Request", "Schedule"]
    assert world.cron_job.last_successful_time == world.time("10:10")


def test_the_cron_jobs_slots_are_neither_repeated_nor_counted_despite_edits():
    world = FollowingWorld(suspend=False, catchUp="All")
    world.cron_job_runs("10:00")
    world.edit_cron_job(schedule="*/5 * * * *")
    world.cron_job_runs("10:05")
    world.run_until("10:09:58")
    world.edit_cron_job(suspend=True)
    world.run_until("10:11")
    assert (world.started, world.status.last_skipped) == (["10:10"], None)


def test_an_edit_during_a_hand_over_does_not_name_a_slot_as_missed_that_then_runs():
    world = FollowingWorld(suspend=False)
    world.cron_job_runs("10:00")
    world.operator_up = False
    world.edit_cron_job(suspend=True)
    world.run_until("10:40:01")
    world.edit_cron_job(schedule="*/20 * * * *")
    world.restart_at("10:40:07")
    world.run_for("10s")
    last = world.status.last_skipped
    assert (world.started, last.scheduled_time, last.count) == (["10:40"], world.time("10:30"), 3)


def test_an_edit_of_the_cron_job_is_an_edit_of_the_task():
    world = FollowingWorld(prepareAhead="1m")
    world.run_until("09:59:50")
    world.edit_cron_job(**template("billing:2"))
    [job] = world.jobs.values()
    pod = world.manifests[-1]["spec"]["template"]["spec"]
    assert (job.purpose.run, pod["containers"][0]["image"]) == (2, "billing:2")
    world.edit_cron_job(schedule="55 * * * *")
    assert (world.status.next_run_time, world.status.active) == (world.time("10:55"), [])


def test_the_cron_jobs_time_moves_for_a_skipped_slot_but_not_for_a_request_or_backfill():
    world = FollowingWorld(concurrencyPolicy="Skip")
    world.run_for("10s")
    world.request("backfill 2027-01-07T08:00:00Z 2027-01-07T08:00:00Z")
    world.request("run")
    assert (world.started, world.cron_job.last_schedule_time) == (["08:00"], world.time("09:50"))
    world.run_until("10:00")
    assert (world.status.counts.skipped, world.cron_job.last_schedule_time) == (1, world.now)


def test_a_slot_that_was_handed_back_runs_if_the_cron_job_never_took_it():
    world = FollowingWorld()
    world.updates_fail = True
    world.run_until("10:00:01")
    assert (len(world.status.active), world.started) == (1, [])
    world.updates_fail = False
    world.edit_cron_job(suspend=False)
    assert world.status.history[0].reason == "HandedBack"
    world.edit_cron_job(suspend=True)
    world.run_until("10:01")
    assert world.started == ["10:00"]


@pytest.mark.parametrize("change", ["made again", "no longer followed"])
def test_a_claimed_slot_does_not_run_once_nothing_can_tell_whether_the_cron_job_ran_it(change):
    world = FollowingWorld()
    world.updates_fail = True
    world.run_until("10:00:01")
    world.updates_fail = False
    if change == "made again":
        world.cron_job = replace(
            world.cron_job, uid="new", created=world.now, last_schedule_time=None
        )
        world.settle()
    else:
        world.cron_job = None
        world.edit(cronJobRef=None, image="billing:1", trigger={"cron": "*/10 * * * *"})
    world.run_until("10:10")
    assert world.started == ["10:10"]
    assert (world.status.counts.missed, world.status.last_skipped.reason) == (1, "NotSeen")


def test_a_slot_that_a_task_of_another_shard_got_first_is_not_run():
    world = FollowingWorld()
    world.updates_fail = True
    world.run_until("10:00")
    mark = Mark(world.now, "another-task")
    world.cron_job = replace(world.cron_job, mark=mark, last_schedule_time=world.now)
    world.run_until("10:01")
    assert (world.started, world.status.next_run_time) == ([], world.time("10:10"))


def test_the_slots_between_a_deleted_cron_job_and_its_successor_are_counted():
    world = FollowingWorld()
    world.run_for("10s")
    old, world.cron_job = world.cron_job, None
    world.settle()
    world.run_until("10:15")
    assert (stall(world), world.status.schedule) == ("CronJobMissing", "*/10 * * * *")
    world.cron_job = replace(old, uid="new", created=world.now, last_schedule_time=None)
    world.settle()
    world.run_until("10:20")
    skipped = world.status.last_skipped
    assert (world.started, skipped.reason, skipped.count) == (["10:20"], "CronJobMissing", 2)


@pytest.mark.parametrize("mode", ["Exclusive", None])
def test_with_a_mode_a_later_policy_of_the_cron_job_applies(mode):
    world = FollowingWorld(cronJobRef={"name": "task", "mode": mode}, retry={"delay": "1s"})
    job = template("billing:2")
    job["jobTemplate"]["spec"]["backoffLimit"] = 0
    world.edit_cron_job(concurrencyPolicy="Replace", failedJobsHistoryLimit=0, **job)
    world.run_until("10:00")
    world.finish(1)
    assert len(world.status.dead_letters) == (1 if mode else 0)
    inherited = world.status.inherited or []
    assert ({each.field: each.value for each in inherited}.get("concurrencyPolicy")) == (
        mode and "Replace"
    )
    world.cron_job = None
    world.settle()
    assert (world.status.inherited or []) == inherited


def test_a_trigger_with_a_kind_replaces_the_schedule():
    world = FollowingWorld(schedule="nonsense", trigger={"cron": "3 * * * *"})
    world.run_until("10:03")
    assert world.started == ["10:03"]


@pytest.mark.parametrize("migrated", [True, False])
def test_only_a_migrated_task_stands_back_for_a_cron_job_of_its_name(migrated):
    world = FollowingWorld(
        image="work", trigger={"cron": "*/10 * * * *"}, concurrencyPolicy="Allow"
    )
    if migrated:
        world.task.metadata.annotations[MIGRATED_FROM_ANNOTATION] = "cron-uid"
    world.edit_cron_job(suspend=False)
    assert stall(world) == ("CronJobActive" if migrated else None)
    world.cron_job_runs("10:00")
    world.edit_cron_job(suspend=True)
    world.run_until("10:10")
    assert world.started == (["10:10"] if migrated else ["10:00", "10:10"])
    assert world.status.cron_job is None
    # If somebody resumes the source of a copy, it must not repeat the copy's last slot.
    assert world.cron_job.last_schedule_time == world.time("10:10" if migrated else "10:00")
    assert "controller" not in world.manifests[-1]["metadata"]["ownerReferences"][0]


@pytest.mark.parametrize(
    ("metadata", "tool"),
    [
        ({"labels": {"app.kubernetes.io/managed-by": "Helm"}}, "Helm"),
        ({"labels": {"helm.toolkit.fluxcd.io/name": "a"}}, "Flux"),
        ({"annotations": {"argocd.argoproj.io/tracking-id": "a"}}, "Argo CD"),
        ({"managedFields": [{"manager": "argocd-controller"}]}, "Argo CD"),
        ({"labels": {"app.kubernetes.io/instance": "a"}}, None),
    ],
)
def test_the_tool_that_applies_a_cron_job_is_recognised(metadata, tool):
    assert manager_of(metadata) == tool
