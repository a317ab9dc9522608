"""Which finished Jobs stay, and when they give way."""

from ontick.core.actions import CreateJob
from ontick.core.reports import Notice
from tests.unit.world import World

QUOTA = (
    'jobs.batch "task" is forbidden: exceeded quota: team, requested: count/jobs.batch=1, '
    "used: count/jobs.batch=3, limited: count/jobs.batch=3"
)


def running(**spec):
    world = World(retry={"maxAttempts": 3, "backoff": "Fixed", "delay": "10s"}, **spec)
    world.request("run")
    return world


def fail(world, times):
    for _ in range(times):
        world.finish(1)
        world.run_for("10s")


def kept(world):
    return ["-".join(name.split("-")[-2:]) for name in world.jobs]


def gave_way(world):
    notices = world.did(Notice)
    return [(each.run, each.attempt) for each in notices if each.reason == "KeptJobDeleted"]


def test_by_default_every_failed_job_stays():
    world = running()
    fail(world, 2)
    world.finish(0)
    assert kept(world) == ["1-1", "1-2", "1-3"]


def test_dead_letters_outlast_their_jobs_and_can_still_be_replayed():
    world = running(failedJobsHistoryLimit=1)
    fail(world, 3)
    world.request("run")
    fail(world, 3)
    assert [run.id for run in world.status.dead_letters] == [2, 1]
    assert kept(world) == ["2-1", "2-2", "2-3"]
    world.request("replay 1")
    world.finish(0)
    assert [(run.id, run.state) for run in world.status.history] == [(1, "Succeeded")]


def test_a_dead_letter_whose_jobs_are_to_be_kept_is_not_dropped():
    world = running(deadLetterLimit=0, failedJobsHistoryLimit=1)
    fail(world, 3)
    assert (len(world.status.dead_letters), len(world.jobs)) == (1, 3)


def test_with_last_a_failed_job_stays_only_until_the_next_attempt():
    world = running(keepFailedJobs="Last")
    world.finish(1)
    assert kept(world) == ["1-1"]
    world.run_for("10s")
    fail(world, 1)
    world.finish(0)
    assert kept(world) == ["1-3"]
    assert [attempt.exit_code for attempt in world.status.history[0].attempts] == [1, 1, 0]
    assert gave_way(world) == []


def test_with_last_a_dead_letter_keeps_one_job_and_a_cancelled_run_none():
    world = running(keepFailedJobs="Last")
    fail(world, 3)
    world.request("run")
    world.finish(1)
    world.request("cancel 2")
    assert [run.state for run in world.status.history] == ["Cancelled"]
    assert kept(world) == ["1-3"]


def test_kept_jobs_give_way_to_a_quota_one_at_a_time_and_oldest_first():
    world = running()
    fail(world, 3)
    world.refusal = QUOTA
    world.request("run")
    world.run_for("2s")
    assert kept(world) == ["1-2", "1-3"]

    world.run_for("3s")
    world.refusal = None
    world.run_for("5s")
    assert kept(world) == ["1-3", "2-1"]
    assert gave_way(world) == [(1, 1), (1, 2)]
    assert len(world.status.dead_letters[0].attempts) == 3


def test_no_job_gives_way_to_another_refusal():
    world = running()
    fail(world, 3)
    world.refusal = "admission webhook denied the request"
    world.request("run")
    world.run_for("1m")
    assert kept(world) == ["1-1", "1-2", "1-3"]


def test_no_job_gives_way_before_a_staged_run_is_due():
    world = World(trigger={"cron": "0 * * * *"}, prepareAhead="5m")
    world.run_until("10:00")
    world.finish(0)
    world.refusal = QUOTA
    world.run_until("10:59:59")
    assert len(world.did(CreateJob)) > 1
    assert kept(world) == ["1-1"]
    world.run_until("11:00:02")
    assert gave_way(world) == [(1, 1)]


def test_a_job_names_its_slot_as_a_cronjobs_does():
    world = World(trigger={"cron": "0 11 * * *", "timeZone": "Europe/Berlin"})
    world.run_until("10:00")
    annotations = world.manifests[0]["metadata"]["annotations"]
    slot = annotations["batch.kubernetes.io/cronjob-scheduled-timestamp"]
    assert slot == "2027-01-07T11:00:00+01:00"
