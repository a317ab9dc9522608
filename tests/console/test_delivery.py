"""Receivers that are down, slow or strict, replicas that die, and PagerDuty's incidents."""

import asyncio
import random
import re
import threading
import time
from datetime import datetime, timedelta

import pytest
from apprise.plugins.pagerduty import PAGERDUTY_API_LOOKUP
from sqlalchemy import event

from ontick.console.notify.events import Detail
from ontick.console.notify.incident import Incident, Wishes
from ontick.console.notify.messages import trial_messages
from ontick.console.notify.outbox import CLAIM, Outbox
from tests.console.receiver import SECRET, PagerDuty
from tests.console.rig import BASE_URL, Rig, one_try, run, watched

FAILED, RECOVERED = "Failed: team/task", "Recovered: team/task"
LONG = {
    "ontick.dev/owner": "shop " * 300,
    "ontick.dev/runbook": "https://wiki.example.com/" + "r" * 150,
    "kubernetes.io/description": "bills " * 300,
}


@pytest.fixture
def pager(monkeypatch):
    with PagerDuty() as pager:
        for region in PAGERDUTY_API_LOOKUP:
            monkeypatch.setitem(PAGERDUTY_API_LOOKUP, region, f"http://{pager.address}/v2/enqueue")
        yield pager


async def fail(rig, *names, **metadata):
    run(world := one_try(), 1, message="x" * 900 + "the cause")
    for name in names:
        await rig.see(world, name=name, uid=name, **metadata)
    return world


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
    (trouble,) = rig.notifier.troubles()
    assert "routes.yaml:1 (JSON) are waiting: it could not be reached" in trouble

    receiver.status = 200
    await rig.restart(routes())
    await rig.send()
    assert receiver.titles == [FAILED, RECOVERED]
    assert "2 runs failed" in receiver.body(FAILED)
    assert "HTTP 503" in caplog.text
    assert SECRET not in caplog.text


@pytest.mark.parametrize(("status", "refused"), [(400, 1), (500, 0)])
async def test_a_message_that_is_not_accepted_holds_up_no_other(
    status, refused, quick_rig, receiver, routes
):
    receiver.answer = lambda message: status if message["task"] == "a" else 200
    await quick_rig.restart(routes())
    await fail(quick_rig, "a", "b")
    for _ in range(4):
        await quick_rig.send()

    assert receiver.titles == ["Failed: team/b"]
    assert receiver.tries == (2 if refused else 5)
    assert quick_rig.metric("notifications_refused_total") == refused
    (trouble,) = quick_rig.notifier.troubles()
    assert trouble.endswith(f"HTTP {status}")
    await quick_rig.send(after="1d")
    assert bool(quick_rig.notifier.troubles()) != refused


@pytest.mark.parametrize(("value", "tries"), [("600", 1), ("soon", 2)])
async def test_retry_after_is_obeyed(value, tries, quick_rig, receiver, routes):
    receiver.status, receiver.headers = 429, {"Retry-After": value}
    await quick_rig.restart(routes())
    await fail(quick_rig, "task")
    await quick_rig.send()
    await quick_rig.send(after="599s")
    assert receiver.tries == tries
    receiver.status = 200
    await quick_rig.send(after="4s")
    assert receiver.titles == [FAILED]


async def test_a_slow_receiver_gets_each_message_once_even_through_a_stop(
    quick_rig, receiver, routes
):
    arrived = threading.Event()
    receiver.answer = lambda _: arrived.set() or time.sleep(4.2) or 200  # Apprise gives up at 4.
    await quick_rig.restart(routes())
    await fail(quick_rig, "task")
    running = asyncio.create_task(quick_rig.notifier.run())
    assert await asyncio.to_thread(arrived.wait, 60)
    running.cancel()
    await asyncio.wait([running])
    await quick_rig.restart(routes())
    await quick_rig.send(after="1h")
    assert receiver.titles == [FAILED]


@pytest.mark.parametrize("names", ["a", "abcdefghijkl"])
async def test_a_message_is_cut_to_fit_and_keeps_its_links(
    names, quick_rig, receiver, routes, monkeypatch
):
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.body_maxlen", 1024)
    receiver.answer = lambda each: 400 if len(each["title"] + each["message"]) > 1024 else 200
    await quick_rig.restart(routes({"output": True}))
    await fail(quick_rig, *names, annotations=LONG)
    await quick_rig.send()

    (message,) = receiver.messages
    lines = [line.strip() for line in message["message"].splitlines()]
    assert {message["link"], f"Runbook: {LONG['ontick.dev/runbook']}"} <= set(lines)
    assert re.search(r"Owner: shop .*Description: bills ", message["message"], re.DOTALL)
    assert lines[-1].endswith("the cause") if names == "a" else lines[-2] == "And 11 more."


async def test_one_replica_sends_and_another_takes_over_if_it_dies(rig, receiver, routes):
    await rig.restart(routes())
    await fail(rig, "task")
    key = routes().routes[0].destination.key

    def as_frozen(work):
        return rig.database.write(lambda connection: work(Outbox(connection, key, "x", rig.now)))

    assert await as_frozen(Outbox.claim)
    await rig.send(after="1s")
    assert receiver.titles == []

    async with Rig(rig.url) as second:
        await second.restart(routes())
        second.now = rig.now = rig.now + CLAIM
        await asyncio.gather(rig.send(), second.send())
    assert receiver.titles == [FAILED]
    assert not await as_frozen(Outbox.extend_claim)


async def test_pagerduty_gets_one_incident_through_restarts_and_replicas(rig, pager, routes):
    route = {"url": pager.url("?+site=eu"), "events": ["Failed"], "output": True}
    world = one_try()
    async with Rig(rig.url) as second:
        second.cluster = "renewed"
        for codes, states in (
            ((1, 1), ["open"]),
            ((0,), ["resolved"]),
            ((1,), ["resolved", "open"]),
            ((0,), ["resolved", "resolved"]),
        ):
            for code in codes:
                run(world, code, message="x" * 1000)
            task = watched(world, annotations=LONG)
            for replica in (rig, second):
                replica.now = world.now
                await replica.restart(routes(route))
                await replica.list(task)
            await (asyncio.gather(rig.send(), second.send()) if pager.tries else rig.send())
            assert pager.states == states
            world.run_for("2m")

    assert pager.tries == 4
    assert {each["key"] for each in pager.incidents} == {"ontick/cluster/team/task/Failing"}
    payload = pager.incidents[0]["payload"]
    assert payload["summary"].startswith("Failed: team/task: Run 2 failed")
    details = payload["custom_details"]
    assert (details["runbook"], details["site"]) == (LONG["ontick.dev/runbook"], "eu")
    assert pager.incidents[0]["links"] == [{"href": details["link"]}]


async def test_pagerduty_gets_an_incident_for_each_task_within_its_limits(quick_rig, pager, routes):
    rig, tasks = quick_rig, 25
    pager.EVENTS_PER_MINUTE, pager.minute = 15, lambda: rig.now.replace(second=0)
    await rig.restart(routes({"url": pager.url()}))
    await fail(rig, "n" * 253, *(f"t{number}" for number in range(1, tasks)))
    for state in ("open", "resolved"):
        for _ in range(3):
            await rig.send()
        assert pager.states == [state] * tasks
        await rig.list()
    assert rig.metric("notifications_total", result="failed") == 2
    assert rig.metric("notifications_refused_total") == 0


def test_a_test_of_pagerduty_leaves_no_incident_open(pager, routes):
    ((destination, _),) = routes({"url": pager.url()}).routes
    for message in trial_messages(BASE_URL, destination):
        destination.send(message)
    assert pager.states == ["resolved"]


@pytest.mark.parametrize("pages", [True, False])
def test_a_receiver_ends_up_knowing_the_truth_whatever_happens_during_a_message(pages):
    """News comes in while messages are on their way. For a pager, answers are lost too."""
    for seed in range(300):
        chance, now = random.Random(seed), datetime.fromisoformat("2027-01-07T09:00:00Z")
        detail = Detail(time=now, reason="A", message="")
        incident = Incident(wishes=Wishes(pages=pages), detail=detail)
        believed, on_its_way, happened, told = False, None, 0, 0
        for step in [*chance.choices(["begin", "end", "send", "send"], k=20), *["send"] * 9]:
            now += timedelta(seconds=1)
            detail = Detail(time=now, reason=chance.choice("AB"), message="")
            if step == "begin":
                incident.begin(detail, 1)
                happened += 1
            elif step == "end":
                incident.finish(detail)
            elif on_its_way:
                incident.count_sent(on_its_way, now)
                told, on_its_way = told + on_its_way.times, None
            elif update := incident.next_update():
                believed = not update.ends
                on_its_way = None if pages and now.second < 20 and chance.random() < 0.3 else update
        assert (believed, told, incident.next_update()) == (incident.open, happened, None), seed


async def test_the_routes_follow_their_file_and_outlast_a_broken_one(
    quick_rig, receiver, routes, tmp_path, caplog
):
    rig, file = quick_rig, tmp_path / "routes.yaml"
    await rig.restart(routes())
    versions = {
        "a": (f"routes: [url: '{receiver.url('new')}']", 0),
        "b": (f"routes: [uri: '{receiver.url('typo')}']", 1),
        "c": (None, 1),
        "d": (f"routes: [url: '{receiver.url('mended')}']", 0),
    }
    for name, (content, broken) in versions.items():
        file.write_text(content) if content else file.unlink()
        await rig.send()
        await fail(rig, name)
        await rig.send()
        assert len(rig.notifier.troubles()) == rig.metric("routes_broken") == broken
    paths = [each["path"].rpartition("/")[2] for each in receiver.messages]
    assert paths == ["new", "new", "new", "mended"]
    assert caplog.text.count('routes.yaml:1: unknown field "uri"') == 1


async def test_idle_routes_cost_no_queries_of_their_own(quick_rig, receiver, routes):
    await quick_rig.restart(routes(*({"url": receiver.url(f"{n}")} for n in range(1000))))
    statements = []
    engine = await quick_rig.database.read(lambda connection: connection.engine)
    event.listen(engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    await quick_rig.send()
    assert 0 < len(statements) <= 3
