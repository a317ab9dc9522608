"""Who holds each mutex, and who is next."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from ontick.controller.keys import Lane, TaskKey
from ontick.controller.queue.heap import Heap
from ontick.core.decision import Demand
from ontick.core.snapshot import MutexTurn

_Name = tuple[str, str]
"""A namespace, and the name of a mutex in it."""


_FRONT = 3
"""Only so many tasks of a line name the holder. Otherwise n tasks would cost n * n writes."""


@dataclass
class _Mutex:
    holders: Counter[TaskKey] = field(default_factory=Counter)
    line: Heap[TaskKey] = field(default_factory=Heap)
    offered_to: TaskKey | None = None
    announced: MutexTurn | None = None
    announced_to: list[TaskKey] = field(default_factory=list)

    @property
    def front(self) -> list[TaskKey]:
        return [key for _, key in islice(self.line.in_order(), _FRONT)]


class Mutexes:
    """Each mutex has a line, by waiting time. Only its first task may wait for other room.

    An old leader may have given a mutex to a task that this replica's cache has yet to show. So no
    mutex is free until its namespace's tasks have been listed anew in this term.
    """

    def __init__(self, wake: Callable[[TaskKey, Lane], None]) -> None:
        self._wake = wake
        self._mutexes: dict[_Name, _Mutex] = {}
        self._waiting: dict[TaskKey, tuple[_Name, Demand]] = {}
        self._listed: dict[str, bool] = {}
        """By namespace: whether the list that was asked for has come."""
        self._changed: dict[_Name, None] = {}  # A set that keeps its order.

    @property
    def waiting(self) -> int:
        """How many tasks wait for a mutex, and not yet for other room."""
        offered = sum(mutex.offered_to is not None for mutex in list(self._mutexes.values()))
        return len(self._waiting) - offered

    def obstacle_for(self, key: TaskKey, name: str, *, granted: bool) -> MutexTurn | None:
        """None if the task may take the mutex now."""
        mutex = self._mutexes.get((key.namespace, name)) or _Mutex()
        holders = mutex.holders - Counter([key] if granted else [])
        if not granted and len(front := mutex.front) == _FRONT and key not in front:
            return MutexTurn(behind=_FRONT)
        if holders:
            return MutexTurn(holder=next(iter(holders)).name)
        turn = self._turn(key.namespace, mutex)
        nobody_ahead = turn is None or turn.first_in_line == key.name
        return None if granted or nobody_ahead else turn

    def count(self, key: TaskKey, name: str, change: int) -> None:
        """The task takes the mutex, or with a negative change lets go of it."""
        self._change((key.namespace, name)).holders += Counter({key: change})

    def join(self, key: TaskKey, demand: Demand) -> None:
        assert demand.mutex
        name = key.namespace, demand.mutex.name
        self._waiting[key] = name, demand
        self._change(name).line.set(key, (demand.mutex.since.timestamp(), demand.due.timestamp()))
        if key.namespace not in self._listed:
            self._listed[key.namespace] = False
            self._wake(TaskKey.for_namespace(key.namespace), Lane.LAUNCH)

    def leave(self, key: TaskKey) -> str | None:
        """Returns the mutex that the task waited for."""
        if key not in self._waiting:
            return None
        name, _ = self._waiting.pop(key)
        mutex = self._change(name)
        mutex.line.remove(key)
        if mutex.offered_to == key:
            mutex.offered_to = None
        return name[1]

    def set_listed_anew(self, namespace: str) -> None:
        self._listed[namespace] = True
        self._changed |= {name: None for name in self._mutexes if name[0] == namespace}

    def offers(self) -> Iterator[tuple[TaskKey, Demand | None]]:
        """Each task that may now wait for other room, and with None each that no longer may."""
        for name in self._changed:
            mutex = self._mutexes[name]
            free = mutex.line and not mutex.holders and self._listed.get(name[0])
            first = mutex.line.peek()[1] if free else None
            if mutex.offered_to not in (first, None):
                yield mutex.offered_to, None
            if first not in (mutex.offered_to, None):
                yield first, self._waiting[first][1]
            mutex.offered_to = first

    def announce(self) -> None:
        """Wake the tasks whose status now names the wrong holder or place in the line."""
        for name in self._changed:
            mutex = self._mutexes[name]
            turn, front, before = self._turn(name[0], mutex), mutex.front, mutex.announced_to
            for key in dict.fromkeys([*front, *before]):
                moved = (key in front) != (key in before)
                if key in self._waiting and (moved or turn != mutex.announced):
                    self._wake(key, Lane.BOOKKEEPING)
            mutex.announced, mutex.announced_to = turn, front
            if not (mutex.holders or mutex.line):
                del self._mutexes[name]
        self._changed.clear()

    def reset(self) -> None:
        """Forget all but the holders."""
        for key in list(self._waiting):
            self.leave(key)
        self._listed.clear()

    def _turn(self, namespace: str, mutex: _Mutex) -> MutexTurn | None:
        if mutex.holders:
            return MutexTurn(holder=next(iter(mutex.holders)).name)
        if not self._listed.get(namespace):
            return MutexTurn()
        return MutexTurn(first_in_line=mutex.line.peek()[1].name) if mutex.line else None

    def _change(self, name: _Name) -> _Mutex:
        self._changed[name] = None
        if name not in self._mutexes:
            self._mutexes[name] = _Mutex()
        return self._mutexes[name]
