"""Which messages a real receiver gets, and when."""

import json
import re
from datetime import timedelta

import pytest
from sqlalchemy import update

from ontick.console.storage import tables
from tests.console.receiver import SECRET
from tests.console.rig import BASE_URL, EVERY_MINUTE, Rig, one_try, run, watched
from tests.unit.world import World

FAILED, RECOVERED = "Failed: team/task", "Recovered: team/task"
STALLED, RESOLVED = "Stalled: team/task", "Resolved: team/task"
CUSTOMER = [{"name": "CUSTOMER", "default": "all", "choices": ["all", "a"]}]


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
    failed, recovered = receiver.messages
    assert (failed["type"], recovered["type"]) == ("failure", "success")
    assert "AttemptsExhausted" in failed["message"]
    assert "exit code 3" in failed["message"]
    assert "hunter2" not in json.dumps(failed)
    link = f"{BASE_URL}/tasks/team/task/runs/2?uid=task-uid&slot=2027-01-07T09:59:33Z"
    assert link in failed["message"].splitlines()
    fields = {"event": "Failed", "namespace": "team", "task": "task", "run": 2, "reason": "Error"}
    assert failed.items() >= (fields | {"link": link, "owner": None}).items()
    assert failed["key"] == recovered["key"] == "ontick/cluster/team/task/Failing"


async def test_routes_choose_by_namespace_label_and_event(quick_rig, receiver, routes):
    entries = {
        "namespace": {"namespaces": ["team"]},
        "other-namespace": {"namespaces": ["shop"]},
        "label": {"selector": "tier in (gold)", "events": ["Failed", "Recovered"], "output": True},
        "other-label": {"selector": "tier=silver"},
        "event": {"events": ["Failed"]},
        "end": {"events": ["Recovered"]},
        "other-event": {"events": ["Stalled", "Resolved"]},
    }
    listed = [entry | {"url": receiver.url(name)} for name, entry in entries.items()]
    await quick_rig.restart(routes(*listed, {"url": receiver.url("namespace")}))
    world = one_try()
    run(world, 1, message="@everyone \x1b[2J\x00\nsecond line")
    await quick_rig.see(world, labels={"tier": "gold"})
    await quick_rig.send()

    bodies = {each["path"].rpartition("/")[2]: each["message"] for each in receiver.messages}
    assert (len(receiver.messages), set(bodies)) == (3, {"namespace", "label", "event"})
    assert bodies.pop("label").endswith("@\u200beveryone \\x1b[2J\\x00\nsecond line")
    assert not any("second line" in body for body in bodies.values())
    assert SECRET not in str(quick_rig.rows(tables.outbox) + quick_rig.rows(tables.destinations))

    run(world)
    await quick_rig.see(world)  # It has lost its label, and that route still gets the end.
    await quick_rig.send()
    ends = sorted(each["path"].rpartition("/")[2] for each in receiver.messages[3:])
    assert ends == ["end", "label", "namespace"]


async def test_output_comes_from_the_log_if_there_is_no_termination_message(rig, receiver, routes):
    await rig.restart(routes({"output": True}))
    world = one_try()
    run(world, 1)
    await rig.see(world)
    await rig.send(after="2s")
    assert receiver.titles == []

    stored = update(tables.attempts).values(log="step\n" * 99 + "no table\n", log_state="Stored")
    await rig.database.write(lambda connection: connection.execute(stored))
    await rig.send(after="2s")
    assert receiver.body(FAILED).endswith("output:\n" + "step\n" * 19 + "no table")


async def test_a_first_start_announces_nothing_old_but_a_restart_does(quick_rig, receiver, routes):
    rig, old = quick_rig, one_try(created="2027-01-07T08:00:00Z", deadLetterLimit=1)
    run(old, 1)
    await rig.restart(routes())
    await rig.list(watched(old))
    await rig.send()
    assert receiver.titles == []

    new = one_try()
    for world, code in ((old, 1), (old, 1), (old, 1), (new, 1), (new, 0)):
        run(world, code)
    rig.now = new.now
    await rig.restart(routes())
    await rig.list(watched(old), watched(new, name="new", uid="new"))
    await rig.send()
    assert receiver.titles == ["Failed: team/new", FAILED, "Recovered: team/new"]
    assert "3 runs failed" in receiver.body(FAILED)


async def test_each_problem_opens_once_and_closes_once(quick_rig, receiver, routes):
    await quick_rig.restart(routes())
    world = World(trigger={"cron": "0 * * * *"}, maxLateness="30m", pendingTimeout="4m")
    world.edit(expect={"finishWithin": "10m"}, concurrencyPolicy="Forbid", attemptTimeout="1d")

    async def after(step, *arguments, **changes):
        step(*arguments, **changes)
        before = len(receiver.messages)
        for _ in range(2):
            await quick_rig.see(world)
            await quick_rig.send(after="10s")
        return [(each["event"], each["problem"]) for each in receiver.messages[before:]]

    assert await after(world.run_until, "10:03") == [("CannotStart", "CannotStart")]
    assert await after(world.start) == [("Resolved", "CannotStart")]
    assert await after(world.run_until, "10:11") == [("ExpectationMissed", "RunTooLong")]
    assert await after(world.run_until, "11:16") == [("Late", "Late")]
    assert sorted(await after(world.run_until, "11:31")) == [
        ("Missed", "MissingSlots"),
        ("Resolved", "Late"),
    ]
    assert await after(world.finish) == [("Resolved", "RunTooLong")]
    assert await after(world.run_until, "12:00") == [("Resolved", "MissingSlots")]
    world.finish()
    assert await after(world.edit, pool="unknown") == [("Stalled", "Stalled")]
    assert await after(world.edit, pool="database") == [("Resolved", "Stalled")]


async def test_missed_slots_are_announced_even_if_a_later_one_starts(quick_rig, receiver, routes):
    await quick_rig.restart(routes())
    world = World(trigger=EVERY_MINUTE, concurrencyPolicy="Skip")
    world.run_until("10:02")
    world.finish()
    await quick_rig.see(world)
    world.restart_at("10:07")
    await quick_rig.see(world)
    await quick_rig.send()

    (missed,) = receiver.messages
    assert (missed["event"], missed["reason"], missed["key"]) == ("Missed", "Superseded", None)
    assert "4 slots missed" in missed["message"]


async def test_a_partial_run_neither_opens_nor_closes_failing(quick_rig, receiver, routes):
    await quick_rig.restart(routes())
    world = one_try(parameters=CUSTOMER)
    for request, code in (("run CUSTOMER=a", 1), ("run", 1), ("run CUSTOMER=a", 0)):
        run(world, code, request=request)
        await quick_rig.see(world)
        await quick_rig.send()
    said = [(each["event"], each["problem"]) for each in receiver.messages]
    assert said == [("Failed", None), ("Failed", "Failing")]

    for number in (1, 2):
        world.request(f"dismiss {number}")
    await quick_rig.see(world)
    await quick_rig.send()
    assert receiver.message(RECOVERED)["reason"] == "Dismissed"


async def test_failures_that_a_task_allows_send_nothing(quick_rig, receiver, routes):
    await quick_rig.restart(routes())
    world = one_try(expect={"failuresInARow": 2})
    for code in (1, 0, 1, 1):
        assert receiver.titles == []
        run(world, code)
        await quick_rig.see(world)
        await quick_rig.send()
    assert "2 runs in a row" in receiver.body(FAILED)


async def test_a_hand_over_is_no_news_and_a_new_reason_always_is(quick_rig, receiver, routes):
    await quick_rig.restart(routes({"events": ["Stalled"]}))
    world = World(trigger=EVERY_MINUTE, pool="unknown")
    task = watched(world)
    del task["status"]["problems"]  # As in a hand-over, which only the condition shows.
    await quick_rig.put(task)
    await quick_rig.send()
    assert receiver.titles == []

    for pool, cron in (("unknown", "0 * * * *"), ("database", "0 25 * * *")) * 2:
        world.edit(pool=pool, trigger={"cron": cron})
        await quick_rig.see(world)
        await quick_rig.send(after="10s")
    assert [each["reason"] for each in receiver.messages] == ["UnknownPool", "InvalidTrigger"]


async def test_deleting_a_task_closes_its_problems_once(rig, receiver, routes):
    await rig.restart(routes())
    old, new = one_try(), one_try()
    run(old, 1)
    await rig.see(old)
    await rig.send()
    run(new, 1)
    await rig.restart(routes())
    await rig.list(watched(new, uid="second"))  # It was made again unseen, and still fails.
    await rig.send()
    assert receiver.titles == [FAILED]

    await rig.put(watched(new, uid="second", deletionTimestamp="2027-01-07T10:00:00Z"))
    await rig.send()
    assert receiver.message(RECOVERED)["reason"] == "Deleted"
    await rig.list()
    run(third := one_try())
    await rig.see(third, uid="third")
    await rig.send(after="1d")
    assert receiver.titles == [FAILED, RECOVERED]


async def test_a_recovery_counts_the_failures_that_were_held_back(quick_rig, receiver, routes):
    await quick_rig.restart(routes())
    world = one_try()
    for _ in range(3):
        run(world, 1)
        await quick_rig.see(world)
        await quick_rig.send(after="10s")
    run(world, request="replay 3")
    await quick_rig.see(world)
    await quick_rig.send()
    await quick_rig.send(after="1d")
    assert receiver.titles == [FAILED, RECOVERED]
    assert "Run 3 succeeded.\n2 runs failed" in receiver.body(RECOVERED)


async def test_a_dead_operator_is_noticed_and_so_is_its_return(quick_rig, receiver, routes):
    rig, idle = quick_rig, World(trigger=EVERY_MINUTE)
    retrying = World(retry={"delay": "1m"})
    run(retrying, 1)
    held = one_try(trigger=EVERY_MINUTE, concurrencyPolicy="Allow", onFailure="Hold")
    held.run_until("10:01")
    held.finish(1)
    held.run_until("10:02")
    worlds = {"idle": idle, "retrying": retrying, "held": held}
    tasks = [watched(world, name=name, uid=name) for name, world in worlds.items()]
    tasks.append(watched(idle, name="going", uid="going", deletionTimestamp="2027-01-07T09:59:40Z"))

    async def look_at(time):
        rig.now = idle.time(time)
        await rig.restart(routes({"events": ["Overdue", "Resolved"]}))
        await rig.list(*tasks)
        rig.recorder.look_for_overdue()
        await rig.recorder.flush()
        await rig.send(after="0s")
        return receiver.titles

    assert await look_at("10:02") == []
    assert await look_at("10:02:01") == ["Overdue: team/idle"]
    assert await look_at("11:00") == ["Overdue: team/idle", "Overdue: team/retrying"]

    await rig.put(watched(idle, name="unknown", uid="unknown"))
    rig.current.feeds[0].last_progress -= 60  # It may be the console that is cut off.
    rig.recorder.look_for_overdue()
    idle.restart_at("11:00")
    await rig.see(idle, name="idle", uid="idle")
    await rig.send()
    assert receiver.titles[2:] == ["Resolved: team/idle"]


@pytest.mark.parametrize("tasks", [1, 4])
async def test_owner_runbook_and_description_stay_text(tasks, quick_rig, receiver, routes):
    await quick_rig.restart(routes())
    about = {
        "ontick.dev/owner": "@shop <!channel> <@U1> shop@example.com",
        "ontick.dev/runbook": "[docs](javascript:alert(1))",
        "kubernetes.io/description": '<a href="//example.com">Bills</a>\nFailed: other/task',
    }
    world = one_try()
    for code in (1, 0):
        run(world, code)
        for number in range(tasks):
            await quick_rig.see(world, name=f"t{number}", uid=f"{number}", annotations=about)
        await quick_rig.send()

    assert len(receiver.messages) == 2
    for message in receiver.messages:
        body = message["message"]
        assert re.findall(r"[@<][^\u200b]|\]\(|\nFailed", body) == ["@e"] * tasks
        for text in about.values():
            assert body.replace("\u200b", "").count(text.replace("\n", " ")) == tasks
        assert [each["owner"] for each in message["tasks"]] == [about["ontick.dev/owner"]] * tasks


@pytest.mark.parametrize(("codes", "most"), [((1,), 4), ((1, 0), 15)])
async def test_a_task_that_keeps_failing_gives_a_few_messages_with_counts(
    codes, most, quick_rig, receiver, routes
):
    await quick_rig.restart(routes())
    world = one_try()
    for code in (*codes * (60 // len(codes)), 1):
        world.run_for("1m")
        run(world, code)
        await quick_rig.see(world)
        await quick_rig.send(after="1s")
    await quick_rig.send(after="5h")

    assert sum(each["count"] for each in receiver.messages) == world.status.counts.failed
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
    assert len({task["key"] for each in receiver.messages for task in each["tasks"]}) == 1000
    assert max(len(message["message"]) for message in receiver.messages) < 2000


async def test_an_upgrade_announces_nothing_again_and_still_closes(quick_rig, receiver, routes):
    rig, world = quick_rig, one_try(trigger=EVERY_MINUTE, maxLateness="10s")
    world.run_until("10:00")
    world.finish(1)
    world.restart_at("10:05:30")
    world.edit(pool="unknown", expect={"successWithin": "1m"})
    assert len(world.status.problems) == 4

    def unjudged():
        del (task := watched(world))["status"]["problems"]
        return task

    rig.now = world.now
    await rig.put(unjudged())
    told = {"failing": True, "stalled": "UnknownPool", "unmet_expectation": "NoRecentSuccess"}
    as_released = update(tables.tasks).values(seen=rig.rows(tables.tasks)[0].seen | told)
    await rig.database.write(lambda connection: connection.execute(as_released))

    await rig.restart(routes())
    for task in (unjudged(), unjudged(), watched(world)):  # The old operator may write on at first.
        await rig.put(task)
        await rig.send()
    assert receiver.titles == []

    world.edit(pool="database")
    world.run_until("10:06")
    world.finish()
    await rig.see(world)
    await rig.send()
    assert sorted(receiver.titles) == [RECOVERED, RESOLVED, RESOLVED, RESOLVED]
