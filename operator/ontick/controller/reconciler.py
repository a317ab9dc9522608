"""One pass over one task: gather, decide, record, act."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from http import HTTPStatus
from time import thread_time
from typing import Protocol

from ontick.api.reasons import EventReason
from ontick.api.task import Metadata
from ontick.controller.actor import Actor
from ontick.controller.answers import Answers
from ontick.controller.cache.store import Store
from ontick.controller.cron_job_calls import CronJobCalls
from ontick.controller.keys import Lane, TaskKey
from ontick.controller.queue.capacity import Capacity
from ontick.core.decide import decide
from ontick.core.decision import (
    Decision,
)
from ontick.core.reports import Notice, Report
from ontick.core.snapshot import JobMemory, Leader, Snapshot
from ontick.core.stored_task import stalled_by
from ontick.kube.errors import ApiError, ConflictError, KubeError, NotFoundError, NotLeaderError
from ontick.kube.gateway import Gateway

log = logging.getLogger(__name__)

_FAILURES_TO_STALL = 3
_SLOW_SECONDS = 0.2
_INVALID = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)


class StatusRefusedError(ApiError):
    """The API server found a new status invalid."""


def _will_recur(error: Exception) -> bool:
    """Whether the cause is in the task, and not in the cluster or in this replica's Lease."""
    return isinstance(error, StatusRefusedError) or not isinstance(
        error, KubeError | NotLeaderError
    )


class Agenda(Protocol):
    """Where a pass leaves the work that follows from it."""

    starting_pods: set[TaskKey]

    def wake_at(self, key: TaskKey, lane: Lane, time: datetime | None) -> None: ...

    def again(self, key: TaskKey) -> None: ...


class Reconciler:
    """Serves one term of leadership. It has no timers and no tasks of its own."""

    def __init__(
        self,
        *,
        leader: Leader,
        store: Store,
        capacity: Capacity,
        gateway: Gateway,
        agenda: Agenda,
        now: Callable[[], datetime],
        report: Callable[[Metadata, Sequence[Report]], None],
    ) -> None:
        self._leader, self._store, self._capacity = leader, store, capacity
        self._gateway, self._agenda, self._now, self._report = gateway, agenda, now, report
        cron_jobs = self._cron_jobs = CronJobCalls(gateway, store.cron_jobs, now)
        self._answers = Answers(gateway, cron_jobs, now)
        self._actor = Actor(
            gateway=gateway,
            store=store,
            cron_jobs=cron_jobs,
            now=now,
            again=agenda.again,
            starting=agenda.starting_pods,
        )
        self._memory: dict[TaskKey, JobMemory] = {}
        self._failures = Counter[TaskKey]()

    async def reconcile(self, key: TaskKey) -> None:
        """Raises if the pass is to be repeated after a pause."""
        try:
            await self._pass(key)
        except Exception as error:
            if _will_recur(error):
                self._failures[key] += 1
                if self._failures[key] >= _FAILURES_TO_STALL:
                    await self._stall(key, error)
            raise
        del self._failures[key]

    async def _pass(self, key: TaskKey) -> None:
        await self._cron_jobs.give_back_abandoned(key)
        snapshot = self._store.snapshot(key, self._leader, self._memory.get(key) or JobMemory())
        if snapshot is None:
            self._forget(key)
            return
        # The reply to a claim was lost, and the cache may not show that its place is taken.
        task = snapshot.task.metadata
        if self._capacity.has_open_claim(key) and not await self._is_current(key, task):
            self._agenda.again(key)
            return
        decision = await self._decide(key, snapshot)
        if not await self._record(key, snapshot, decision):  # First: a claim precedes its Job.
            self._agenda.again(key)
            return
        self._agenda.wake_at(key, Lane.LAUNCH, decision.launch_at)
        checks = decision.check_at, self._count_places(key)
        self._agenda.wake_at(key, Lane.BOOKKEEPING, min(filter(None, checks), default=None))
        try:
            await self._actor.act(key, snapshot.memory, decision.actions)
        finally:
            self._keep_memory(key, snapshot.memory, decision)
            self._report(task, decision.reports)

    async def _decide(self, key: TaskKey, snapshot: Snapshot) -> Decision:
        pool, mutex = snapshot.task.spec.pool, snapshot.task.spec.mutex
        while True:
            # Both can change while a question is answered.
            room, rules = (
                self._capacity.room_for(key, pool, mutex),
                self._store.policies.rules_for(key),
            )
            snapshot = replace(snapshot, room=room, rules=rules)
            began = thread_time()  # Not the clock, which also counts waiting for a busy processor.
            decision = decide(snapshot, now=self._now())
            if (seconds := thread_time() - began) > _SLOW_SECONDS:
                message = "A decision took %.0f ms, and held up all other tasks"
                log.warning(message, 1000 * seconds, extra={"task": str(key)})
            if not decision.questions:
                self._capacity.commit(key, pool, decision, mutex)
                return decision
            for question in decision.questions:
                snapshot = await self._answers.add_to(snapshot, question)

    async def _record(self, key: TaskKey, snapshot: Snapshot, decision: Decision) -> bool:
        """Whether the decision stands: it does only if the task is still as the snapshot had it.

        A write proves that by its resourceVersion. Actions that come without one need a read.
        """
        task = snapshot.task
        if decision.status == task.status:
            return not decision.actions or await self._is_current(key, task.metadata)
        try:
            written = await self._gateway.write_status(task.metadata, decision.status.to_json())
        except (ConflictError, NotFoundError):
            if await self._is_current(key, task.metadata):
                raise
            return False
        except ApiError as error:
            if error.code in _INVALID:
                raise StatusRefusedError(error.code, str(error)) from None
            raise
        self._store.tasks.refresh(written)
        self._count_running(key)
        return True

    async def _stall(self, key: TaskKey, error: Exception) -> None:
        """Say in the status that every pass fails. The first pass that works clears it."""
        if cached := self._store.tasks.entries.get(key):
            task, before = cached.parse_metadata(), json.loads(cached.status)
            status = stalled_by(error, task, before, self._now())
            if status != before:
                self._store.tasks.refresh(await self._gateway.write_status(task, status))
                self._report(
                    task, [Notice(EventReason.STALLED, "Stalled", detail=status["message"])]
                )

    async def _is_current(self, key: TaskKey, known: Metadata) -> bool:
        live = await self._gateway.read_task(*key)
        if live:
            self._store.tasks.refresh(live, in_place_of=int(known.resource_version))
        else:
            self._store.tasks.forget(key, int(known.resource_version))
        self._count_running(key)
        return live is not None and live["metadata"]["resourceVersion"] == known.resource_version

    def _count_running(self, key: TaskKey) -> None:
        """The cache is now sure of any claim. Until then, one that may have been made counts."""
        self._count_places(key)
        self._capacity.settle_claim(key)

    def _count_places(self, key: TaskKey) -> datetime | None:
        """Returns when to count again."""
        held = self._store.held_by(key, self._leader.selector, self._now())
        self._capacity.set_listed(key, held.places)
        return held.review_at

    def _keep_memory(self, key: TaskKey, memory: JobMemory, decision: Decision) -> None:
        jobs = {attempt.job for run in decision.status.active if (attempt := run.open_attempt)}
        if (following := decision.status.following) and following.overdue_slot:
            jobs.add(following.name)  # Its last warning is kept under that name.
        if jobs:
            self._memory[key] = memory.about(jobs)
        else:
            self._memory.pop(key, None)

    def _forget(self, key: TaskKey) -> None:
        self._memory.pop(key, None)
        self._capacity.withdraw(key)
        self._count_running(key)
        self._agenda.wake_at(key, Lane.LAUNCH, None)
        self._agenda.wake_at(key, Lane.BOOKKEEPING, self._count_places(key))
