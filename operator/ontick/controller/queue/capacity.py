"""The fleet's limits: pools, --max-running and the launch window."""

from collections import Counter
from collections.abc import Callable, Sequence

from ontick.controller.keys import TaskKey
from ontick.controller.queue.share import Share
from ontick.controller.queue.waiting_line import WaitingLine
from ontick.controller.settings import Limits
from ontick.core.decision import Decision, Need
from ontick.core.snapshot import Room

# Something to be counted: the launch window, all running attempts, or those of one pool.
_Place = tuple[str, str | None]
_WINDOW: _Place = ("window", None)
_RUNNING: _Place = ("running", None)


def _running_in(pool: str | None) -> list[_Place]:
    return [_RUNNING, ("pool", pool)] if pool else [_RUNNING]


def _places(need: Need) -> list[_Place]:
    return (_running_in(need.pool) if need.runs else []) + ([_WINDOW] if need.creates else [])


class Capacity:
    """Counts the places that tasks hold, and hands free ones to those that wait.

    A task holds places on four grounds: attempts that its status lists as running, a claim that
    is being written, Jobs in the launch window, and a grant that it has yet to use. The first
    can be rebuilt from the cache, which is why limits hold across a change of leader.
    """

    def __init__(self, limits: Limits, grant: Callable[[TaskKey], None]) -> None:
        self._limits: dict[_Place, int] = {("pool", name): n for name, n in limits.pools.items()}
        if limits.max_running is not None:
            self._limits[_RUNNING] = limits.max_running
        self._grant = grant
        self._used = Counter[_Place]()
        self._window = Share(limits.launch_window)
        self._listed: dict[TaskKey, list[_Place]] = {}
        self._claimed: dict[TaskKey, list[_Place]] = {}
        self._in_window: dict[TaskKey, list[_Place]] = {}
        self._granted: dict[TaskKey, list[_Place]] = {}
        self._line = WaitingLine()

    @property
    def waiting(self) -> int:
        return len(self._line)

    def is_launching(self, key: TaskKey) -> bool:
        """Whether news of this task may free a place in the launch window."""
        return key in self._in_window

    def has_open_claim(self, key: TaskKey) -> bool:
        """Whether the task holds a place for a claim that may or may not have been written."""
        return key in self._claimed

    def room_for(self, key: TaskKey, pool: str | None) -> Room:
        """Free places are handed out at once, so room that is left is nobody else's."""
        own = self._granted.get(key, [])
        limit = None
        if self._is_full(_RUNNING, own):
            limit = f"the operator is at --max-running={self._limits[_RUNNING]}"
        if self._is_full(("pool", pool), own):
            limit = f"pool {pool} is at its limit of {self._limits['pool', pool]}"
        window_full = _WINDOW not in own and not self._window.has_room(key.namespace)
        return Room(window_full=window_full, limit_reached=limit)

    def set_listed(self, key: TaskKey, pools: Sequence[str | None]) -> None:
        """The pool of each attempt that the task's status lists as running."""
        self._hold(self._listed, key, [place for pool in pools for place in _running_in(pool)])
        self._hand_out()

    def commit(self, key: TaskKey, pool: str | None, decision: Decision) -> None:
        """Take what a decision uses. This must follow `room_for` with no await between."""
        self._hold(self._granted, key, [])
        self._hold(self._claimed, key, _running_in(pool) if decision.claims else [])
        self._hold(self._in_window, key, [_WINDOW] * decision.in_window)
        self._line.set(key, decision.demand)
        self._hand_out()

    def settle_claim(self, key: TaskKey) -> None:
        """The claim is now either listed in the cached status, or known not to have been made."""
        self._hold(self._claimed, key, [])
        self._hand_out()

    def withdraw(self, key: TaskKey) -> None:
        """The task cannot go on for now, and must not hold up others."""
        self._hold(self._granted, key, [])
        self._hold(self._in_window, key, [])
        self._line.set(key, None)
        self._hand_out()

    def set_slow(self, namespace: str, slow: bool) -> None:
        """Jobs whose creation hangs are no work for the Job controller, so they count apart."""
        self._window.set_slow(namespace, slow)
        self._hand_out()

    def reset(self) -> None:
        """Forget all but what statuses list."""
        self._line = WaitingLine()
        for holdings in (self._claimed, self._in_window, self._granted):
            for key in list(holdings):
                self._hold(holdings, key, [])

    def _is_full(self, place: _Place, own: Sequence[_Place] = ()) -> bool:
        return place in self._limits and self._used[place] - own.count(place) >= self._limits[place]

    def _hold(self, holdings: dict[TaskKey, list[_Place]], key: TaskKey, new: list[_Place]) -> None:
        for place in holdings.pop(key, ()):
            self._count(key, place, -1)
        for place in new:
            self._count(key, place, 1)
        if new:
            holdings[key] = new

    def _count(self, key: TaskKey, place: _Place, change: int) -> None:
        if place == _WINDOW:
            self._window.add(key.namespace, change)
        else:
            self._used[place] += change

    def _hand_out(self) -> None:
        while self._line and (found := self._line.pop(self._fits, self._may_go)):
            key, need = found
            self._hold(self._granted, key, _places(need))
            self._grant(key)

    def _fits(self, need: Need) -> bool:
        if need.creates and not self._window.is_open:
            return False
        return not (need.runs and any(map(self._is_full, _running_in(need.pool))))

    def _may_go(self, need: Need, namespace: str) -> bool:
        return not need.creates or self._window.has_room(namespace)
