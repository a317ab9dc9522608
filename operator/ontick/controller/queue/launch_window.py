"""The launch window, whose size follows how fast the cluster takes Jobs."""

from collections import deque
from collections.abc import Callable

from ontick.controller.keys import TaskKey
from ontick.controller.queue.share import Share
from ontick.controller.settings import Limits

# Whatever comes next, an urgent task or somebody else's Job, waits about this long.
_SECONDS_OF_WORK = 0.75
# A rate limiter lets a burst through before it holds back. Over a shorter time, that burst
# would pass for the cluster's speed.
_SECONDS_MEASURED = 3
# Launches that begin together take each step together, so the first pod comes sooner with few.
_FIRST_SIZE = 8


class LaunchWindow(Share):
    """Its size comes from the number of launches that have just passed through it."""

    def __init__(self, limits: Limits, now: Callable[[], float]) -> None:
        super().__init__(limits.launch_window)
        self._base, self._now = limits.base_window, now
        self._inside: set[TaskKey] = set()
        self._passed: deque[float] = deque()

    @property
    def size(self) -> int:
        passed = len(self._passed_lately())
        work = int(passed / _SECONDS_MEASURED * _SECONDS_OF_WORK)
        return min(max(work, min(_FIRST_SIZE + passed, self._base)), super().size)

    def note(self, key: TaskKey, *, inside: bool) -> None:
        """Whether the task now has a launch in the window."""
        if inside:
            self._inside.add(key)
        elif key in self._inside:
            self._inside.remove(key)
            self._passed_lately().append(self._now())

    def forget(self, key: TaskKey) -> None:
        """Its launch was given up, which says nothing of the cluster's speed."""
        self._inside.discard(key)

    def _passed_lately(self) -> deque[float]:
        since = self._now() - _SECONDS_MEASURED
        while self._passed and self._passed[0] <= since:
            self._passed.popleft()
        return self._passed
