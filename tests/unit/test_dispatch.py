"""The heap, the timer, the workers and the sharing out of room."""

import asyncio
from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from ontick.api.status import TaskStatus
from ontick.controller.keys import Lane, TaskKey
from ontick.controller.queue import slowness
from ontick.controller.queue.capacity import Capacity
from ontick.controller.queue.dispatcher import Dispatcher
from ontick.controller.queue.heap import Heap
from ontick.controller.queue.timers import Timers
from ontick.controller.settings import Limits
from ontick.core.decision import Decision, Demand, Need
from ontick.core.workload.fields import Place


def key(text):
    return TaskKey(*text.split("/"))


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.tuples(st.integers(0, 30), st.none() | st.integers(0, 50)), min_size=20))
def test_the_heap_agrees_with_a_sorted_dict(changes):
    heap, model = Heap(), {}
    for name, rank in changes:
        if rank is None:
            heap.remove(name)
            model.pop(name, None)
        else:
            heap.set(name, (rank,))
            model[name] = rank
    assert [model[name] for _, name in heap.in_order()] == sorted(model.values())
    assert [model[heap.pop()] for _ in range(len(heap))] == sorted(model.values())


async def test_the_timer_wakes_early_for_a_sooner_entry_and_goes_by_priority_at_one_instant():
    woken = asyncio.Queue()
    timers = Timers(lambda: 1000.0, lambda key, lane: woken.put_nowait(key.name))
    timers.set(key("a/far"), Lane.LAUNCH, 1e9)
    running = asyncio.create_task(timers.run())
    await asyncio.sleep(0)
    timers.set(key("a/low"), Lane.LAUNCH, 1000, priority=-1)
    timers.set(key("a/high"), Lane.LAUNCH, 1000, priority=1)
    async with asyncio.timeout(30):
        assert [await woken.get(), await woken.get()] == ["high", "low"]
    assert len(timers) == 1
    running.cancel()


async def test_a_task_is_never_worked_on_twice_at_once_and_no_news_is_lost():
    started, release = asyncio.Queue(), asyncio.Event()

    async def work(key, lane):
        started.put_nowait((key.name, lane))
        await release.wait()

    dispatcher = Dispatcher(work)
    dispatcher.add(key("a/one"), Lane.BOOKKEEPING)
    async with asyncio.timeout(30):
        assert await started.get() == ("one", Lane.BOOKKEEPING)
        for lane in (Lane.BOOKKEEPING, Lane.LAUNCH, Lane.BOOKKEEPING):
            dispatcher.add(key("a/one"), lane)
        dispatcher.add(key("a/two"), Lane.LAUNCH)
        assert await started.get() == ("two", Lane.LAUNCH)
        assert started.empty()
        release.set()
        assert await started.get() == ("one", Lane.LAUNCH)
        await dispatcher.drain(30)
    assert started.empty()


async def test_a_handover_waits_for_a_slow_namespace_only_while_a_claim_is_written(monkeypatch):
    monkeypatch.setattr(slowness, "SLOW_AFTER", 0.01)
    claims, slow, written = {key("a/claims")}, asyncio.Event(), asyncio.Event()

    async def work(key, lane):
        await written.wait()
        claims.discard(key)
        await asyncio.Event().wait()

    dispatcher = Dispatcher(work, on_slow=lambda namespace, is_slow: slow.set())
    for name in ("a/claims", "a/hangs"):
        dispatcher.add(key(name), Lane.LAUNCH)
    async with asyncio.timeout(30):
        await slow.wait()
        asyncio.get_running_loop().call_later(0.1, written.set)
        await dispatcher.drain(3600, must_finish=claims.__contains__)
    assert not claims
    assert dispatcher.queue.idle


async def test_launches_go_ahead_of_a_backlog_of_bookkeeping():
    done = asyncio.Queue()

    async def work(key, lane):
        done.put_nowait(key.name)

    dispatcher = Dispatcher(work)
    for n in range(100):
        dispatcher.add(key(f"a/tidy-{n}"), Lane.BOOKKEEPING)
    dispatcher.add(key("a/ordinary"), Lane.LAUNCH)
    dispatcher.add(key("a/urgent"), Lane.LAUNCH, priority=50)
    async with asyncio.timeout(30):
        order = [await done.get() for _ in range(102)]
    assert order[:2] == ["urgent", "ordinary"]


async def test_a_backlog_of_launches_does_not_starve_bookkeeping():
    done = asyncio.Queue()

    async def work(key, lane):
        done.put_nowait(key.name.partition("-")[0])

    dispatcher = Dispatcher(work)
    for n in range(1000):
        dispatcher.add(key(f"a/tidy-{n}"), Lane.BOOKKEEPING)
        dispatcher.add(key(f"a/due-{n}"), Lane.LAUNCH)
    async with asyncio.timeout(30):
        kinds = [await done.get() for _ in range(500)]
        await dispatcher.drain(30)
    assert 10 <= kinds.count("tidy") <= 25


def wait(capacity, name, *, priority=0, due=0, pool=None, runs=True):
    need = Need(runs=runs, creates=True, pool=pool)
    demand = Demand(need, priority, datetime.fromtimestamp(due, UTC))
    capacity.commit(key(name), pool, Decision(status=TaskStatus(), demand=demand))


def test_room_goes_by_priority_then_in_turns_between_namespaces_then_by_due_time():
    granted = []
    capacity = Capacity(Limits(launch_window=1), lambda key, lane: granted.append(key))
    wait(capacity, "x/first")
    wait(capacity, "a/staging", priority=100, runs=False)
    for name, due in [("a/late", 3), ("a/early", 1), ("a/middle", 2), ("b/only", 9)]:
        wait(capacity, name, due=due)
    wait(capacity, "c/urgent", priority=1, due=99)
    while capacity.waiting:
        capacity.withdraw(granted[-1])
    order = ["first", "urgent", "early", "only", "middle", "late", "staging"]
    assert [task.name for task in granted] == order


def test_a_full_pool_holds_up_no_other_task():
    granted = []
    capacity = Capacity(Limits(pools={"database": 1}), lambda key, lane: granted.append(key))
    capacity.set_listed(key("a/running"), [Place("database", None)])
    wait(capacity, "a/pooled", pool="database", priority=100)
    wait(capacity, "a/free")
    assert granted == [key("a/free")]
    capacity.set_listed(key("a/running"), [])
    assert granted[-1] == key("a/pooled")
    assert capacity.room_for(key("a/pooled"), "database").limit_reached is None
    assert "pool database" in capacity.room_for(key("a/newcomer"), "database").limit_reached


def test_a_claim_whose_fate_is_unknown_keeps_its_place():
    capacity = Capacity(Limits(max_running=1), lambda key, lane: None)
    capacity.commit(key("a/one"), None, Decision(status=TaskStatus(), claims=True))
    capacity.withdraw(key("a/one"))
    assert capacity.room_for(key("a/two"), None).limit_reached
    capacity.settle_claim(key("a/one"))
    assert not capacity.room_for(key("a/two"), None).limit_reached
