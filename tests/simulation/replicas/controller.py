"""The real controller, with the timeline in place of asyncio for its timer and its workers."""

from datetime import UTC, datetime

from ontick.controller.controller import Controller
from ontick.controller.keys import Lane
from ontick.controller.queue.dispatcher import Dispatcher
from ontick.controller.queue.timers import Timers
from ontick.kube.errors import KubeError
from ontick.kube.gateway import Gateway
from tests.simulation.oracle.violation import ViolationError
from tests.simulation.replicas.loop import Loop
from tests.simulation.replicas.process import pause


class SteppedController(Controller):
    def __init__(self, world, process, client):
        self._world = world
        clock, loop = _Clock(world.timeline), Loop(world, process)
        super().__init__(limits=world.limits, clock=clock, gateway=Gateway(client, None))
        self.timers = _Timers(clock.timestamp, self._on_time, process)
        self.dispatcher = _Dispatcher(
            self._timed_work,
            on_slow=self.capacity.set_slow,
            is_paced=self.capacity.is_window_full,
            workers=world.workers,
            get_loop=lambda: loop,
        )
        self.pass_began = 0
        """When the pass began that is being stepped right now."""

    @property
    def idle(self):
        """Whether it believes that there is nothing to do right now."""
        due = len(self.timers) and self.timers.overdue >= 0
        waits = self._failures or self._put_off or due
        return self._reconciler and self.dispatcher.queue.idle and not waits

    async def _timed_work(self, key, lane):
        began = self.pass_began = self._world.timeline.now
        self._world.seen["pass"] += 1
        for delay in self._work(key, lane).__await__():
            await pause(delay)
            self.pass_began = began

    def _back_off(self, key, lane, error):
        if error and not isinstance(error, KubeError):
            raise ViolationError(f"{key.name}: the pass failed with {error!r}") from error
        super()._back_off(key, lane, error)

    def pass_at_once(self, key):
        """Make a whole pass, in no time."""
        for _ in self._work(key, Lane.BOOKKEEPING).__await__():
            pass


class _Clock:
    def __init__(self, timeline):
        self._timeline = timeline

    def timestamp(self):
        return self._timeline.now

    def now(self):
        return datetime.fromtimestamp(self._timeline.now, UTC)


class _Timers(Timers):
    def __init__(self, now, wake, process):
        super().__init__(now, wake)
        self._process = process

    def set(self, key, lane, at, priority=0):
        before = self._heaps[lane].rank_of(key)
        super().set(key, lane, at, priority)
        if at is not None and not (before and before[0] == at):
            self._process.at(at, self._fire)

    def _fire(self):
        while len(self) and self.overdue >= 0:
            self.hand_over_due()


class _Dispatcher(Dispatcher):
    async def drain(self, seconds, must_finish, spared):
        self.queue.drop_waiting()
        while not self.queue.idle:
            await pause(0.1)
