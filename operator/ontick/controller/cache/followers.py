"""Which tasks follow which with `trigger.afterTask`, so that news of one wakes the others."""

from ontick.api.limits import MAX_CHAIN
from ontick.controller.keys import TaskKey
from ontick.core.schedule.chains import chain_from


class Followers:
    def __init__(self) -> None:
        self._upstream: dict[TaskKey, str] = {}
        # By the followed task, which need not exist. The inner dict is a set that keeps its order.
        self._followers: dict[TaskKey, dict[TaskKey, None]] = {}

    def of(self, key: TaskKey) -> list[TaskKey]:
        return list(self._followers.get(key, ()))

    def chain(self, key: TaskKey) -> tuple[str, ...]:
        return chain_from(key.name, lambda name: self._upstream.get(TaskKey(key.namespace, name)))

    def link(self, key: TaskKey, upstream: str | None) -> list[TaskKey]:
        """Record whom a task follows. Returns the other tasks to which that is news."""
        before = self._upstream.get(key)
        if before == upstream:
            return []
        # A task with ttlAfterFinished stays for as long as it is followed.
        ends = [TaskKey(key.namespace, name) for name in (before, upstream) if name]
        if before:
            followed = TaskKey(key.namespace, self._upstream.pop(key))
            del self._followers[followed][key]
            if not self._followers[followed]:
                del self._followers[followed]
        if upstream:
            self._upstream[key] = upstream
            self._followers.setdefault(TaskKey(key.namespace, upstream), {})[key] = None
        return [*ends, *self._downstream(key)]

    def _downstream(self, key: TaskKey) -> list[TaskKey]:
        """Each task follows only one, so the only one that can come up twice is the first."""
        found, level = [], [key]
        for _ in range(MAX_CHAIN):
            if not (level := [each for task in level for each in self.of(task) if each != key]):
                break
            found += level
        return found
