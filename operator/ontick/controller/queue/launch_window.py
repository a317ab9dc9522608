"""The launch window, whose size follows how fast the cluster takes Jobs."""

from collections.abc import Callable

from ontick.controller.keys import TaskKey
from ontick.controller.queue.share import Share
from ontick.controller.settings import Limits

# Whatever comes next, an urgent task or somebody else's Job, waits about as long as a launch did.
_FAST_SECONDS, _SLOW_SECONDS = 0.5, 1.0
# A rate limiter lets a burst through before it holds back, so growing is slower than shrinking.
_GROWTH, _SHRINKAGE = 0.5, 1


class LaunchWindow(Share):
    """It grows while launches pass through it fast, and shrinks while they do not."""

    def __init__(self, limits: Limits, now: Callable[[], float]) -> None:
        self._most, self._least = (
            limits.launch_window,
            min(limits.first_window, limits.launch_window),
        )
        super().__init__(self._least)
        self._now, self._level = now, float(self._least)
        self._entered: dict[TaskKey, float] = {}

    def note(self, key: TaskKey, *, inside: bool, others_wait: bool) -> None:
        """Whether the task now has a launch in the window."""
        if inside:
            self._entered.setdefault(key, self._now())
        elif key in self._entered:
            seconds = self._now() - self._entered.pop(key)
            if seconds > _SLOW_SECONDS or not others_wait:  # The next crowd starts small again.
                self._level -= _SHRINKAGE
            elif seconds < _FAST_SECONDS:
                self._level += _GROWTH
            self._level = min(max(self._level, self._least), self._most)
            self._size = int(self._level)

    def forget(self, key: TaskKey) -> None:
        """Its launch was given up, which says nothing of the cluster's speed."""
        self._entered.pop(key, None)
