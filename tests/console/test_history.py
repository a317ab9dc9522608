"""What the recorder stores, on SQLite and on PostgreSQL."""

import asyncio
import copy
import random
from collections import Counter
from datetime import timedelta
from functools import partial

import pytest
from sqlalchemy import event

from ontick.api.status import TaskStatus
from ontick.console.current import CurrentTask
from ontick.console.recorder import retention
from ontick.console.recorder.backlog import Backlog, Changed, Removed
from ontick.console.storage import tables
from ontick.console.storage.database import DatabaseError
from ontick.core.schedule import jitter_offset
from tests.console.rig import EVERY_MINUTE, Rig, one_try, run, watched
from tests.unit.world import World


async def test_a_run_has_one_row_from_its_start_to_its_end(rig):
    world = World(trigger={"cron": "0 * * * *", "jitter": "10m"}, prepareAhead="30m")
    await rig.see(world)
    assert world.status.active[0].state == "Staged"
    assert rig.runs == []

    world.run_until("10:10")
    await rig.see(world)
    assert rig.runs == [(1, "Running")]
    world.finish()
    await rig.see(world)
    await rig.see(world)

    (row,) = rig.rows(tables.runs)
    jitter = jitter_offset(world.task.spec.trigger, "team", "task")
    assert row.body == world.status.history[0].to_json()
    assert (row.state, row.time) == ("Succeeded", world.time("10:00") + jitter)
    assert (row.duration, row.lateness) == (600 - jitter.total_seconds(), 0)
    assert [attempt.log_state for attempt in rig.rows(tables.attempts)] == ["Wanted"]
    assert rig.gaps == []


async def test_a_null_in_the_trigger_means_unset(rig):
    world = World(trigger={"cron": "0 * * * *", "afterTask": None})
    world.run_until("10:01")
    world.finish()
    await rig.see(world)

    assert [row.lateness for row in rig.rows(tables.runs)] == [0]


async def test_attempts_stay_after_the_status_stops_listing_them(rig):
    await rig.restart(log_bytes=0)
    world = World(retry={"maxAttempts": 25, "delay": "1s", "maxDelay": "1s"})
    world.request("run")
    for number in range(1, 26):
        world.finish(number)
        await rig.see(world)
        world.run_for("2s")

    assert len(world.status.dead_letters[0].attempts) == 20
    attempts = rig.rows(tables.attempts)
    assert [attempt.body["exitCode"] for attempt in attempts] == list(range(1, 26))
    assert {attempt.log_state for attempt in attempts} == {"NotKept"}


async def test_a_replay_continues_its_run(rig):
    world = one_try()
    run(world, 1)
    await rig.see(world)
    world.request("replay 1")
    await rig.see(world)
    assert rig.runs == [(1, "Running"), (1, "Failed")]
    world.run_for("5s")
    world.finish(2)
    await rig.see(world)
    world.request("replay 1")  # The console sees nothing of this replay but its end.
    world.run_for("5s")
    world.finish()
    await rig.see(world)

    assert (rig.runs, rig.gaps) == ([(1, "Succeeded"), (1, "Failed"), (1, "Failed")], [])
    assert [attempt.body["exitCode"] for attempt in rig.rows(tables.attempts)] == [1, 2, 0]


async def test_a_stretch_of_slots_is_one_gap_that_grows(rig):
    world = World(trigger=EVERY_MINUTE, concurrencyPolicy="Skip")
    for time in ("10:00", "10:01", "10:02", "10:05"):
        world.run_until(time)
        await rig.see(world)
    assert rig.gaps == [("Skipped", 5)]

    world.finish()
    world.run_until("10:13")
    await rig.see(world)
    world.finish()
    world.restart_at("10:20")
    await rig.see(world)
    assert rig.gaps == [("Skipped", 5), ("Skipped", 7), ("Missed", 6)]
    assert [gap.reason for gap in rig.rows(tables.gaps)] == ["RunActive"] * 2 + ["Superseded"]


async def test_what_the_status_no_longer_lists_is_a_gap_with_its_counts(rig):
    world = one_try(historyLimit=2, deadLetterLimit=1)
    run(world)
    await rig.see(world)
    last_seen = rig.now
    await rig.restart()
    for code in (0, 1, 0, 0, 1, 0, 1):
        run(world, code)
    await rig.see(world)

    assert rig.runs == [(1, "Succeeded"), (5, "Succeeded"), (7, "Succeeded"), (8, "Failed")]
    assert rig.gaps == [("Unrecorded", {"succeeded": 2, "failed": 2})]
    (gap,) = rig.rows(tables.gaps)
    assert (gap.since, gap.time, gap.count) == (last_seen, world.now, 4)


async def test_the_counts_tell_how_a_run_ended_that_the_status_does_not_keep(rig):
    world = one_try(trigger=EVERY_MINUTE, historyLimit=0, deadLetterLimit=0)
    for time, code in (("10:00:10", 0), ("10:01:20", 1)):
        world.run_until(time)
        await rig.see(world)
        world.finish(code)
        await rig.see(world)
    assert (rig.runs, rig.gaps) == ([(1, "Succeeded"), (2, "Failed")], [])
    assert [row.duration for row in rig.rows(tables.runs)] == [10, 20]

    world.run_until("10:02")
    await rig.see(world)
    world.finish(1)
    world.run_until("10:03")
    world.finish()
    await rig.see(world)
    assert rig.runs[2:] == [(3, "Unknown")]
    assert rig.gaps == [("Unrecorded", {"succeeded": 1, "failed": 1})]


@pytest.mark.parametrize("seed", range(12))
async def test_every_run_and_slot_is_accounted_for_once_whatever_the_console_misses(
    seed, sqlite_url
):
    chance = random.Random(seed)
    world = one_try(
        trigger=EVERY_MINUTE,
        concurrencyPolicy=chance.choice(["Forbid", "Skip"]),
        maxLateness=chance.choice(["150s", "1h"]),
        historyLimit=chance.randrange(3),
        deadLetterLimit=chance.randrange(3),
    )
    async with Rig(sqlite_url) as rig:
        for _ in range(60):
            match chance.choice(["wait", "wait", "end", "end", "end", "outage", "suspend"]):
                case "wait":
                    world.run_for(f"{chance.randrange(200)}s")
                case "end" if world.status.active:
                    world.finish(chance.choice([0, 0, 1]))
                case "outage":
                    world.restart_at((world.now + timedelta(minutes=6)).isoformat())
                case "suspend":
                    world.edit(suspend=chance.random() < 0.3)
            if chance.random() < (seed % 4 + 1) / 5:
                await rig.see(world)
        await rig.see(world)

        totals = rig.totals()
        del totals["running"], totals["unknown"]
        assert totals == Counter(world.status.counts.to_json() | {"droppedDeadLetters": 0})
        assert min(totals["succeeded"], totals["missed"] + totals["skipped"]) > 0


async def test_history_outlives_a_task_that_is_deleted_or_made_again(rig):
    first, second = one_try(), one_try()
    run(first)
    first.request("run")
    await rig.see(first)
    rig.current.remove(watched(first))
    second.request("run")
    await rig.see(second, uid="second")
    assert rig.runs == [(1, "Succeeded"), (2, "Unknown"), (1, "Running")]

    await rig.restart()
    await rig.list()
    assert rig.runs == [(1, "Succeeded"), (2, "Unknown"), (1, "Unknown")]
    assert {attempt.log_state for attempt in rig.rows(tables.attempts)} == {"Wanted"}


async def test_a_task_that_leaves_the_scope_and_returns_is_not_counted_twice(rig):
    world = one_try(historyLimit=1)
    run(world)
    run(world)
    world.request("run")
    await rig.see(world)
    await rig.list()
    await rig.see(world)
    assert rig.runs == [(2, "Succeeded"), (3, "Running")]
    assert rig.gaps == [("Unrecorded", {"succeeded": 1})]


async def test_replicas_record_each_run_once_even_if_one_is_behind(rig):
    world, versions = one_try(trigger=EVERY_MINUTE, historyLimit=1), []
    for minute in range(10):
        world.run_until(f"10:0{minute}")
        versions.append(watched(world))
        world.finish()
        versions.append(watched(world))

    async def follow(replica):
        for version in versions:
            await replica.put(version)

    async with Rig(rig.url) as second, Rig(rig.url) as late:
        await asyncio.gather(follow(rig), follow(second))
        await late.put(*versions[:3])
    assert (rig.runs, rig.gaps) == ([(number, "Succeeded") for number in range(1, 11)], [])
    assert rig.metric("runs_recorded_total") + second.metric("runs_recorded_total") == 10


async def test_a_restart_accepts_the_lower_versions_of_a_restored_cluster(rig):
    world = one_try()
    run(world)
    await rig.see(world)
    rig.now += timedelta(hours=1)
    await rig.restart()
    await rig.list(watched(world, resourceVersion="5"))
    run(world)
    await rig.see(world, resourceVersion="6")
    assert rig.runs == [(1, "Succeeded"), (2, "Succeeded")]


async def test_a_restore_of_etcd_needs_no_restart_and_replaces_no_run(rig):
    world, lost = one_try(), one_try()
    run(world)
    backup = copy.deepcopy(world)
    await rig.list(watched(world))
    run(world, 1)
    await rig.see(world)
    await rig.see(lost, name="lost", uid="lost")

    rig.now += timedelta(hours=1)
    await rig.list(watched(backup, resourceVersion="5"), version=6)
    backup.restart_at("11:30")
    run(backup)
    await rig.see(backup, resourceVersion="7")
    assert (rig.runs, rig.gaps) == ([(1, "Succeeded"), (2, "Failed"), (2, "Succeeded")], [])
    assert [task.name for task in rig.rows(tables.tasks) if task.gone] == ["lost"]


async def test_a_status_that_is_deleted_replaces_nothing(rig):
    world = one_try()
    await rig.run_with_log(world, 10)
    world.request("run")
    world.start()
    world.request("cancel 2")
    world.finish(143)
    await rig.see(world)
    stored = rig.rows(tables.runs), rig.rows(tables.attempts)
    assert rig.runs == [(1, "Succeeded"), (2, "Cancelled")]

    def lose_status():
        world.task.metadata.annotations.clear()
        world.task.status = TaskStatus()
        world.restart_at((world.now + timedelta(minutes=1)).isoformat())

    lose_status()  # It is rebuilt from the Jobs, which do not show that run 2 was cancelled.
    await rig.see(world)
    assert (rig.rows(tables.runs), rig.rows(tables.attempts)) == stored
    assert rig.metric("runs_recorded_total") == 2

    world.jobs.clear()
    world.pods.clear()
    lose_status()
    run(world, 1)
    await rig.see(world)
    assert rig.runs == [(1, "Succeeded"), (2, "Cancelled"), (1, "Failed")]
    assert rig.rows(tables.attempts)[:2] == stored[1]


async def test_a_write_that_is_cut_off_at_any_statement_leaves_nothing(rig):
    world = one_try(trigger=EVERY_MINUTE, historyLimit=1)
    for time in ("10:00", "10:01", "10:05"):
        world.restart_at(time)
        world.finish()
    rig.current.put(watched(world))
    left = cuts = 0

    def cut(*_):
        nonlocal left
        if (left := left - 1) < 0:
            raise DatabaseError("cut off")

    event.listen(rig.database._product.engine, "after_cursor_execute", cut)
    while True:
        left = cuts
        try:
            await rig.recorder.flush()
            break
        except DatabaseError:
            assert (rig.runs, rig.gaps, rig.rows(tables.tasks)) == ([], [], [])
            cuts += 1
    assert cuts > 5
    assert rig.totals() == {"succeeded": 3, "missed": 3}


async def test_a_status_that_cannot_be_read_stops_no_other_task(rig, caplog):
    world = one_try()
    run(world)
    broken = watched(world, name="broken", uid="broken")
    broken["status"]["history"][0]["endTime"] = "0000-01-01T00:00:00Z"
    await rig.put(broken, watched(world))
    assert [row.task for row in rig.rows(tables.runs)] == ["task"]
    assert "team/broken" in caplog.text


def test_a_full_backlog_keeps_the_newest_version_of_each_task():
    world = one_try()
    versions = [CurrentTask.of(watched(world, uid=uid)) for uid in "ab" * 50]
    backlog = Backlog(max_bytes=10 * len(versions[0].body))
    backlog.add(removal := Removed(world.now, "c"))
    for task in versions:
        backlog.add(Changed(world.now, task))

    first, *kept = backlog.next_batch(1000)
    assert first == removal
    assert len(kept) <= 10
    assert [sighting.task for sighting in kept] == versions[-len(kept) :]


async def test_retention_deletes_in_batches_and_spares_what_still_runs(rig, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    world, deleted = one_try(historyLimit=5, concurrencyPolicy="Allow"), one_try()
    for _ in range(6):
        run(world)
    world.request("run")
    await rig.see(deleted, name="deleted", uid="deleted")
    rig.now = world.now
    await rig.list(watched(world))
    world.start()
    world.restart_at("12:00")
    run(world, 1)
    await rig.see(world)

    sweep = partial(retention.delete_batch, before=rig.now - timedelta(hours=1))
    assert [await rig.database.write(sweep) for _ in range(3)] == [True, True, False]
    await rig.see(world)  # Its status still lists the deleted runs.
    assert (rig.runs, rig.gaps) == ([(7, "Running"), (8, "Failed")], [])
    assert len(rig.rows(tables.attempts)) == 2
    assert [task.name for task in rig.rows(tables.tasks)] == ["task"]
