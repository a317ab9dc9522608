"""The reads and dry runs that a decision asks for."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from http import HTTPStatus
from typing import assert_never

from ontick.api.model import Json
from ontick.controller.cron_job_calls import CronJobCalls
from ontick.core.decision import (
    ListOwnedJobs,
    Question,
    ReadCronJob,
    ReadJob,
    ReadWarning,
    TryJob,
)
from ontick.core.snapshot import Reply, Snapshot
from ontick.core.text import head
from ontick.core.workload.job import Job
from ontick.kube.errors import ApiError, KubeError
from ontick.kube.gateway import Gateway


class Answers:
    def __init__(
        self, gateway: Gateway, cron_jobs: CronJobCalls, now: Callable[[], datetime]
    ) -> None:
        self._gateway, self._cron_jobs, self._now = gateway, cron_jobs, now

    async def add_to(self, snapshot: Snapshot, question: Question) -> Snapshot:
        task = snapshot.task.metadata
        match question:
            case ReadJob(name):
                return snapshot.with_live_job(name, *await self._gateway.read_job(task, name))
            case ReadWarning(job, uid):
                text = await self._gateway.read_warning(task.namespace, uid)
                snapshot.memory.warnings[job] = Reply(self._now(), text)
                return replace(snapshot, warnings_read=snapshot.warnings_read | {job})
            case TryJob(manifest, ttl):
                reply, admitted = await self._try_job(task.namespace, manifest)
                if ttl is None:
                    return replace(snapshot, dry_run=reply, dry_run_job=admitted)
                return replace(snapshot, ttl_dry_runs={**snapshot.ttl_dry_runs, ttl: reply})
            case ReadCronJob() | ListOwnedJobs():
                return await self._cron_jobs.answer(snapshot, question)
        assert_never(question)

    async def _try_job(self, namespace: str, manifest: Json) -> tuple[Reply, Job | None]:
        try:
            admitted = await self._gateway.try_job(namespace, manifest)
        except KubeError as error:
            return reply_of(error, self._now()), None
        return Reply(self._now(), code=HTTPStatus.CREATED), admitted


def reply_of(error: KubeError, time: datetime) -> Reply:
    return Reply(time, head(str(error)), error.code if isinstance(error, ApiError) else None)
