"""A bounded pool of workers that never works on one task twice at once."""

import asyncio
import heapq
import itertools
from collections.abc import Awaitable, Callable

from ontick.controller.keys import Lane, TaskKey

_LAUNCH_WORKERS = 24
_BOOKKEEPING_WORKERS = 8
_LAUNCHES_TO_ONE_CHORE = 20  # While launches queue, bookkeeping gets just enough not to starve.


class Dispatcher:
    """A key that is added several times before its turn is worked on once."""

    def __init__(self, work: Callable[[TaskKey, Lane], Awaitable[None]]) -> None:
        self._work = work
        self._wanted: dict[TaskKey, tuple[Lane, int]] = {}
        self._queues: dict[Lane, list[tuple[int, int, TaskKey]]] = {lane: [] for lane in Lane}
        self._workers: dict[Lane, dict[TaskKey, asyncio.Task[None]]] = {lane: {} for lane in Lane}
        self._order = itertools.count()
        self._start_pending = False
        self._launches_in_a_row = 0
        self.no_launches = asyncio.Event()
        """Set while no launch is waiting or under way."""
        self.no_launches.set()

    def depth(self, lane: Lane) -> int:
        return len(self._queues[lane])

    def add(self, key: TaskKey, lane: Lane, priority: int = 0) -> None:
        if key in self._wanted and self._wanted[key][0] <= lane:
            return
        self._wanted[key] = lane, priority
        if not self._is_working_on(key):
            self._enqueue(key)

    async def drain(self, patience: float) -> None:
        """Drop the waiting work, and give the work under way so many seconds to finish."""
        self._wanted.clear()
        for queue in self._queues.values():
            queue.clear()
        if workers := [task for lane in Lane for task in self._workers[lane].values()]:
            _, late = await asyncio.wait(workers, timeout=patience)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)
        self.no_launches.set()

    def _is_working_on(self, key: TaskKey) -> bool:
        return any(key in workers for workers in self._workers.values())

    def _enqueue(self, key: TaskKey) -> None:
        lane, priority = self._wanted[key]
        heapq.heappush(self._queues[lane], (-priority, next(self._order), key))
        self._start_soon()

    def _start_soon(self) -> None:
        if not self._start_pending:
            self._start_pending = True
            asyncio.get_running_loop().call_soon(self._start_workers)

    def _start_workers(self) -> None:
        self._start_pending = False
        self._fill(Lane.LAUNCH, _LAUNCH_WORKERS)
        if not self._workers[Lane.LAUNCH]:
            self.no_launches.set()
            self._fill(Lane.BOOKKEEPING, _BOOKKEEPING_WORKERS)
            return
        self.no_launches.clear()
        if not self._queues[Lane.LAUNCH] or self._launches_in_a_row >= _LAUNCHES_TO_ONE_CHORE:
            self._fill(Lane.BOOKKEEPING, 1)

    def _fill(self, lane: Lane, limit: int) -> None:
        queue, workers = self._queues[lane], self._workers[lane]
        while queue and len(workers) < limit:
            *_, key = heapq.heappop(queue)
            # An entry is left behind when its key moves to the other lane.
            if (
                key in self._wanted
                and self._wanted[key][0] == lane
                and not self._is_working_on(key)
            ):
                del self._wanted[key]
                workers[key] = asyncio.create_task(self._run(key, lane))
                self._launches_in_a_row = self._launches_in_a_row + 1 if lane == Lane.LAUNCH else 0

    async def _run(self, key: TaskKey, lane: Lane) -> None:
        try:
            await self._work(key, lane)
        finally:
            del self._workers[lane][key]
            if key in self._wanted:
                self._enqueue(key)
            self._start_soon()
