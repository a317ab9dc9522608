"""Noticing the namespaces whose requests hang, as they do behind a slow admission webhook."""

from collections import Counter, OrderedDict
from collections.abc import Callable

from ontick.controller.keys import TaskKey

SLOW_AFTER = 1.0
"""A pass that has taken so many seconds is slow."""
_REMEMBERED_FOR = 10.0  # Seconds. The namespace's next pass is likely to hang too.


class Slowness:
    """A namespace is slow while one of its passes is, and for a while after that."""

    def __init__(self, changed: Callable[[str, bool], None]) -> None:
        self._changed = changed
        self._slow_from: dict[TaskKey, float] = {}
        """For each pass that is not slow yet. The oldest is first."""
        self._slow_passes = Counter[str]()
        self._slow_until = OrderedDict[str, float]()

    @property
    def next_check(self) -> float | None:
        """When the next pass turns slow, unless it ends before that."""
        return next(iter(self._slow_from.values()), None)

    def is_slow(self, namespace: str) -> bool:
        return namespace in self._slow_passes or namespace in self._slow_until

    def started(self, key: TaskKey, now: float) -> None:
        self._slow_from[key] = now + SLOW_AFTER

    def ended(self, key: TaskKey, now: float) -> bool:
        """Returns whether the pass had turned slow."""
        if self._slow_from.pop(key, None) is not None:
            return False
        self._slow_passes[key.namespace] -= 1
        if not self._slow_passes[key.namespace]:
            del self._slow_passes[key.namespace]
            self._slow_until[key.namespace] = now + _REMEMBERED_FOR
        return True

    def advance(self, now: float) -> list[TaskKey]:
        """Report the namespaces that have changed, and return the passes that have turned slow."""
        turned = [key for key, time in self._slow_from.items() if time <= now]
        for key in turned:
            del self._slow_from[key]
            self._slow_until.pop(key.namespace, None)
            self._slow_passes[key.namespace] += 1
            self._changed(key.namespace, True)
        while self._slow_until and next(iter(self._slow_until.values())) <= now:
            namespace, _ = self._slow_until.popitem(last=False)
            self._changed(namespace, False)
        return turned
