"""The part of a pass that concerns CronJobs: their questions, and the update of their status."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from ontick.controller.cache.cron_jobs import CronJobCache
from ontick.controller.keys import TaskKey
from ontick.core.actions import UpdateCronJob, giving_back
from ontick.core.cronjob.facts import read_cron_job
from ontick.core.decision import ListOwnedJobs, ReadCronJob
from ontick.core.snapshot import Snapshot
from ontick.core.stored_task import still_follows
from ontick.core.workload.job import Job
from ontick.kube.errors import ConflictError, NotFoundError
from ontick.kube.gateway import Gateway

_LIST_LIFETIME = timedelta(seconds=2)


class _JobList(NamedTuple):
    began: datetime
    ended: datetime
    by_owner: dict[str, list[Job]]


class CronJobCalls:
    def __init__(self, gateway: Gateway, cache: CronJobCache, now: Callable[[], datetime]) -> None:
        self._gateway, self._api, self._cache, self._now = gateway, gateway.cron_jobs, cache, now
        self._lists: dict[str, _JobList] = {}

    async def answer(self, snapshot: Snapshot, question: ReadCronJob | ListOwnedJobs) -> Snapshot:
        namespace, facts = snapshot.task.metadata.namespace, snapshot.cron_job
        if isinstance(question, ListOwnedJobs):
            by_owner = await self._owned_jobs(namespace, question.not_before)
            facts = replace(facts, jobs=(jobs := by_owner.get(question.uid, [])))
            if snapshot.task.spec.cron_job_ref:
                listed = {job.name: job for job in jobs if job.name not in snapshot.deleted_jobs}
                snapshot = replace(snapshot, jobs=listed | dict(snapshot.jobs))
        elif raw := await self._api.read(namespace, question.name):
            self._cache.refresh(raw, in_place_of=facts.source.version if facts.source else None)
            source = read_cron_job(raw, with_spec=True)
            namesake = facts.namesake or source.name == snapshot.task.metadata.name
            facts = replace(facts, source=source, namesake=namesake, read_live=True, jobs=None)
        else:
            facts = replace(facts, source=None, read_live=True)
        return replace(snapshot, cron_job=facts)

    async def update(self, namespace: str, update: UpdateCronJob) -> None:
        """After a conflict the cache is brought up to date, in case its watch is slow."""
        try:
            self._cache.refresh(await self._api.update_status(namespace, update))
        except ConflictError:
            if live := await self._api.read(namespace, update.cron_job.name):
                self._cache.catch_up(live)
            raise

    async def list_as_active(self, task: TaskKey, job: Job) -> None:
        """At once, since the CronJob's controller warns of a Job that it does not know."""
        cron_job = self._cache.facts_for(task).source
        if cron_job and cron_job.spec and cron_job.uid == job.cron_job_uid:
            await self.update(task.namespace, UpdateCronJob(cron_job, active=(job,)))

    async def give_back_abandoned(self, task: TaskKey) -> None:
        """Give back what a task of this name reserved, if it has gone or follows another."""
        for cron_job, reservation in self._cache.abandoned_by(task):
            live = await self._gateway.read_task(*task, any_shard=True)
            if not (live and still_follows(live, reservation.task_uid, cron_job.name)):
                with suppress(ConflictError, NotFoundError):  # Its watch will bring another pass.
                    await self.update(task.namespace, giving_back(cron_job, reservation))

    async def _owned_jobs(self, namespace: str, not_before: datetime) -> dict[str, list[Job]]:
        """Tasks that come together share a list, as it holds all Jobs of their namespace."""
        now = self._now()
        self._lists = {n: got for n, got in self._lists.items() if now < got.ended + _LIST_LIFETIME}
        listed = self._lists.get(namespace)
        if listed is None or listed.began < not_before:
            by_owner = await self._api.list_owned_jobs(
                namespace, lambda name: self._cache.concerns_a_task(namespace, name)
            )
            listed = self._lists[namespace] = _JobList(now, self._now(), by_owner)
        return listed.by_owner
