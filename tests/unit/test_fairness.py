"""How namespaces share the workers, the launch window and the sending of Events."""

import asyncio
import itertools
import random
from collections import Counter
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from ontick.api.reasons import EventReason
from ontick.api.status import TaskStatus
from ontick.controller.keys import Lane, TaskKey
from ontick.controller.queue.capacity import Capacity
from ontick.controller.queue.fair_queue import FairQueue
from ontick.controller.queue.slowness import SLOW_AFTER
from ontick.controller.queue.work_queue import WORKERS, WorkQueue
from ontick.controller.settings import Limits
from ontick.controller.telemetry import events
from ontick.core.decision import Decision, Demand, Need
from ontick.core.reports import Notice
from ontick.kube.clock import ServerClock


def crowd(namespace, size=60):
    return [TaskKey(namespace, f"task-{number}") for number in range(size)]


def fair_queue(line="line", queue=None, **priorities):
    """A crowd in each namespace, of the given priority."""
    queue = FairQueue() if queue is None else queue
    for namespace, priority in priorities.items():
        for order, key in enumerate(crowd(namespace)):
            queue.add(key, line, priority=priority, order=order)
    return queue


def next_namespaces(queue, count, moves=lambda line: True):
    return [queue.pop(moves, lambda line, namespace: True)[0].namespace for _ in range(count)]


def test_priority_takes_three_turns_in_four_while_another_namespace_waits():
    assert next_namespaces(fair_queue(low=0, high=1), 12) == ["high", "high", "high", "low"] * 3


def test_the_fourth_turn_goes_round_the_lower_namespaces_however_many_have_priority():
    queue = fair_queue(lowest=-5, low=0, **{f"high{n}": 9 for n in range(7)})
    turns = next_namespaces(queue, 16)
    assert turns[3::4] == ["lowest", "low", "lowest", "low"]
    assert len(set(turns)) == 9


def test_within_a_namespace_priority_is_strict():
    queue = fair_queue(team=1)
    queue.add(TaskKey("team", "low"), "line", priority=0, order=-1)
    names = [queue.pop(bool, lambda *_: True)[0].name for _ in range(len(queue))]
    assert names[-1] == "low"


def test_turns_in_one_line_do_not_use_up_those_in_another():
    queue = fair_queue("pool b", fair_queue("pool a", a_high=1, a_low=0), b_high=1, b_low=0)
    turns = Counter()
    for line in ["pool a", "pool a", "pool a", "pool b"] * 8:
        turns.update(next_namespaces(queue, 1, moves=line.__eq__))
    assert turns == {"a_high": 18, "a_low": 6, "b_high": 6, "b_low": 2}


@pytest.mark.parametrize("earlier", range(8))
def test_an_urgent_task_waits_for_one_other_at_most(earlier):
    queue = fair_queue(low=0, high=1)
    next_namespaces(queue, earlier)
    queue.add(TaskKey("urgent", "task"), "line", priority=100, order=1e9)
    assert "urgent" in next_namespaces(queue, 2)


class Workers:
    """A work queue, whose passes end only when a test says so."""

    def __init__(self, workers=WORKERS):
        self.slow = {}
        self.queue = WorkQueue(workers, self.slow.__setitem__)
        self.now = 0
        self.under_way = []

    def add(self, keys, lane, priority=0):
        for key in keys:
            self.queue.add(key, lane, priority)

    def start(self):
        started = []
        while taken := self.queue.take(self.now):
            started += [key for key, _ in taken]
        self.under_way += started
        return started

    def finish(self, key):
        self.under_way.remove(key)
        self.queue.finish(key, self.now)


@pytest.mark.parametrize("lane", Lane)
def test_a_namespace_that_is_alone_has_all_the_workers(lane):
    workers = Workers()
    workers.add(crowd("alone"), lane)
    assert WORKERS[lane] <= len(workers.start()) <= WORKERS[lane] + 1


@pytest.mark.parametrize("lane", Lane)
def test_a_quiet_namespace_gets_a_worker_at_once_beside_a_crowd_of_higher_priority(lane):
    workers = Workers()
    workers.add(crowd("busy", 200), Lane.LAUNCH, priority=1)
    workers.start()
    for key in crowd("quiet", 5):
        workers.add([key], lane)
        assert key in workers.start()
        workers.finish(key)


@pytest.mark.parametrize("lane", Lane)
@pytest.mark.parametrize("namespaces", [1, 7, 40])
def test_namespaces_whose_requests_hang_leave_all_the_workers_to_the_others(lane, namespaces):
    workers = Workers()
    for number in range(namespaces):
        workers.add(crowd(f"hangs-{number}"), Lane.LAUNCH, priority=1)
    while workers.start():
        workers.now += SLOW_AFTER
    assert len(workers.under_way) <= 2 * (sum(WORKERS.values()) + namespaces)

    workers.add(crowd("quiet"), lane)
    started = workers.start()
    assert len(started) >= WORKERS[lane]
    assert {key.namespace for key in started} == {"quiet"}


def test_a_namespace_stays_slow_for_a_while_after_its_request_has_returned():
    workers = Workers()
    workers.add(crowd("team", 1), Lane.BOOKKEEPING)
    (key,) = workers.start()
    workers.now = workers.queue.next_check
    workers.start()
    workers.finish(key)
    workers.now += 1
    workers.start()
    assert workers.slow == {"team": True}
    workers.now += 60
    workers.start()
    assert workers.slow == {"team": False}


@pytest.mark.parametrize(("launches", "chores"), [(2, 1), (12, 0)])
def test_bookkeeping_waits_while_the_api_server_holds_many_of_its_namespaces_launches(
    launches, chores
):
    workers, keys = Workers(), crowd("team")
    workers.add(keys[:launches], Lane.LAUNCH)
    workers.start()
    workers.add(keys[launches:], Lane.BOOKKEEPING)
    assert len(workers.start()) == chores


@pytest.mark.parametrize(("paced", "chores"), [(False, 1), (True, 0)])
def test_bookkeeping_waits_for_a_launch_while_more_wait_for_the_window(paced, chores):
    workers, keys = Workers(), crowd("team")
    workers.queue = WorkQueue(WORKERS, workers.slow.__setitem__, lambda namespace: paced)
    workers.add(keys[:1], Lane.LAUNCH)
    workers.add(keys[1:], Lane.BOOKKEEPING)
    assert len(workers.start()) == 1 + chores
    workers.finish(keys[0])
    assert workers.start()


@pytest.mark.parametrize("namespace", ["other", "team-99"])
def test_news_does_not_wait_for_a_sweep_of_many_namespaces(namespace):
    workers, urgent = Workers(), TaskKey(namespace, "task-2")
    for key in (key for number in range(100) for key in crowd(f"team-{number}", 3)):
        workers.queue.add_to_sweep(key)
    first, *_ = workers.start()
    workers.add([urgent], Lane.BOOKKEEPING)
    workers.finish(first)
    assert workers.start() == [urgent]


def test_launches_that_hang_do_not_hold_back_their_own_namespaces_bookkeeping():
    workers = Workers()
    workers.add(crowd("team"), Lane.LAUNCH)
    workers.start()
    workers.now += SLOW_AFTER
    assert len(workers.start()) >= WORKERS[Lane.BOOKKEEPING] - 1


@pytest.mark.parametrize("lane", Lane)
def test_a_task_gets_its_pass_although_tasks_of_higher_priority_in_its_namespace_never_stop(lane):
    workers, low = Workers(), TaskKey("team", "low")
    workers.add(crowd("team", 200), Lane.LAUNCH, priority=1)
    workers.add([low], lane)
    for _ in range(300):
        if low in workers.start():
            return
        done = workers.under_way[0]
        workers.finish(done)
        workers.add([done], Lane.LAUNCH, priority=1)
    pytest.fail("the task was starved")


@pytest.mark.parametrize("seed", range(20))
def test_no_work_is_lost_or_done_twice_at_once_whatever_the_order(seed):
    rng, workers = random.Random(seed), Workers({Lane.LAUNCH: 3, Lane.BOOKKEEPING: 2})
    keys = [key for namespace in "abcde" for key in crowd(namespace, 6)]
    owed = set()
    for step in range(2000):
        if step < 300:
            key = rng.choice(keys)
            workers.add([key], rng.choice(list(Lane)), rng.choice([0, 0, 1, 5]))
            owed.add(key)
        if workers.under_way and rng.random() < 0.6:
            workers.finish(rng.choice(workers.under_way))
        workers.now += rng.choice([0, 0, 0.1, 0.5])
        for key in workers.start():
            owed.remove(key)
        assert len(set(workers.under_way)) == len(workers.under_way)
    assert workers.queue.idle
    assert not owed


class Window:
    """A launch window, whose Jobs stay in it until a test takes them out."""

    def __init__(self, size=8):
        self.inside = []
        self.capacity = Capacity(Limits(launch_window=size), lambda key, _: self.inside.append(key))

    def wait(self, keys, priority=0):
        demand = Demand(Need(runs=True, creates=True), priority, datetime.fromtimestamp(0, UTC))
        for key in keys:
            self.capacity.commit(key, None, Decision(status=TaskStatus(), demand=demand))

    def pass_oldest(self):
        key = self.inside.pop(0)
        self.capacity.withdraw(key)
        return key

    @property
    def by_namespace(self):
        return Counter(key.namespace for key in self.inside)


def test_a_namespace_with_no_job_in_the_window_does_not_wait_for_one_that_fills_it():
    window = Window()
    window.wait(crowd("busy"), priority=1)
    window.wait(crowd("quiet", 3))
    assert window.by_namespace == {"busy": 8, "quiet": 1}
    window.pass_oldest()
    assert window.by_namespace == {"busy": 7, "quiet": 1}


def test_a_crowd_in_many_namespaces_is_paced_like_a_crowd_in_one():
    window = Window()
    window.wait(TaskKey(f"team-{number}", "task") for number in range(500))
    assert len(window.inside) == 8


def test_priority_takes_at_most_three_launches_in_four():
    window = Window()
    window.wait(crowd("high", 200), priority=1)
    window.wait(crowd("low", 200))
    launches = [window.pass_oldest().namespace for _ in range(108)]
    assert launches[8:].count("high") in range(70, 76)


@pytest.mark.parametrize("size", [1, 8])
@pytest.mark.parametrize("namespaces", [1, 20])
def test_jobs_whose_creation_hangs_leave_the_whole_window_to_the_others(size, namespaces):
    window = Window(size)
    for number in range(namespaces):
        window.wait(crowd(f"hangs-{number}"), priority=1)
        window.capacity.set_slow(f"hangs-{number}", True)
    window.wait(crowd("quiet"))
    assert window.by_namespace["quiet"] == size
    assert max(window.by_namespace.values()) == size


async def test_events_that_hang_or_flood_in_one_namespace_cost_another_none(monkeypatch):
    monkeypatch.setattr(events, "_BACKLOG", 20)
    sent = asyncio.Queue()

    async def create(path, event):
        if event["metadata"]["namespace"] == "hangs":
            await asyncio.Event().wait()
        sent.put_nowait(event["involvedObject"]["name"])

    recorder = events.EventRecorder(
        SimpleNamespace(create=create), ServerClock(), instance="test", is_launching=lambda _: False
    )
    for key in crowd("hangs") + crowd("quiet", 3) + crowd("hangs"):
        task = SimpleNamespace(uid=str(key), **key._asdict())
        recorder.record(task, Notice(EventReason.STARTED, "Started"))
    async with asyncio.timeout(30):
        assert [await sent.get() for _ in range(3)] == ["task-0", "task-1", "task-2"]
        await recorder.close(0)


async def test_an_event_gives_way_to_launches_for_ten_seconds():
    seconds, sent = itertools.count(), asyncio.Queue()
    clock = ServerClock(system=lambda: 0, monotonic=lambda: 0)
    clock.timestamp = lambda: next(seconds)  # A second passes at each look.

    async def create(path, event):
        sent.put_nowait(next(seconds))

    recorder = events.EventRecorder(
        SimpleNamespace(create=create), clock, instance="test", is_launching=lambda _: True
    )
    task = SimpleNamespace(uid="uid", namespace="team", name="task")
    recorder.record(task, Notice(EventReason.STARTED, "Started"))
    async with asyncio.timeout(30):
        assert await sent.get() == 11
        await recorder.close(0)
