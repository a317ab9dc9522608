"""Each task's next wake-ups, in a heap for each lane, and the one timer that waits for them."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress

from ontick.controller.keys import Lane, TaskKey
from ontick.controller.queue.heap import Heap

_BATCH = 200  # Entries handed over between two turns of the event loop.


class Timers:
    def __init__(self, now: Callable[[], float], wake: Callable[[TaskKey, Lane], None]) -> None:
        self._now, self._wake = now, wake
        self._heaps = {lane: Heap[TaskKey]() for lane in Lane}
        self._changed = asyncio.Event()
        self.last_turn = 0.0
        """When the timer last looked at the heaps, on the event loop's clock."""

    def __len__(self) -> int:
        return sum(map(len, self._heaps.values()))

    @property
    def overdue(self) -> float:
        """By how many seconds the earliest wake-up is late."""
        return self._now() - min(map(_head, self._heaps.values())) if len(self) else 0.0

    def set(self, key: TaskKey, lane: Lane, at: float | None, priority: int = 0) -> None:
        """Replace the task's wake-up in this lane. At one instant, higher priority goes first."""
        heap = self._heaps[lane]
        if at is None:
            heap.remove(key)
            return
        if at < _head(heap):
            self.recount()
        heap.set(key, (at, -priority))

    def set_sooner(self, key: TaskKey, lane: Lane, at: float, priority: int = 0) -> None:
        """Like `set`, but keep a wake-up that comes earlier."""
        current = self._heaps[lane].rank_of(key)
        self.set(key, lane, min(at, current[0]) if current else at, priority)

    def clear(self) -> None:
        self._heaps = {lane: Heap() for lane in Lane}

    def recount(self) -> None:
        """Have the timer work out anew how long to sleep."""
        self._changed.set()

    def hand_over_due(self) -> None:
        """Wake a batch of the tasks whose time has come."""
        now = self._now()
        for lane, heap in self._heaps.items():
            for _ in range(_BATCH):
                if _head(heap) > now:
                    break
                self._wake(heap.pop(), lane)

    async def run(self) -> None:
        while True:
            self.last_turn = asyncio.get_running_loop().time()
            self._changed.clear()
            self.hand_over_due()
            with suppress(TimeoutError):
                async with asyncio.timeout(-self.overdue if len(self) else None):
                    await asyncio.sleep(0)
                    await self._changed.wait()


def _head(heap: Heap[TaskKey]) -> float:
    return heap.peek()[0][0] if heap else math.inf
