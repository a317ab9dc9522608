"""One pass over one task: gather, decide, record, act."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Protocol, assert_never

from ontick.api.task import Metadata
from ontick.controller.cache.store import Store
from ontick.controller.keys import Lane, TaskKey
from ontick.controller.queue.capacity import Capacity
from ontick.core.actions import Action, CreateJob, DeleteJob
from ontick.core.decide import decide
from ontick.core.decision import Decision, Question, ReadJob, ReadWarning, TryJob
from ontick.core.reports import Report
from ontick.core.snapshot import Leader, Note, Notes, Snapshot
from ontick.core.text import head
from ontick.kube.errors import ConflictError, KubeError, NotFoundError
from ontick.kube.gateway import Gateway


class Agenda(Protocol):
    """Where a pass leaves the work that follows from it."""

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
        self._notes: dict[TaskKey, Notes] = {}

    async def reconcile(self, key: TaskKey) -> None:
        """Raises KubeError if the pass is to be repeated after a pause."""
        snapshot = self._store.snapshot(key, self._leader, self._notes.get(key) or Notes())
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
        self._agenda.wake_at(key, Lane.BOOKKEEPING, decision.check_at)
        try:
            await self._act(key, snapshot.notes, decision.actions)
        finally:
            self._keep_notes(key, snapshot.notes, decision)
            self._report(task, decision.reports)

    async def _decide(self, key: TaskKey, snapshot: Snapshot) -> Decision:
        pool = snapshot.task.spec.pool
        while True:
            snapshot = replace(snapshot, room=self._capacity.room_for(key, pool))
            decision = decide(snapshot, now=self._now())
            if not decision.questions:
                self._capacity.commit(key, pool, decision)
                return decision
            for question in decision.questions:
                snapshot = await self._answer(snapshot, question)

    async def _answer(self, snapshot: Snapshot, question: Question) -> Snapshot:
        task = snapshot.task.metadata
        match question:
            case ReadJob(name):
                return snapshot.with_live_job(name, *await self._gateway.read_job(task, name))
            case ReadWarning(job, uid):
                text = await self._gateway.read_warning(task.namespace, uid)
                snapshot.notes.warnings[job] = Note(self._now(), text)
                return replace(snapshot, explained=snapshot.explained | {job})
            case TryJob(manifest):
                answer = await self._gateway.try_job(task.namespace, manifest)
                return replace(snapshot, dry_run=answer)
        assert_never(question)

    async def _record(self, key: TaskKey, snapshot: Snapshot, decision: Decision) -> bool:
        """Whether the decision stands: it does only if the task is still as the snapshot had it.

        A write proves that by its resourceVersion. Actions that come without one need a read.
        """
        task = snapshot.task
        if decision.status == task.status:
            return not decision.actions or await self._is_current(key, task.metadata)
        try:
            written = await self._gateway.write_status(task.metadata, decision.status)
        except (ConflictError, NotFoundError):
            if await self._is_current(key, task.metadata):
                raise
            return False
        self._store.tasks.refresh(written)
        self._count_running(key)
        return True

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
        cached = self._store.tasks.entries.get(key)
        self._capacity.set_listed(key, cached.running if cached else ())
        self._capacity.settle_claim(key)

    async def _act(self, key: TaskKey, notes: Notes, actions: Sequence[Action]) -> None:
        """One action that fails does not keep the others from being tried."""
        failure: KubeError | None = None
        for action in actions:
            try:
                if isinstance(action, CreateJob):
                    await self._create(key, notes, action)
                else:
                    await self._gateway.apply(key.namespace, action)
                if isinstance(action, DeleteJob):
                    self._store.jobs.mark_deleting(action.job.uid)
            except (ConflictError, NotFoundError):
                continue  # The object has moved on, and its watch is about to say how.
            except KubeError as error:
                failure = error
        if failure:
            raise failure

    async def _create(self, key: TaskKey, notes: Notes, action: CreateJob) -> None:
        try:
            notes.seen[action.name] = await self._gateway.create_job(key.namespace, action.manifest)
        except KubeError as error:
            # It may exist all the same. The next pass reads it before it tries again.
            notes.refusals[action.name] = Note(self._now(), head(str(error)))
            self._agenda.again(key)

    def _keep_notes(self, key: TaskKey, notes: Notes, decision: Decision) -> None:
        jobs = {attempt.job for run in decision.status.active if (attempt := run.open_attempt)}
        if jobs:
            self._notes[key] = notes.about(jobs)
        else:
            self._notes.pop(key, None)

    def _forget(self, key: TaskKey) -> None:
        self._notes.pop(key, None)
        self._capacity.withdraw(key)
        self._count_running(key)
        for lane in Lane:
            self._agenda.wake_at(key, lane, None)
