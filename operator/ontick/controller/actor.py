"""Carrying out the actions of a decision that has been recorded."""

import logging
from collections.abc import Callable, Sequence
from datetime import datetime

from ontick.controller.cache.store import Store
from ontick.controller.cron_job_calls import CronJobCalls
from ontick.controller.keys import TaskKey
from ontick.controller.pod_starter import start_pod
from ontick.core.actions import (
    Action,
    Change,
    CreateJob,
    DeleteJob,
    FinishJob,
    StartPod,
    UpdateCronJob,
    after_creating,
    fallback_for,
)
from ontick.core.snapshot import JobMemory
from ontick.kube.errors import ApiError, ConflictError, KubeError, NotFoundError
from ontick.kube.gateway import Gateway, reply_of

log = logging.getLogger(__name__)


class Actor:
    def __init__(
        self,
        *,
        gateway: Gateway,
        store: Store,
        cron_jobs: CronJobCalls,
        now: Callable[[], datetime],
        again: Callable[[TaskKey], None],
        starting: set[TaskKey],
    ) -> None:
        """`again` asks for another pass, after an action of which no watch will bring news.

        A task is in `starting` from the mark on its direct Job until it is known whether that Job
        got its pod. To cancel its pass then would cost it an attempt.
        """
        self._gateway, self._store, self._cron_jobs = gateway, store, cron_jobs
        self._now, self._again, self._starting = now, again, starting

    async def act(self, key: TaskKey, memory: JobMemory, actions: Sequence[Action]) -> None:
        """One action that fails does not keep the others from being tried."""
        failure: KubeError | None = None
        for action in actions:
            if isinstance(action, DeleteJob):
                memory.last_deletion = self._now()
            try:
                match action:
                    case CreateJob():
                        await self._create(key, memory, action)
                    case StartPod():
                        await self._start_pod(key, memory, action)
                    case UpdateCronJob():
                        await self._update_cron_job(key, memory, action)
                    case _:  # mypy reports a new action here, or else in Gateway.apply.
                        await self._apply(key, action)
            except (ConflictError, NotFoundError):
                continue  # The object has moved on, and its watch is about to say how.
            except KubeError as error:
                failure = error
        if failure:
            raise failure

    async def _apply(self, key: TaskKey, change: Change) -> None:
        try:
            await self._gateway.apply(key.namespace, change)
        except ApiError as error:
            if not (fallback := fallback_for(change, error.code)):
                raise
            message = "Stopping an attempt by deletion: a deadline was refused (HTTP %d)"
            log.warning(message, error.code, extra={"task": str(key)})
            await self._apply(key, fallback)
        if isinstance(change, DeleteJob):
            self._store.jobs.mark_deleting(change.job.uid)
        elif isinstance(change, FinishJob):
            self._store.jobs.mark_finished(change.job, change.ending)

    async def _create(self, key: TaskKey, memory: JobMemory, action: CreateJob) -> None:
        try:
            job = await self._gateway.create_job(key.namespace, action.manifest)
        except KubeError as error:
            # It may exist all the same. The next pass reads it before it tries again.
            memory.refusals[action.name] = reply_of(error, self._now())
            self._again(key)
            return
        memory.seen[action.name] = job.uid
        if start := after_creating(job, self._now()):
            await self._start_pod(key, memory, start)
        elif job.cron_job_uid:
            await self._cron_jobs.list_as_active(key, job)

    async def _start_pod(self, key: TaskKey, memory: JobMemory, action: StartPod) -> None:
        self._starting.add(key)
        try:
            tried = await start_pod(self._gateway, key.namespace, action, memory, self._now)
        finally:
            self._starting.remove(key)
        memory.pod_tries[action.job.name] = tried
        if not tried.watched:
            self._again(key)

    async def _update_cron_job(
        self, key: TaskKey, memory: JobMemory, action: UpdateCronJob
    ) -> None:
        """If a Job waits for the update, a failure is also the reason why that Job is missing."""
        try:
            await self._cron_jobs.update(key.namespace, action)
        except KubeError as error:
            if action.for_job is None or isinstance(error, ConflictError):
                raise
            memory.refusals[action.for_job] = reply_of(error, self._now())
        else:
            memory.refusals.pop(action.for_job or "", None)
            if action.then:
                await self._create(key, memory, action.then)
                return
        if action.for_job:
            self._again(key)
