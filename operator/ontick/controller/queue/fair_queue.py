"""A queue of tasks in which namespaces take turns, and priority goes first without starving any."""

import itertools
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, TypeVar

from ontick.controller.keys import TaskKey
from ontick.controller.queue.heap import Heap, Rank

Line = TypeVar("Line", bound=Hashable)

_PRIORITY_TURNS = 3
"""How often in a row priority may pass a namespace that waits."""


class _Head(NamedTuple, Generic[Line]):
    """The namespace whose turn it is, among those of one priority in one line."""

    priority: float
    turn: Rank
    line: Line
    namespace: str


class FairQueue(Generic[Line]):
    """Within a namespace, tasks go by priority and then by `order`.

    The namespace whose first task has the highest priority goes next, and equals take turns.
    While a namespace of lower priority waits, every fourth turn goes to such a namespace.

    Tasks that wait for different things stand in different lines, so that a line that cannot
    move holds up no other.
    """

    def __init__(self) -> None:
        self._lines: dict[TaskKey, Line] = {}
        self._tasks: dict[tuple[Line, str], Heap[TaskKey]] = {}
        self._priorities: dict[tuple[Line, str], float] = {}
        self._namespaces: dict[tuple[Line, float], Heap[str]] = {}
        self._last_turns: dict[tuple[Line, str], int] = {}
        self._turns = itertools.count(1)
        self._times_passed = Counter[Line]()

    def __len__(self) -> int:
        return len(self._lines)

    def __contains__(self, key: TaskKey) -> bool:
        return key in self._lines

    def has_tasks_of(self, line: Line, namespace: str) -> bool:
        return (line, namespace) in self._tasks

    def add(self, key: TaskKey, line: Line, *, priority: int, order: float) -> None:
        """Add a task, or move it."""
        self._take_out(key)
        self._lines[key] = line
        if (line, key.namespace) not in self._tasks:
            self._tasks[line, key.namespace] = Heap()
        tasks = self._tasks[line, key.namespace]
        tasks.set(key, (-priority, order))
        if tasks.peek()[1] == key:
            self._rank_namespace(line, key.namespace)

    def remove(self, key: TaskKey) -> None:
        self._take_out(key)
        if not self._lines:  # Turns matter only while some wait, and namespaces come and go.
            self._last_turns.clear()
            self._times_passed.clear()

    def pop(
        self, moves: Callable[[Line], bool], may_go: Callable[[Line, str], bool]
    ) -> tuple[TaskKey, Line] | None:
        """The next task in a line that `moves`, from a namespace that `may_go`.

        It steps over each namespace that may not go, so there should be few of those.
        """
        heads = [
            head
            for line, priority in self._namespaces
            if moves(line) and (head := self._head(line, priority, may_go))
        ]
        if not heads:
            return None
        _, _, line, namespace = self._choose(heads) if len(heads) > 1 else heads[0]
        _, key = self._tasks[line, namespace].peek()
        self._last_turns[line, namespace] = next(self._turns)
        self.remove(key)
        return key, line

    def _head(
        self, line: Line, priority: float, may_go: Callable[[Line, str], bool]
    ) -> _Head[Line] | None:
        for turn, namespace in self._namespaces[line, priority].in_order():
            if may_go(line, namespace):
                return _Head(priority, turn, line, namespace)
        return None

    def _choose(self, heads: list[_Head[Line]]) -> _Head[Line]:
        top = min(heads, key=lambda head: (-head.priority, head.turn))
        lower = [h for h in heads if h.priority < top.priority and h.namespace != top.namespace]
        if not lower:
            return top
        passed = min(lower, key=lambda head: head.turn)
        if self._times_passed[passed.line] < _PRIORITY_TURNS:
            self._times_passed[passed.line] += 1
            return top
        del self._times_passed[passed.line]
        return passed

    def _take_out(self, key: TaskKey) -> None:
        if key in self._lines:
            line = self._lines.pop(key)
            self._tasks[line, key.namespace].remove(key)
            self._rank_namespace(line, key.namespace)

    def _rank_namespace(self, line: Line, namespace: str) -> None:
        """File the namespace under the priority of its first task."""
        place = line, namespace
        before, priority = self._priorities.pop(place, None), None
        if tasks := self._tasks[place]:
            (negated, order), _ = tasks.peek()
            priority = self._priorities[place] = -negated
            if (line, priority) not in self._namespaces:
                self._namespaces[line, priority] = Heap()
            self._namespaces[line, priority].set(namespace, (self._last_turns.get(place, 0), order))
        else:
            del self._tasks[place]
        if before is not None and before != priority:
            self._namespaces[line, before].remove(namespace)
            if not self._namespaces[line, before]:
                del self._namespaces[line, before]
