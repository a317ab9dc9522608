"""Joins the store, the timers, the workers and the reconciler while this replica leads."""

import asyncio
import logging
import math
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from ontick.api.names import Launcher
from ontick.api.task import Metadata
from ontick.controller.cache.listener import Listener
from ontick.controller.cache.store import Store
from ontick.controller.keys import Lane, TaskKey
from ontick.controller.queue.capacity import Capacity
from ontick.controller.queue.dispatcher import Dispatcher
from ontick.controller.queue.timers import Timers
from ontick.controller.reconciler import Reconciler
from ontick.controller.settings import Limits
from ontick.core.decision import Demand, Need
from ontick.core.launch.window import QUIET_WAIT, leaves_window
from ontick.core.reports import Report
from ontick.core.snapshot import Leader
from ontick.core.workload.job import Job
from ontick.core.workload.pod import Pod
from ontick.kube.backoff import backoff
from ontick.kube.client import LONGEST_WRITE
from ontick.kube.clock import ServerClock
from ontick.kube.errors import ApiError, KubeError, NotLeaderError
from ontick.kube.gateway import Gateway

log = logging.getLogger(__name__)

_BATCH, _BATCH_IN_CROWD = timedelta(seconds=0.25), timedelta(seconds=5)
_DRAIN_SECONDS = 5
_POD_SECONDS = LONGEST_WRITE + 5


class Controller(Listener):
    def __init__(self, *, limits: Limits, clock: ServerClock, gateway: Gateway) -> None:
        self._clock, self._gateway = clock, gateway
        self.store = Store(self)
        self.capacity = Capacity(limits, self._enqueue, clock.timestamp)
        self.timers = Timers(clock.timestamp, self._on_time)
        self.dispatcher = Dispatcher(
            self._work, on_slow=self.capacity.set_slow, is_paced=self.capacity.is_window_full
        )
        self.errors = 0
        self.restored = asyncio.Event()
        """Set when etcd turns out to be restored. No pass starts until `lead` is called again."""
        self.starting_pods: set[TaskKey] = set()
        self._reconciler: Reconciler | None = None
        self._direct = False
        self._failures: dict[TaskKey, int] = {}
        self._lanes: dict[TaskKey, Lane] = {}
        self._put_off: dict[TaskKey, float] = {}
        """When each task with news that can wait gets its pass."""
        clock.on_step = self.timers.recount

    def lead(self, leader: Leader, report: Callable[[Metadata, Sequence[Report]], None]) -> None:
        """Rebuild the heap from the statuses: what is due or under way first, then every task."""
        self._direct = leader.launcher == Launcher.DIRECT
        self._reconciler = Reconciler(
            leader=leader,
            store=self.store,
            capacity=self.capacity,
            gateway=self._gateway,
            agenda=self,
            now=self._clock.now,
            report=report,
        )
        for key in self.capacity.holders:  # Some are only the pods of a task that is gone.
            self._enqueue(key, Lane.BOOKKEEPING)
        for key in self.store.cron_jobs.reserving_tasks:  # Some may be gone too.
            self._enqueue(key, Lane.LAUNCH)
        for key, task in self.store.tasks.entries.items():
            self._enqueue(key, Lane.LAUNCH if task.has_runs else Lane.BOOKKEEPING)
            if task.next_run_time:
                due = datetime.fromisoformat(task.next_run_time)
                if due <= leader.since:  # Priority, and not age, orders those that are overdue.
                    self._enqueue(key, Lane.LAUNCH)
                else:
                    self.wake_at(key, Lane.LAUNCH, due)

    async def stand_down(self) -> None:
        """Start no more passes, and end those under way, unless they are creating a pod."""
        self._reconciler = None
        # A claim that landed after the handover could overfill a pool or a mutex.
        await self.dispatcher.drain(
            _DRAIN_SECONDS, self.capacity.has_open_claim, self.starting_pods
        )
        self.timers.clear()
        self.capacity.reset()
        self._failures.clear()
        self._put_off.clear()

    async def finish_pods(self) -> None:
        """Before the process exits. The next leader need not wait for this."""
        await self.dispatcher.drain(_POD_SECONDS, must_finish=self.starting_pods.__contains__)

    def is_launching(self, namespace: str) -> bool:
        """Whether a launch is under way there, or would have to wait for the launch window."""
        paced = self.capacity.is_window_full(namespace)
        return paced or self.dispatcher.queue.is_launching(namespace)

    def wake_at(self, key: TaskKey, lane: Lane, time: datetime | None) -> None:
        at = time.timestamp() if time else None
        if lane == Lane.BOOKKEEPING and (put_off := self._put_off.get(key)):
            at = min(at or put_off, put_off)  # That news came during the pass.
        self.timers.set(key, lane, at, self._priority(key))

    def again(self, key: TaskKey) -> None:
        self._enqueue(key, self._lanes[key])

    def changed(self, key: TaskKey) -> None:
        self._count_places(key)
        may_free_window = not self._direct and self.capacity.is_launching(key)
        self._enqueue(key, Lane.LAUNCH if may_free_window else Lane.BOOKKEEPING)

    def progressed(self, key: TaskKey) -> None:
        self._count_places(key)
        paced = self.capacity.is_window_full(key.namespace)
        self._pass_within(key, _BATCH_IN_CROWD if paced else _BATCH)

    def rules_changed(self, key: TaskKey) -> None:
        if self._reconciler:
            self.dispatcher.add_to_sweep(key)

    def stored(self, key: TaskKey, old: Job | Pod | None, new: Job | Pod) -> None:
        """A launch leaves the window without a pass, so that a crowd needs one for each."""
        if leaves_window(old, new, direct=self._direct):
            self.capacity.leave_window(key)

    def went_back(self) -> None:
        """The other caches, and all that this term remembers, may be of runs that never were."""
        self._reconciler = None
        self.restored.set()

    def _count_places(self, key: TaskKey) -> None:
        held = self.store.held_by(key, self._gateway.selector, self._clock.now())
        self.capacity.set_listed(key, held.places)

    def _on_time(self, key: TaskKey, lane: Lane) -> None:
        """A task that needs the launch window lines up for it, and makes its pass with a place."""
        task = self.store.tasks.entries.get(key)
        if lane == Lane.LAUNCH and self._reconciler and task and (due := task.next_launch):
            self.capacity.line_up(key, Demand(Need(runs=True, creates=True), task.priority, due))
            paced = self.capacity.is_window_full(key.namespace)
            self._pass_within(key, QUIET_WAIT if paced else _BATCH)  # To say what it waits for.
        else:
            self._enqueue(key, lane)

    def _pass_within(self, key: TaskKey, delay: timedelta) -> None:
        """One pass then serves all the news that comes meanwhile."""
        at = self._clock.timestamp() + delay.total_seconds()
        if self._reconciler and at < self._put_off.get(key, math.inf):
            self._put_off[key] = at
            self.timers.set_sooner(key, Lane.BOOKKEEPING, at, self._priority(key))

    def _enqueue(self, key: TaskKey, lane: Lane) -> None:
        if self._reconciler:
            self.dispatcher.add(key, lane, self._priority(key))

    def _priority(self, key: TaskKey) -> int:
        task = self.store.tasks.entries.get(key)
        return task.priority if task else 0

    async def _work(self, key: TaskKey, lane: Lane) -> None:
        if not self._reconciler:
            return
        self._lanes[key] = lane
        self._put_off.pop(key, None)
        try:
            if key == TaskKey.for_namespace(key.namespace):
                await self._find_mutex_holders(key.namespace)
            else:
                await self._reconciler.reconcile(key)
        except NotLeaderError:
            self._back_off(key, lane, None)  # A renewal in flight may yet prolong the term.
        except Exception as error:  # Whatever goes wrong stays with this task.
            self.errors += 1
            _log_failure(key, error)
            self._back_off(key, lane, error)
        else:
            self._failures.pop(key, None)
        finally:
            del self._lanes[key]

    async def _find_mutex_holders(self, namespace: str) -> None:
        """A mutex spans tasks, so no guard on one task shows that the cache has missed a holder."""
        await self._gateway.list_tasks(namespace, self.store.tasks)
        self.capacity.open_mutexes(namespace)

    def _back_off(self, key: TaskKey, lane: Lane, error: Exception | None) -> None:
        self.capacity.withdraw(key)
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        retry_at = self._clock.timestamp() + backoff(failures, error)
        self.timers.set_sooner(key, lane, retry_at, self._priority(key))


def _log_failure(key: TaskKey, error: Exception) -> None:
    extra = {"task": str(key)}
    if isinstance(error, ApiError) and error.code in (400, 422):
        # Such a refusal may quote the object, environment values and all.
        log.warning("Will try again: a request was refused (HTTP %d)", error.code, extra=extra)
    elif isinstance(error, KubeError):
        log.warning("Will try again: %s", error, extra=extra)
    else:
        log.error("Will try again after an internal error", exc_info=error, extra=extra)
