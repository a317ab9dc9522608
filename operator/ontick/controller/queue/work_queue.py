"""Which task gets a worker next. This is policy only: it has no event loop and no clock."""

import itertools
from collections import Counter
from collections.abc import Callable, Mapping

from ontick.controller.keys import Lane, TaskKey
from ontick.controller.queue.fair_queue import FairQueue
from ontick.controller.queue.share import Share
from ontick.controller.queue.slowness import Slowness

WORKERS = {Lane.LAUNCH: 24, Lane.BOOKKEEPING: 8}
# While a namespace's launches queue, its own bookkeeping gets just enough not to starve.
_LAUNCHES_TO_ONE_CHORE = 20
# An API server that keeps up answers before more than so many are under way.
_FEW_LAUNCHES = 8
# For each lane. A pass decides before it first waits, so many at once would hold the event loop.
_STARTS_AT_ONCE = 4


class WorkQueue:
    """A task is never worked on twice at once, and once for all that was added before its turn.

    Every task that waits is in the bookkeeping queue, where priority does not count. One that may
    launch is in the launch queue too, and the first worker to reach it does all its work. So
    priority can bring a launch forward, but cannot hold back an outcome or a cancellation.
    """

    def __init__(
        self,
        workers: Mapping[Lane, int],
        on_slow: Callable[[str, bool], None],
        is_paced: Callable[[str], bool] = lambda namespace: False,
    ) -> None:
        """`on_slow` hears when a namespace turns slow, and when it no longer is.

        `is_paced` tells whether a namespace's further launches have to wait for the launch window.
        """
        self._on_slow, self._is_paced = on_slow, is_paced
        self._workers = {lane: Share(workers[lane]) for lane in Lane}
        self._queues = {lane: FairQueue[Lane]() for lane in Lane}
        self._slowness = Slowness(self._set_slow)
        self._order = itertools.count()
        self._wanted: dict[TaskKey, tuple[Lane, int]] = {}
        self._swept: set[TaskKey] = set()
        """Those that are wanted only by a sweep."""
        self._under_way: dict[TaskKey, Lane] = {}
        """The lane whose worker each pass has."""
        self._moving = Counter[tuple[str, Lane]]()
        """The passes under way that are not slow."""
        self._launches_in_a_row = Counter[str]()

    @property
    def idle(self) -> bool:
        return not (self._wanted or self._under_way)

    @property
    def next_check(self) -> float | None:
        """When to call `take` again, even if nothing is added and no pass ends."""
        return self._slowness.next_check

    def depth(self, lane: Lane) -> int:
        launches = len(self._queues[Lane.LAUNCH])
        return launches if lane == Lane.LAUNCH else max(len(self._queues[lane]) - launches, 0)

    def is_slow(self, namespace: str) -> bool:
        return self._slowness.is_slow(namespace)

    def is_launching(self, namespace: str) -> bool:
        """Whether a launch is under way there, other than one that hangs."""
        return (namespace, Lane.LAUNCH) in self._moving

    def add(self, key: TaskKey, lane: Lane, priority: int = 0) -> None:
        if key in self._swept:
            self._swept.remove(key)
            self._queues[Lane.BOOKKEEPING].remove(key)
        elif key in self._wanted and self._wanted[key][0] <= lane:
            return
        self._want(key, lane, priority)

    def add_to_sweep(self, key: TaskKey) -> None:
        """Bookkeeping for a whole fleet at once. It lets other bookkeeping go first."""
        if key not in self._wanted:
            self._swept.add(key)
            self._want(key, Lane.BOOKKEEPING, 0)

    def take(self, now: float) -> list[tuple[TaskKey, Lane]]:
        """The next few passes to start, each with the lane that it was added to."""
        for key in self._slowness.advance(now):
            self._stop_moving(key)
        taken = []
        for lane in Lane:
            for _ in range(_STARTS_AT_ONCE):
                if not (found := self._queues[lane].pop(self._has_workers, self._may_start)):
                    break
                taken.append(self._start(*found, now))
        return taken

    def finish(self, key: TaskKey, now: float) -> None:
        was_slow = self._slowness.ended(key, now)
        if not was_slow:
            self._stop_moving(key)
        self._workers[self._under_way.pop(key)].add(key.namespace, -1)
        if key in self._wanted:
            self._enqueue(key)
        elif not self._wanted:
            self._launches_in_a_row.clear()

    def drop_waiting(self) -> None:
        self._wanted.clear()
        self._swept.clear()
        self._queues = {lane: FairQueue() for lane in Lane}

    def _want(self, key: TaskKey, lane: Lane, priority: int) -> None:
        self._wanted[key] = lane, priority
        if key not in self._under_way:
            self._enqueue(key)

    def _enqueue(self, key: TaskKey) -> None:
        (lane, priority), order = self._wanted[key], next(self._order)
        if key not in self._queues[Lane.BOOKKEEPING]:
            rank = -1 if key in self._swept else 0
            self._queues[Lane.BOOKKEEPING].add(key, Lane.BOOKKEEPING, priority=rank, order=order)
        if lane == Lane.LAUNCH:
            self._queues[lane].add(key, lane, priority=priority, order=order)

    def _has_workers(self, lane: Lane) -> bool:
        return self._workers[lane].is_open

    def _may_start(self, lane: Lane, namespace: str) -> bool:
        if not self._workers[lane].has_room(namespace):
            return False
        if lane == Lane.LAUNCH or not self.is_launching(namespace):
            return True
        # A namespace's launches go ahead of its own bookkeeping, but of nobody else's.
        return (namespace, lane) not in self._moving and (
            not self._is_crowded(namespace)
            or self._launches_in_a_row[namespace] >= _LAUNCHES_TO_ONE_CHORE
        )

    def _is_crowded(self, namespace: str) -> bool:
        """Whether its launches queue: for the launch window, here or in the API server."""
        queued = self._queues[Lane.LAUNCH].has_tasks_of(Lane.LAUNCH, namespace)
        many = self._moving[namespace, Lane.LAUNCH] > _FEW_LAUNCHES
        return queued or many or self._is_paced(namespace)

    def _start(self, key: TaskKey, worker: Lane, now: float) -> tuple[TaskKey, Lane]:
        for queue in self._queues.values():
            queue.remove(key)
        self._under_way[key] = worker
        self._workers[worker].add(key.namespace, 1)
        self._moving[key.namespace, worker] += 1
        self._slowness.started(key, now)
        if worker == Lane.LAUNCH:
            self._launches_in_a_row[key.namespace] += 1
        else:
            del self._launches_in_a_row[key.namespace]
        self._swept.discard(key)
        lane, _ = self._wanted.pop(key)
        return key, lane

    def _stop_moving(self, key: TaskKey) -> None:
        group = key.namespace, self._under_way[key]
        self._moving[group] -= 1
        if not self._moving[group]:
            del self._moving[group]

    def _set_slow(self, namespace: str, slow: bool) -> None:
        for workers in self._workers.values():
            workers.set_slow(namespace, slow)
        self._on_slow(namespace, slow)
