"""`trigger.afterTask`: one task runs for each slot that another has succeeded for."""

import itertools
from datetime import timedelta

import pytest

from ontick.api.advances import Advances
from ontick.api.status import TaskStatus
from ontick.controller.cache.tasks import TaskCache
from ontick.controller.keys import TaskKey
from ontick.core.snapshot import Upstream
from tests.unit.world import World

HOURLY = {"cron": "0 * * * *"}
AFTER = {"afterTask": "backup"}
NO_TIMEOUT = {"pendingTimeout": "30d"}  # These tests finish Jobs without starting their pods.
UIDS = itertools.count()


class Follower(World):
    """It shares its clock with the world of the task that it follows."""

    def __init__(self, backup, trigger=None, **spec):
        self.backup, self.chain = backup, ("task", "backup")
        spec |= NO_TIMEOUT | {"trigger": AFTER | (trigger or {})}
        super().__init__(created=backup.now.isoformat(), **spec)

    @property
    def upstream(self):
        return self.backup and Upstream(
            uid=self.backup.task.metadata.uid,
            created=self.backup.task.metadata.creation_timestamp,
            advances=self.backup.status.advances or Advances(),
            chain=self.chain,
            has_slots=self.backup.task.spec.trigger is not None,
        )

    def backup_succeeds(self, *times):
        for time in times:
            self.backup.run_until(time)
            self.backup.finish()
            self.run_until(time)
            self.settle()

    def skipped(self):
        last = self.status.last_skipped
        return last and (last.reason, f"{last.scheduled_time:%H:%M}", last.count)


def new_backup(**fields):
    backup = World(**{"trigger": HOURLY, "retry": {"maxAttempts": 1}} | NO_TIMEOUT | fields)
    backup.task.metadata.uid = f"backup-{next(UIDS)}"
    return backup


@pytest.fixture
def backup():
    return new_backup()


def test_a_success_starts_the_follower_for_the_same_slot(backup):
    verify = Follower(backup)
    assert (verify.status.phase, verify.status.waiting_reason) == ("Scheduled", "AfterTask")
    assert verify.next_wake is None

    verify.backup_succeeds("10:20")

    assert verify.variables()["ONTICK_IDEMPOTENCY_KEY"] == "team/task/2027-01-07T10:00:00Z"
    verify.finish()
    assert (verify.started, verify.status.upstream.waiting) == (["10:00"], [])


def test_every_run_that_ends_during_a_restart_of_the_operator_is_followed():
    backup = new_backup(concurrencyPolicy="Allow")
    verify = Follower(backup, catchUp="All", concurrencyPolicy="Allow")
    backup.run_until("18:00")
    backup.operator_up, backup.advances_seen = False, verify.status.upstream.count
    for job in list(backup.jobs):
        backup.finish(job=job)
    backup.restart_at("18:10")
    verify.restart_at("18:10")
    assert (verify.started, verify.status.counts.missed) == (backup.started, 0)
    assert len(verify.started) == 9

    backup.advances_seen = verify.status.upstream.count
    verify.backup_succeeds("19:10")
    assert len(backup.status.advances.recent) == 5


def test_a_follower_of_a_task_with_no_trigger_is_stalled_until_that_has_one():
    backup = new_backup(trigger=None)
    verify = Follower(backup)
    assert verify.status.condition("Stalled").reason == "InvalidTrigger"
    backup.edit(trigger=HOURLY)
    verify.settle()
    verify.backup_succeeds("10:20")
    assert verify.started == ["10:00"]


def test_a_follower_that_loses_its_status_and_has_no_jobs_repeats_no_slot(backup):
    verify = Follower(backup, historyLimit=0, catchUp="All")
    for time in ("10:20", "11:20", "12:20"):
        verify.backup_succeeds(time)
        verify.finish()
    verify.run_for("1m")
    assert verify.jobs == {}
    verify.task.status, verify.had_status = TaskStatus(), True
    verify.settle()
    assert verify.skipped() == ("StatusLost", "12:00", 1)
    verify.backup_succeeds("13:20")
    assert verify.started == ["10:00", "11:00", "12:00", "13:00"]


def test_a_follower_can_be_followed(backup):
    verify = Follower(backup)
    report = Follower(verify)
    verify.backup_succeeds("10:20")
    report.backup_succeeds("10:30")
    assert report.started == ["10:00"]


def test_a_failure_starts_nothing_until_its_replay_succeeds(backup):
    verify = Follower(backup)
    backup.run_until("10:10")
    backup.finish(1)
    verify.settle()
    assert verify.started == []
    backup.request("replay 1")
    verify.backup_succeeds("10:40")
    assert verify.started == ["10:00"]


def test_a_requested_run_an_older_slot_and_partial_work_are_no_advance():
    backup = new_backup(parameters=[{"name": "ONLY", "default": "", "pattern": ".*"}])
    verify = Follower(backup, concurrencyPolicy="Allow")
    backup.request("backfill 2027-01-07T09:00 2027-01-07T09:00 ONLY=acme")
    verify.backup_succeeds("09:59:50", "10:10")
    for request in ("run", "backfill 2027-01-07T08:00 2027-01-07T08:00"):
        backup.request(request)
        verify.backup_succeeds("10:20")
    assert backup.status.counts.succeeded == 4
    assert (verify.started, verify.skipped()) == (["10:00"], None)


def test_two_successes_that_are_recorded_in_one_write_are_two_advances():
    backup = new_backup(concurrencyPolicy="Allow")
    verify = Follower(backup)
    backup.run_until("11:10")
    backup.operator_up = False
    for job in list(backup.jobs):
        backup.finish(job=job)
    backup.restart_at("11:20")
    verify.run_until("11:20")
    verify.settle()
    assert (verify.started, verify.skipped()) == (["11:00"], ("Superseded", "10:00", 1))


def test_jitter_and_lateness_count_from_the_success(backup):
    verify = Follower(backup, {"jitter": "10m"}, maxLateness="1m")
    verify.backup_succeeds("10:40")
    due = verify.status.next_run_time
    assert verify.time("10:40") < due < verify.time("10:50") and verify.started == []
    verify.run_until("10:50")
    assert (verify.started, verify.status.active[0].start_time) == (["10:00"], due)

    verify.backup_succeeds("11:10")
    verify.run_until("11:30")
    assert verify.skipped() == ("TooLate", "11:00", 1)


def test_except_judges_the_slot_and_leaves_older_ones_open(backup):
    verify = Follower(backup, {"except": ["0 12 * * *", "20 * * * *"]}, catchUp="All")
    verify.backup_succeeds("10:20", "11:20", "12:20")
    assert (verify.skipped(), verify.status.counts.skipped) == (("Excluded", "12:00", 1), 1)
    verify.finish()
    assert verify.started == ["10:00", "11:00"]


@pytest.mark.parametrize(
    ("policy", "started", "skipped"),
    [
        ({}, ["10:00", "12:00"], ("Superseded", "11:00", 1)),
        ({"catchUp": "All"}, ["10:00", "11:00"], None),
        ({"concurrencyPolicy": "Skip"}, ["10:00"], ("RunActive", "12:00", 2)),
    ],
)
def test_successes_that_meet_an_active_run_follow_the_policy(backup, policy, started, skipped):
    verify = Follower(backup, **policy)
    verify.backup_succeeds("10:20", "11:20", "12:20")
    verify.finish()
    assert (verify.started, verify.skipped()) == (started, skipped)


def test_resuming_goes_by_the_time_of_the_success(backup):
    verify = Follower(backup, suspend=True)
    verify.backup_succeeds("10:20")
    verify.run_until("11:10")
    verify.edit(suspend=False)
    verify.backup_succeeds("11:20")
    assert (verify.started, verify.skipped()) == (["11:00"], ("Suspended", "10:00", 1))


def test_a_request_skips_the_next_success(backup):
    verify = Follower(backup)
    assert verify.request("skip").state == "Accepted"
    verify.backup_succeeds("10:20", "11:20")
    assert (verify.started, verify.skipped()) == (["11:00"], ("Requested", "10:00", 1))


def test_a_backfill_is_refused(backup):
    assert Follower(backup).request("backfill 2027-01-01 2027-01-02").reason == "NoSlots"


def test_a_new_follower_takes_the_next_success_even_of_an_earlier_slot(backup):
    Follower(backup).backup_succeeds("10:20")
    assert Follower(backup).started == []  # Created again in the very second of that success.
    backup.run_until("11:10")
    verify = Follower(backup)
    verify.backup_succeeds("11:20")
    assert (verify.started, verify.skipped()) == (["11:00"], None)


def test_an_upstream_that_is_created_again_repeats_nothing(backup):
    verify = Follower(backup, concurrencyPolicy="Allow")
    verify.backup_succeeds("10:20")
    verify.backup = None
    verify.settle()
    assert verify.status.condition("Stalled").reason == "UnknownTask"

    verify.backup = new_backup(created="2027-01-07T10:30:00Z")
    verify.backup.request("backfill 2027-01-07T10:00 2027-01-07T10:00")
    verify.backup_succeeds("10:40", "11:20")
    assert (verify.started, verify.skipped()) == (["10:00", "11:00"], ("OutOfOrder", "10:00", 1))


def test_an_upstream_that_is_restored_with_its_status_adds_nothing(backup):
    verify = Follower(backup)
    verify.backup_succeeds("10:20")
    verify.backup = new_backup(created="2027-01-07T10:30:00Z")
    verify.backup.task.status = backup.status
    verify.finish()
    assert (verify.started, verify.skipped()) == (["10:00"], None)


@pytest.mark.parametrize("seen_empty", [False, True])
def test_an_upstream_whose_status_is_rebuilt_loses_no_success_and_adds_none(seen_empty):
    backup = World(trigger=HOURLY, historyLimit=1, **NO_TIMEOUT)
    verify = Follower(backup, concurrencyPolicy="Allow")
    verify.backup_succeeds("10:20", "11:20")
    backup.run_until("12:10")
    verify.run_until("12:15")
    backup.operator_up, backup.task.status = False, TaskStatus()
    backup.finish()
    if seen_empty:
        verify.settle()
    backup.restart_at("12:15")
    verify.settle()
    assert (verify.started, verify.skipped()) == (["10:00", "11:00", "12:00"], None)


def test_a_missing_upstream_gets_a_moment_to_arrive(backup):
    verify = Follower(backup)
    verify.backup = None
    verify.settle()
    assert verify.status.phase == "Scheduled"
    verify.run_for("5s")
    assert verify.status.condition("Stalled").reason == "UnknownTask"


def test_an_edit_to_another_upstream_counts_what_waited(backup):
    verify = Follower(backup)
    verify.backup_succeeds("10:20", "11:20")
    verify.backup = other = new_backup()
    other.restart_at("11:10")
    other.finish()
    verify.edit(trigger={"afterTask": "other"})
    verify.finish()
    assert (verify.started, verify.skipped()) == (["10:00"], ("ScheduleChanged", "11:00", 1))


def test_a_cycle_stalls_the_task_until_it_is_broken(backup):
    verify = Follower(backup)
    verify.chain = ("task", "backup", "task")
    verify.settle()
    assert verify.status.condition("Stalled").reason == "InvalidTrigger"
    verify.chain = ("task", "backup", "other", "backup")
    verify.backup_succeeds("10:20")
    assert verify.started == ["10:00"]


@pytest.mark.parametrize(("seen", "waiting"), [(True, 100), (False, 4)])
def test_successes_beyond_the_lists_are_counted(seen, waiting):
    backup = new_backup(trigger={"every": "1m"}, historyLimit=0)
    verify = Follower(backup, suspend=True, catchUp="All")
    verify.operator_up = seen
    for _ in range(103):
        verify.backup_succeeds((backup.now + timedelta(minutes=1)).isoformat())
    verify.restart_at("12:00")
    assert len(verify.status.upstream.waiting) == waiting
    reason, _, count = verify.skipped()
    assert (reason, count, verify.status.counts.missed) == ("BacklogFull", *[103 - waiting] * 2)


def test_the_cache_wakes_followers_only_for_news():
    woken, versions = [], itertools.count(1)
    cache = TaskCache(lambda key: woken.append(key.name))

    def stored(name, after=None, count=0, namespace="team"):
        metadata = {"name": name, "namespace": namespace, "uid": name, "generation": 1}
        metadata["resourceVersion"] = str(next(versions))
        metadata["creationTimestamp"] = "2027-01-01T00:00:00Z"
        spec = {"image": "work"} | ({"trigger": {"afterTask": after}} if after else {})
        return {"metadata": metadata, "spec": spec, "status": {"advances": {"count": count}}}

    def wakes(change, task):
        woken.clear()
        change(task)
        return set(woken) - {task["metadata"]["name"]}

    for task in (stored("c", "b"), stored("b", "a"), stored("x", "a", namespace="other")):
        cache.put(task)
    assert wakes(cache.put, stored("a")) == {"b"}
    assert wakes(cache.put, stored("a")) == set()
    assert wakes(cache.refresh, stored("a", count=1)) == {"b"}
    assert cache.advances_seen(TaskKey("team", "a")) == 0
    caught_up = stored("b", "a")
    caught_up["status"]["upstream"] = {"name": "a", "uid": "a", "count": 1}
    cache.put(caught_up)
    assert [cache.advances_seen(TaskKey("team", name)) for name in "ac"] == [1, None]
    assert wakes(cache.put, stored("a", "c", count=1)) == {"b", "c"}
    follower, _ = cache.entries[TaskKey("team", "c")].parse()
    assert cache.upstream_of(follower).chain == ("c", "b", "a", "c")
    assert wakes(cache.remove, stored("a")) == {"b", "c"}
