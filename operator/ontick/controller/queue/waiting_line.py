"""The order in which waiting tasks get room."""

import itertools
from collections import defaultdict
from collections.abc import Callable

from ontick.controller.keys import TaskKey
from ontick.controller.queue.heap import Heap, Rank
from ontick.core.decision import Demand, Need


class WaitingLine:
    """Launches before staging; then by priority; then namespaces take turns; then by due time.

    There is one line for each kind of need, so that a full pool holds up no other.
    """

    def __init__(self) -> None:
        self._needs: dict[TaskKey, Need] = {}
        self._tasks: dict[tuple[Need, str], Heap[TaskKey]] = defaultdict(Heap)
        self._namespaces: dict[Need, Heap[str]] = defaultdict(Heap)
        self._last_turn: dict[str, int] = {}
        self._turns = itertools.count(1)

    def __len__(self) -> int:
        return len(self._needs)

    def set(self, key: TaskKey, demand: Demand | None) -> None:
        if need := self._needs.pop(key, None):
            self._tasks[need, key.namespace].remove(key)
            self._rank_namespace(need, key.namespace)
        if demand:
            self._needs[key] = demand.need
            rank = (not demand.need.runs, -demand.priority, demand.due.timestamp())
            self._tasks[demand.need, key.namespace].set(key, rank)
            self._rank_namespace(demand.need, key.namespace)

    def pop(self, fits: Callable[[Need], bool]) -> tuple[TaskKey, Need] | None:
        """The first task whose need fits."""
        lines = [need for need, line in self._namespaces.items() if line and fits(need)]
        if not lines:
            return None
        need = min(lines, key=lambda need: self._namespaces[need].peek()[0])
        _, namespace = self._namespaces[need].peek()
        _, key = self._tasks[need, namespace].peek()
        self._last_turn[namespace] = next(self._turns)
        self.set(key, None)
        if not self._needs:  # Turns matter only while some wait, and namespaces come and go.
            self._last_turn.clear()
        return key, need

    def _rank_namespace(self, need: Need, namespace: str) -> None:
        if tasks := self._tasks[need, namespace]:
            (staging, priority, due), _ = tasks.peek()
            rank: Rank = (staging, priority, self._last_turn.get(namespace, 0), due)
            self._namespaces[need].set(namespace, rank)
        else:
            del self._tasks[need, namespace]
            self._namespaces[need].remove(namespace)
