"""Which messages a real receiver gets, and when."""

import asyncio
import json
from datetime import timedelta

import pytest

from ontick.console.notify.outbox import CLAIM, Outbox
from ontick.console.notify.routes import load_routes
from ontick.console.storage import tables
from tests.console.receiver import SECRET
from tests.console.rig import BASE_URL, EVERY_MINUTE, Rig, one_try, run, watched
from tests.unit.world import World

FAILED, RECOVERED = "Failed: team/task", "Recovered: team/task"


@pytest.fixture
def routes(receiver, tmp_path, monkeypatch):
    # Apprise waits a second between two messages to one service.
    monkeypatch.setattr("apprise.plugins.base.NotifyBase.throttle", lambda *_, **__: None)

    def load(*entries):
        listed = [{"url": receiver.url()} | entry for entry in entries or [{}]]
        (file := tmp_path / "routes.yaml").write_text(json.dumps({"routes": listed}))
        return load_routes(file)

    return load


async def test_a_failure_and_its_recovery_are_each_announced_once(rig, receiver, routes):
    await rig.restart(routes())
    world = one_try()
    for code in (0, 3, 0, 0):
        run(world, code, message="the password is hunter2")
        await rig.see(world)
        await rig.send()
        await rig.restart(routes())
        await rig.list(watched(world))
    await rig.send(after="1d")

    assert receiver.titles == [FAILED, RECOVERED]
    assert [message["type"] for message in receiver.messages] == ["failure", "success"]
    body = receiver.body(FAILED)
    assert "AttemptsExhausted" in body
    assert "exit code 3" in body
    assert f"{BASE_URL}/tasks/team/task/runs/2" in body
    assert "hunter2" not in body


async def test_routes_choose_by_namespace_label_and_event(rig, receiver, routes):
    entries = {
        "namespace": {"namespaces": ["team"]},
        "other-namespace": {"namespaces": ["shop"]},
        "label": {"selector": "tier in (gold)", "output": True},
        "other-label": {"selector": "tier=silver"},
        "event": {"events": ["Failed"]},
        "other-event": {"events": ["Stalled"]},
    }
    listed = [entry | {"url": receiver.url(name)} for name, entry in entries.items()]
    await rig.restart(routes(*listed, {"url": receiver.url("event")}))
    world = one_try()
    run(world, 1, message="<b>@everyone</b> \x1b[2J\x00\nsecond line")
    await rig.see(world, labels={"tier": "gold"})
    await rig.send()

    bodies = {each["path"].rpartition("/")[2]: each["message"] for each in receiver.messages}
    assert (len(receiver.messages), set(bodies)) == (3, {"namespace", "label", "event"})
    assert bodies.pop("label").endswith("<b>@\u200beveryone</b> \\x1b[2J\\x00\nsecond line")
    assert not any("second line" in body for body in bodies.values())
    assert SECRET not in str(rig.rows(tables.outbox) + rig.rows(tables.destinations))


async def test_a_first_start_announces_nothing_old_but_a_restart_does(rig, receiver, routes):
    old = one_try(created="2027-01-07T08:00:00Z", deadLetterLimit=1)
    run(old, 1)
    await rig.restart(routes())
    await rig.list(watched(old))
    await rig.send()
    assert receiver.titles == []

    new = one_try()
    for world in (old, old, old, new):
        run(world, 1)
    rig.now = new.now
    await rig.restart(routes())
    await rig.list(watched(old), watched(new, name="new", uid="new"))
    await rig.send()
    assert sorted(receiver.titles) == ["Failed: team/new", FAILED]
    assert "3 runs failed" in receiver.body(FAILED)


async def test_missed_slots_and_conditions_are_announced(rig, receiver, routes):
    await rig.restart(routes())
    world = World(trigger=EVERY_MINUTE, concurrencyPolicy="Skip")
    world.run_until("10:02")
    world.finish()
    await rig.see(world)
    world.restart_at("10:07")
    await rig.see(world)
    world.edit(pool="unknown", expect={"successWithin": "1m"})
    for _ in range(2):
        await rig.see(world)
        await rig.send(after="1h")

    events = ("Missed", "Stalled", "ExpectationMissed")
    assert receiver.titles == [f"{event}: team/task" for event in events]
    missed, stalled, expectation = (message["message"] for message in receiver.messages)
    assert "Superseded" in missed
    assert "4 slots missed" in missed
    assert "UnknownPool" in stalled
    assert "NoRecentSuccess" in expectation


async def test_a_slot_is_overdue_only_if_no_operator_has_looked_at_it(rig, receiver, routes):
    idle, busy, waiting = (World(trigger=EVERY_MINUTE) for _ in range(3))
    busy.run_until("10:00")
    waiting.run_until("10:01")
    tasks = [watched(w, name=n, uid=n) for n, w in (("idle", idle), ("busy", busy))]
    tasks.append(watched(waiting, name="waiting", uid="waiting"))
    held = one_try(trigger=EVERY_MINUTE, concurrencyPolicy="Allow", onFailure="Hold")
    held.run_until("10:01")
    held.finish(1)
    held.run_until("10:02")
    assert (held.status.phase, held.status.next_run_time) == ("Running", held.time("10:02"))
    tasks.append(watched(held, name="held", uid="held"))

    async def look_at(time):
        rig.now = idle.time(time)
        await rig.restart(routes({"events": ["Overdue"]}))
        await rig.list(*tasks)
        rig.recorder.look_for_overdue()
        await rig.recorder.flush()
        await rig.send(after="0s")
        return receiver.titles

    assert await look_at("10:02") == []
    assert await look_at("10:02:01") == ["Overdue: team/idle"]
    assert await look_at("11:00") == ["Overdue: team/idle", "Overdue: team/busy"]

    await rig.put(watched(idle, name="unknown", uid="unknown"))
    rig.current.feeds[0].last_progress -= 60  # It may be the console that is cut off.
    rig.recorder.look_for_overdue()
    await rig.recorder.flush()
    await rig.send()
    assert len(receiver.titles) == 2


async def test_a_receiver_that_is_down_gets_everything_later(rig, receiver, routes, caplog):
    await rig.restart(routes())
    world = one_try()
    for code in (1, 1, 0):
        run(world, code)
        await rig.see(world)
    for second in range(70):
        receiver.status = 503 if second < 10 else None
        await rig.send(after="1s")
    assert receiver.tries == rig.metric("notifications_total", result="failed") == 6

    receiver.status = 200
    await rig.restart(routes())
    await rig.send()
    assert receiver.titles == [FAILED, RECOVERED]
    assert "2 runs failed" in receiver.body(FAILED)
    assert "HTTP 503" in caplog.text
    assert SECRET not in caplog.text


async def test_one_replica_sends_and_another_takes_over_if_it_dies(rig, receiver, routes):
    await rig.restart(routes())
    world = one_try()
    run(world, 1)
    await rig.see(world)
    key = routes()[0].destination.key
    assert await rig.database.write(lambda connection: Outbox(connection, key, rig.now).claim())
    await rig.send(after="1s")
    assert receiver.titles == []

    async with Rig(rig.url) as second:
        await second.restart(routes())
        second.now = rig.now = rig.now + CLAIM
        await asyncio.gather(rig.send(), second.send())
    assert receiver.titles == [FAILED]


@pytest.mark.parametrize(("codes", "most"), [((1,), 4), ((1, 0), 15)])
async def test_a_task_that_keeps_failing_gives_a_few_messages_with_counts(
    codes, most, sqlite_url, receiver, routes
):
    async with Rig(sqlite_url) as rig:
        await rig.restart(routes())
        world = one_try()
        for code in (*codes * (60 // len(codes)), 1):
            world.run_for("1m")
            run(world, code)
            await rig.see(world)
            await rig.send(after="1s")
        await rig.send(after="5h")

    failures = [each["message"] for each in receiver.messages if each["title"] == FAILED]
    counts = [
        int(body.split("\n")[1].split()[0]) if "runs failed" in body else 1 for body in failures
    ]
    assert sum(counts) == world.status.counts.failed
    assert len(receiver.titles) <= most
    assert receiver.titles[-1] == FAILED


async def test_a_thousand_tasks_that_fail_together_give_a_few_messages(
    sqlite_url, receiver, routes
):
    world = one_try()
    run(world, 1)
    async with Rig(sqlite_url) as rig:
        await rig.restart(routes())
        for first in range(0, 1000, 10):
            await rig.put(
                *(watched(world, name=f"t{n}", uid=f"{n}") for n in range(first, first + 10))
            )
            await rig.send(after="2s")
        rig.now += timedelta(minutes=5)
        await rig.send()

    assert len(receiver.titles) <= 5
    assert sum(int(title.split()[1]) for title in receiver.titles) == 1000
    assert max(len(message["message"]) for message in receiver.messages) < 2000
