"""The operator's heap, timer and dispatcher alone, on a fake clock."""

import asyncio
import gc
import random
import time
from collections.abc import Callable

from devtools.bench.trial import BenchError, Trial
from devtools.cluster.client import Object
from ontick.controller.keys import Lane, TaskKey
from ontick.controller.memory import GC_THRESHOLDS
from ontick.controller.queue.dispatcher import Dispatcher
from ontick.controller.queue.heap import Heap
from ontick.controller.queue.timers import Timers

_SMALL, _LARGE, _DUE_AT_ONCE = 1000, 1_000_000, 100_000
_ROUNDS = 10_000
_MIDNIGHT, _DAY = 3600.0, 86400.0
_DRAIN_TIMEOUT_SECONDS = 120


def measure(trial: Trial) -> Object:
    large = trial.scaled(_LARGE, at_least=_SMALL)
    trial.say(f"changing heaps of {_SMALL} and {large} entries")
    measured = {"small": _change(_SMALL), "large": _change(large)}
    due = trial.scaled(_DUE_AT_ONCE)
    trial.say(f"draining {due} of {large} entries")
    thresholds = gc.get_threshold()
    gc.set_threshold(*GC_THRESHOLDS)
    try:
        return measured | {"drain": asyncio.run(_drain(large, due))}
    finally:
        gc.unfreeze()
        gc.set_threshold(*thresholds)


class _CountedTime(float):
    comparisons = 0

    def __lt__(self, other: float) -> bool:
        _CountedTime.comparisons += 1
        return float(self) < float(other)

    def __le__(self, other: float) -> bool:
        return not _CountedTime(other) < self

    def __gt__(self, other: float) -> bool:
        return _CountedTime(other) < self

    def __ge__(self, other: float) -> bool:
        return not self < other


def _change(size: int) -> Object:
    """Comparisons show the order of growth whatever the machine; time shows all other work."""
    return {
        "size": size,
        "seconds_per_change": _cost_of_a_change(size, float, time.process_time),
        "comparisons_per_change": _cost_of_a_change(
            size, _CountedTime, lambda: _CountedTime.comparisons
        ),
    }


def _cost_of_a_change(size: int, instant: type[float], meter: Callable[[], float]) -> float:
    """The mean over a mix of popping, adding, moving and removing that keeps the size as it is."""
    chance, heap = random.Random(size), Heap[int]()
    for key in range(size):
        heap.set(key, (instant(chance.uniform(0, _DAY)),))
    rounds = [(chance.randrange(size), chance.uniform(0, _DAY)) for _ in range(_ROUNDS)]

    before = meter()
    for key, delay in rounds:
        (now,), _ = heap.peek()
        heap.set(heap.pop(), (instant(now + _DAY),))
        heap.set(key, (instant(now - 1),))  # To the head, the dearest place to reach and to leave.
        heap.remove(key)
        heap.set(key, (instant(now + delay),))
    return (meter() - before) / (5 * _ROUNDS)


async def _drain(size: int, due: int) -> Object:
    now = 0.0
    keys = [TaskKey("bench", f"task-{number}") for number in range(size)]
    gc.freeze()  # As the operator does: after it has loaded its tasks, before it fills its heap.
    worked: list[TaskKey] = []

    async def work(key: TaskKey, lane: Lane) -> None:
        await asyncio.sleep(0)  # Where a real pass waits for the API server.
        timers.set(key, lane, now + _DAY)
        worked.append(key)

    timers = Timers(lambda: now, Dispatcher(work).add)
    chance = random.Random(size)
    due_keys = set(chance.sample(keys, due))
    for key in keys:
        timers.set(
            key, Lane.LAUNCH, _MIDNIGHT + (0 if key in due_keys else chance.uniform(1, _DAY))
        )
    timer = asyncio.create_task(timers.run())
    await asyncio.sleep(0)

    now = _MIDNIGHT
    timers.recount()
    started = last_turn = time.perf_counter()
    longest_stall = 0.0
    async with asyncio.timeout(_DRAIN_TIMEOUT_SECONDS):
        while len(worked) < due:
            await asyncio.sleep(0)
            before, last_turn = last_turn, time.perf_counter()
            longest_stall = max(longest_stall, last_turn - before)
    timer.cancel()
    if len(worked) != due or set(worked) != due_keys:
        raise BenchError("the entries that were worked on are not those that were due")
    return {
        "size": size,
        "due": due,
        "seconds": last_turn - started,
        "longest_stall": longest_stall,
    }
