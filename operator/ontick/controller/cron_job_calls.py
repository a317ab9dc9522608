"""The part of a pass that concerns CronJobs: their questions, and the update of their status."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from ontick.controller.cache.cron_jobs import CronJobCache
from ontick.core.actions import UpdateCronJob
from ontick.core.cronjob.facts import OwnedJobs, read_cron_job
from ontick.core.decision import ListOwnedJobs, ReadCronJob
from ontick.core.snapshot import Snapshot
from ontick.kube.cron_jobs import CronJobApi

_LIST_LIFETIME = timedelta(seconds=2)


class _JobList(NamedTuple):
    began: datetime
    ended: datetime
    by_owner: dict[str, OwnedJobs]


class CronJobCalls:
    def __init__(self, api: CronJobApi, cache: CronJobCache, now: Callable[[], datetime]) -> None:
        self._api, self._cache, self._now = api, cache, now
        self._lists: dict[str, _JobList] = {}

    async def answer(self, snapshot: Snapshot, question: ReadCronJob | ListOwnedJobs) -> Snapshot:
        namespace, facts = snapshot.task.metadata.namespace, snapshot.cron_job
        if isinstance(question, ListOwnedJobs):
            by_owner = await self._owned_jobs(namespace, question.not_before)
            facts = replace(facts, jobs=by_owner.get(question.uid, OwnedJobs()))
        elif raw := await self._api.read(namespace, question.name):
            self._cache.refresh(raw, in_place_of=facts.source.version if facts.source else None)
            source = read_cron_job(raw, with_spec=True)
            namesake = facts.namesake or source.name == snapshot.task.metadata.name
            facts = replace(facts, source=source, namesake=namesake, read_live=True, jobs=None)
        else:
            facts = replace(facts, source=None, read_live=True)
        return replace(snapshot, cron_job=facts)

    async def update(self, namespace: str, update: UpdateCronJob) -> None:
        self._cache.refresh(await self._api.update_status(namespace, update))

    async def _owned_jobs(self, namespace: str, not_before: datetime) -> dict[str, OwnedJobs]:
        """Tasks that take over together share a list, as it holds all Jobs of their namespace."""
        now = self._now()
        self._lists = {n: got for n, got in self._lists.items() if now < got.ended + _LIST_LIFETIME}
        listed = self._lists.get(namespace)
        if listed is None or listed.began < not_before:
            by_owner = await self._api.list_owned_jobs(namespace)
            listed = self._lists[namespace] = _JobList(now, self._now(), by_owner)
        return listed.by_owner
