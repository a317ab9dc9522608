"""The fleet's limits: pools, mutexes, --max-running and the launch window."""

import time
from collections import Counter
from collections.abc import Callable, Sequence

from ontick.controller.keys import Lane, TaskKey
from ontick.controller.queue.fair_queue import FairQueue
from ontick.controller.queue.launch_window import LaunchWindow
from ontick.controller.queue.mutexes import Mutexes
from ontick.controller.settings import Limits
from ontick.core.decision import Decision, Demand, Need
from ontick.core.snapshot import Room
from ontick.core.workload.fields import Place

# Something to be counted: the launch window, all running attempts, a pool or a mutex.
_Counted = tuple[str, str | None]
_WINDOW: _Counted = ("window", None)
_RUNNING: _Counted = ("running", None)


def _running_in(pool: str | None) -> list[_Counted]:
    return [_RUNNING, ("pool", pool)] if pool else [_RUNNING]


def _holding(mutex: str | None) -> list[_Counted]:
    return [("mutex", mutex)] if mutex else []


def _places(need: Need) -> list[_Counted]:
    return (_running_in(need.pool) if need.runs else []) + ([_WINDOW] if need.creates else [])


class _WaitingLine:
    """Launches go before staging. Each is a fair queue by due time, with a line for each need."""

    def __init__(self) -> None:
        self._launches, self._staging = FairQueue[Need](), FairQueue[Need]()

    def __len__(self) -> int:
        return len(self._launches) + len(self._staging)

    def set(self, key: TaskKey, demand: Demand | None) -> None:
        for queue, runs in ((self._launches, True), (self._staging, False)):
            if demand and demand.need.runs == runs:
                queue.add(key, demand.need, priority=demand.priority, order=demand.due.timestamp())
            else:
                queue.remove(key)

    def pop(
        self, fits: Callable[[Need], bool], may_go: Callable[[Need, str], bool]
    ) -> tuple[TaskKey, Need] | None:
        """The first task whose need `fits`, from a namespace that `may_go`."""
        return self._launches.pop(fits, may_go) or self._staging.pop(fits, may_go)


class Capacity:
    """Counts the places that tasks hold, and hands free ones to those that wait.

    A task holds places on four grounds: attempts that the cache shows as running, a claim that
    is being written, Jobs in the launch window, and a grant that it has yet to use. The first
    can be rebuilt from the cache, which is why limits hold across a change of leader.
    """

    def __init__(
        self,
        limits: Limits,
        wake: Callable[[TaskKey, Lane], None],
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        self._limits: dict[_Counted, int] = {("pool", name): n for name, n in limits.pools.items()}
        if limits.max_running is not None:
            self._limits[_RUNNING] = limits.max_running
        self._wake = wake
        self._used = Counter[_Counted]()
        self._window = LaunchWindow(limits, now)
        self._mutexes = Mutexes(wake)
        self._listed: dict[TaskKey, list[_Counted]] = {}
        self._claimed: dict[TaskKey, list[_Counted]] = {}
        self._in_window: dict[TaskKey, list[_Counted]] = {}
        self._granted: dict[TaskKey, list[_Counted]] = {}
        self._line = _WaitingLine()

    @property
    def waiting(self) -> int:
        return len(self._line) + self._mutexes.waiting

    def is_launching(self, key: TaskKey) -> bool:
        """Whether news of this task may free a place in the launch window."""
        return key in self._in_window

    def has_open_claim(self, key: TaskKey) -> bool:
        """Whether the task holds a place for a claim that may or may not have been written."""
        return key in self._claimed

    def is_window_full(self, namespace: str) -> bool:
        return not self._window.has_room(namespace)

    def room_for(self, key: TaskKey, pool: str | None, mutex: str | None = None) -> Room:
        """Free places are handed out at once, so room that is left is nobody else's."""
        own = self._granted.get(key, [])
        limit = None
        if self._is_full(_RUNNING, own):
            limit = f"the operator is at --max-running={self._limits[_RUNNING]}"
        if self._is_full(("pool", pool), own):
            limit = f"pool {pool} is at its limit of {self._limits['pool', pool]}"
        window_full = _WINDOW not in own and self.is_window_full(key.namespace)
        granted = ("mutex", mutex) in own
        turn = self._mutexes.obstacle_for(key, mutex, granted=granted) if mutex else None
        return Room(window_full=window_full, limit_reached=limit, mutex=turn)

    @property
    def holders(self) -> list[TaskKey]:
        return list(self._listed)

    def set_listed(self, key: TaskKey, running: Sequence[Place]) -> None:
        """What the cache shows of the task's running attempts."""
        held = [each for p in running for each in (*_running_in(p.pool), *_holding(p.mutex))]
        if held != self._listed.get(key, []):
            self._hold(self._listed, key, held)
            self._hand_out()

    def commit(
        self, key: TaskKey, pool: str | None, decision: Decision, mutex: str | None = None
    ) -> None:
        """Take what a decision uses. This must follow `room_for` with no await between."""
        self._hold(self._granted, key, [])
        self._hold(
            self._claimed, key, _running_in(pool) + _holding(mutex) if decision.claims else []
        )
        self._set_in_window(key, decision.in_window)
        self._set_demand(key, decision.demand)
        self._hand_out()

    def line_up(self, key: TaskKey, demand: Demand) -> None:
        """Ask for room ahead of the task's decision, which replaces the demand."""
        if key not in self._granted:
            self._set_demand(key, demand)
            self._hand_out()

    def settle_claim(self, key: TaskKey) -> None:
        """The claim is now either listed in the cached status, or known not to have been made."""
        self._hold(self._claimed, key, [])
        self._hand_out()

    def leave_window(self, key: TaskKey) -> None:
        """Free one of the task's places in the launch window. Its next decision counts again."""
        if places := self._in_window.get(key):
            self._set_in_window(key, len(places) - 1)
            self._hand_out()

    def withdraw(self, key: TaskKey) -> None:
        """The task cannot go on for now, and must not hold up others."""
        self._hold(self._granted, key, [])
        self._hold(self._in_window, key, [])
        self._window.forget(key)
        self._set_demand(key, None)
        self._hand_out()

    def set_slow(self, namespace: str, slow: bool) -> None:
        """Jobs whose creation hangs are no work for the Job controller, so they count apart."""
        self._window.set_slow(namespace, slow)
        self._hand_out()

    def open_mutexes(self, namespace: str) -> None:
        """The namespace's tasks have been listed in this term, so each holder is known."""
        self._mutexes.set_listed_anew(namespace)
        self._hand_out()

    def reset(self) -> None:
        """Forget all but what the cache shows."""
        self._line = _WaitingLine()
        self._mutexes.reset()
        for holdings in (self._claimed, self._in_window, self._granted):
            for key in list(holdings):
                self._hold(holdings, key, [])
                self._window.forget(key)

    def _set_in_window(self, key: TaskKey, places: int) -> None:
        self._hold(self._in_window, key, [_WINDOW] * places)
        self._window.note(key, inside=places > 0)

    def _set_demand(self, key: TaskKey, demand: Demand | None) -> None:
        """A task that needs a mutex enters the waiting line when that is offered to it."""
        self._mutexes.leave(key)
        if demand and demand.mutex:
            self._mutexes.join(key, demand)
            demand = None
        self._line.set(key, demand)

    def _is_full(self, place: _Counted, own: Sequence[_Counted] = ()) -> bool:
        return place in self._limits and self._used[place] - own.count(place) >= self._limits[place]

    def _hold(
        self, holdings: dict[TaskKey, list[_Counted]], key: TaskKey, new: list[_Counted]
    ) -> None:
        for place in holdings.pop(key, ()):
            self._count(key, place, -1)
        for place in new:
            self._count(key, place, 1)
        if new:
            holdings[key] = new

    def _count(self, key: TaskKey, place: _Counted, change: int) -> None:
        match place:
            case "window", _:
                self._window.add(key.namespace, change)
            case "mutex", str(name):
                self._mutexes.count(key, name, change)
            case _:
                self._used[place] += change

    def _hand_out(self) -> None:
        for key, demand in self._mutexes.offers():
            self._line.set(key, demand)
        while self._line and (found := self._line.pop(self._fits, self._may_go)):
            key, need = found
            self._hold(self._granted, key, _places(need) + _holding(self._mutexes.leave(key)))
            self._wake(key, Lane.LAUNCH)
        self._mutexes.announce()

    def _fits(self, need: Need) -> bool:
        if need.creates and not self._window.is_open:
            return False
        return not (need.runs and any(map(self._is_full, _running_in(need.pool))))

    def _may_go(self, need: Need, namespace: str) -> bool:
        return not (need.creates and self.is_window_full(namespace))
