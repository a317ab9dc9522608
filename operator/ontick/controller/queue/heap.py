"""A min-heap whose entries can be moved and removed by key."""

import heapq
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
Rank = tuple[float, ...]


class Heap(Generic[K]):
    """Every change is O(log n). Unlike `heapq` with tombstones, it never pauses to compact."""

    def __init__(self) -> None:
        # Two lists and not one of pairs, which the garbage collector would have to walk.
        self._keys: list[K] = []
        self._ranks: list[Rank] = []
        self._positions: dict[K, int] = {}

    def __len__(self) -> int:
        return len(self._keys)

    def peek(self) -> tuple[Rank, K]:
        return self._ranks[0], self._keys[0]

    def in_order(self) -> Iterator[tuple[Rank, K]]:
        """The entries, smallest first, at O(log n) each. Do not change the heap meanwhile."""
        frontier = [(self._ranks[0], 0)] if self._keys else []
        while frontier:
            rank, position = heapq.heappop(frontier)
            yield rank, self._keys[position]
            for child in range(2 * position + 1, min(2 * position + 3, len(self._keys))):
                heapq.heappush(frontier, (self._ranks[child], child))

    def rank_of(self, key: K) -> Rank | None:
        return self._ranks[self._positions[key]] if key in self._positions else None

    def pop(self) -> K:
        key = self._keys[0]
        self.remove(key)
        return key

    def set(self, key: K, rank: Rank) -> None:
        position = self._positions.get(key)
        if position is None:
            position = len(self._keys)
            self._keys.append(key)
            self._ranks.append(rank)
        self._place(key, rank, position)

    def remove(self, key: K) -> None:
        position = self._positions.pop(key, None)
        if position is not None:
            last_key, last_rank = self._keys.pop(), self._ranks.pop()
            if position < len(self._keys):
                self._place(last_key, last_rank, position)

    def _place(self, key: K, rank: Rank, hole: int) -> None:
        """Move the hole up or down until the entry fits in it."""
        keys, ranks, positions = self._keys, self._ranks, self._positions
        while hole and rank < ranks[parent := (hole - 1) // 2]:
            keys[hole], ranks[hole], positions[keys[parent]] = keys[parent], ranks[parent], hole
            hole = parent
        size = len(keys)
        while (child := 2 * hole + 1) < size:
            if child + 1 < size and ranks[child + 1] < ranks[child]:
                child += 1
            if rank <= ranks[child]:
                break
            keys[hole], ranks[hole], positions[keys[child]] = keys[child], ranks[child], hole
            hole = child
        keys[hole], ranks[hole], positions[key] = key, rank, hole
