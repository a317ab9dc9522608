"""The reads and dry runs that a decision asks for."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import assert_never

from ontick.controller.cron_job_calls import CronJobCalls
from ontick.core.decision import (
    DryRun,
    ListOwnedJobs,
    Question,
    ReadCronJob,
    ReadJob,
    ReadWarning,
)
from ontick.core.snapshot import Reply, Snapshot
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
            case DryRun(name, manifest):
                return snapshot.with_dry_run(name, await self._gateway.dry_run(manifest, self._now))
            case ReadCronJob() | ListOwnedJobs():
                return await self._cron_jobs.answer(snapshot, question)
        assert_never(question)
