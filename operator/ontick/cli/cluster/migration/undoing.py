"""Giving a CronJob its slots back, and deleting its task, without stopping a run.

1. `prepare`: record on the CronJob whether it is to be resumed. Delete the task, but not its Jobs,
   at a moment when no run needs the operator to start.
2. `hand_over`: make those Jobs the CronJob's own, and resume it.

No step needs an operator, so this also works after ontick was uninstalled.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus

from ontick.api import names
from ontick.api.model import Json
from ontick.api.reasons import RunState
from ontick.api.spec import FollowMode
from ontick.cli.cluster.migration.base import Migration
from ontick.cli.cluster.migration.giving_back import (
    TRACES,
    check_not_paused,
    resume,
    was_suspended_for_a_task,
)
from ontick.cli.cluster.suspension import claims_suspend
from ontick.cli.errors import CommandError
from ontick.client.connection import read_task
from ontick.core.cronjob.handover import Record, last_slot
from ontick.core.cronjob.managers import applier_of, manager_of
from ontick.core.workload.job import Job, read_job
from ontick.core.workload.pod import read_pod
from ontick.kube.errors import ApiError, ConflictError, NotFoundError
from ontick.kube.resources import CRON_JOBS, JOBS, PODS, TASKS
from ontick.manifests.converting.cronjobs import followed_by
from ontick.manifests.converting.followers import mode_of
from ontick.views.run_words import stamp

_TRIES = 10
_POLL_SECONDS = 0.5
_IN_DOUBT = (
    "it is suspended, and it is not known whether that was only for a task. "
    "Add --suspended run to resume it, or --suspended keep"
)


@dataclass
class Undoing(Migration):
    _resumes: bool = False
    _running: list[str] = field(default_factory=list)

    async def plan(self) -> None:
        follows = followed_by(self.task) == (self.namespace, self.name)
        annotations = self.task.get("metadata", {}).get("annotations", {})
        if not (follows or names.MIGRATED_FROM_ANNOTATION in annotations):
            self.task = {}
        if not (self.task or self._traces or (self.is_suspended and claims_suspend(self.cronjob))):
            self.nothing_to_do = "has no task"
            return
        self._resumes = self.is_suspended and self._is_meant_to_run()
        runs_now = self._resumes or not self.is_suspended
        if self.task and runs_now and self._may_run_slots and not self._was_interrupted:
            check_not_paused(read_task(self.task))
        if self.task and (tool := applier_of(self.task["metadata"])):
            self.notes.append(f"{tool} applies the task, so remove its manifest too")
        if self._resumes and (tool := manager_of(self.cronjob["metadata"])):
            self.notes.append(f"{tool} manages the CronJob; remove any suspend: true from there")

    @property
    def _traces(self) -> list[str]:
        return [name for name in TRACES if name in self.cronjob["metadata"].get("annotations", {})]

    @property
    def _was_interrupted(self) -> bool:
        """Whether a migration, or an undo, has begun and not ended."""
        return self.record is not None and not self.record.done

    @property
    def _may_run_slots(self) -> bool:
        return mode_of(self.task) != FollowMode.WATCH

    def _is_meant_to_run(self) -> bool:
        if (record := self.record) and self._was_interrupted:
            return not record.was_suspended
        if self.task:
            spec = read_task(self.task).spec
            if spec.follow_mode not in (None, FollowMode.EXCLUSIVE) or spec.suspend or spec.cancel:
                return False
            # With a schedule of its own, a follower may use the CronJob only as a template.
            if record or spec.follows_schedule:
                return True
        elif record and claims_suspend(self.cronjob):
            return not record.was_suspended
        elif not was_suspended_for_a_task(self.cronjob):
            return False
        if self.settings.runs_suspended is None:
            raise CommandError(_IN_DOUBT)
        return self.settings.runs_suspended

    async def prepare(self) -> None:
        for _ in range(_TRIES):
            if not self.task:
                return
            await self._await_started_runs()
            await self._record_progress()
            metadata = self.task["metadata"]
            try:
                await self.session.client.delete(
                    TASKS.path(self.namespace, metadata["name"]),
                    uid=metadata["uid"],
                    version=metadata["resourceVersion"],
                    propagation="Orphan",
                )
            except ConflictError:
                self.task = await self.session.reread(self.task)
            else:
                return
        raise CommandError("its task kept changing, and still has the slots; run this again")

    async def _await_started_runs(self) -> None:
        """It polls, since the lifting of a pod's gate does not show in the task."""
        give_up = self.session.clock.now() + self.settings.patience
        while what := await self._what_needs_the_task():
            if self.session.clock.now() > give_up:
                raise CommandError(
                    f"{what} still needs its task, so nothing was changed; "
                    "cancel it or let it end, and run this again"
                )
            await asyncio.sleep(_POLL_SECONDS)
            self.task = await self.session.reread(self.task)

    async def _what_needs_the_task(self) -> str | None:
        """Without its task, a retry or a backfill never starts, and a direct Job never ends."""
        status = read_task(self.task).status
        runs = [run for run in status.active if run.state != RunState.STAGED]
        jobs = {job.name: job for job in map(read_job, await self._jobs())} if runs else {}
        for run in runs:
            attempt = run.open_attempt
            job = jobs.get(attempt.job) if attempt else None
            is_bound = job and (job.direct or await self._is_staged(job))
            if is_bound or not (attempt and (job or attempt.job_uid)):
                return f"run {run.id}"
        return "a backfill" if status.backfills else None

    async def _is_staged(self, job: Job) -> bool:
        if not job.gated or job.ending:
            return False
        query = {"labelSelector": f"batch.kubernetes.io/controller-uid={job.uid}"}
        pods = await self.session.client.items(PODS.path(self.namespace), query)
        return all(read_pod(pod).gated for pod in pods)

    async def _record_progress(self) -> None:
        """All that a later run of this command must know, once the task is gone."""
        path = CRON_JOBS.path(self.namespace, self.name)
        self.cronjob = await self.session.client.get(path)
        if not (self.is_suspended and self._may_run_slots):
            return
        task, now = read_task(self.task), self.session.clock.now()
        # A resumed CronJob runs the last slot that it takes to be missed.
        # A copy has backfilled those from before its own schedule began.
        copied = not (task.spec.cron_job_ref or self._was_interrupted)
        times = (task.status.last_schedule_time, task.status.scheduled_since if copied else None)
        slot = max(filter(None, times), default=None)
        if slot and last_slot(self.cronjob) < slot <= now:
            status = {"status": {"lastScheduleTime": stamp(slot)}}
            await self.session.client.patch(f"{path}/status", status)
        if self._resumes:
            await self._suspend_with(Record(was_suspended=False, suspended_at=now))

    async def hand_over(self) -> None:
        for job in await self._jobs():
            with suppress(NotFoundError):
                await self._give_job(job)
        if self._resumes:
            self.cronjob = await resume(self.session, self.cronjob)
        if traces := self._traces:
            cleared = {"metadata": {"annotations": dict.fromkeys(traces)}}
            self.cronjob = await self.session.patch(CRON_JOBS, self.cronjob, cleared)

    async def _jobs(self) -> list[Json]:
        """Those that the task made, also after they have lost it as their owner."""
        of_task = self.task.get("metadata", {})
        label = names.task_label(of_task.get("name", self.name))
        query = {"labelSelector": f"{names.TASK_LABEL}={label},{names.RUN_LABEL}"}
        jobs = await self.session.client.items(JOBS.path(self.namespace), query)
        owners = (None, of_task.get("uid"), self.cronjob["metadata"]["uid"])
        return [job for job in jobs if read_job(job).owner_uid in owners]

    async def _give_job(self, raw: Json) -> None:
        """As the CronJob's own, it counts under `Forbid`, and the history limits delete it."""
        job, metadata = read_job(raw), self.cronjob["metadata"]
        if await self._is_staged(job):
            path = JOBS.path(self.namespace, job.name)
            await self.session.client.delete(path, uid=job.uid, propagation="Background")
            return
        if job.owner_uid != metadata["uid"]:
            owner = {"apiVersion": "batch/v1", "kind": "CronJob", "controller": True}
            owners = [owner | {"name": self.name, "uid": metadata["uid"]}]
            await self.session.patch(JOBS, raw, {"metadata": {"ownerReferences": owners}})
        if not job.ending:
            self._running.append(job.name)
            await self._list_as_active(job)

    async def _list_as_active(self, job: Job) -> None:
        path = CRON_JOBS.path(self.namespace, self.name)
        entry = {"apiVersion": "batch/v1", "kind": "Job", "namespace": self.namespace}
        for _ in range(_TRIES):
            live = await self.session.client.get(path)
            active = live.get("status", {}).get("active", [])
            if any(each["uid"] == job.uid for each in active):
                return
            changes = {
                "metadata": {"resourceVersion": live["metadata"]["resourceVersion"]},
                "status": {"active": [*active, entry | {"name": job.name, "uid": job.uid}]},
            }
            try:
                await self.session.client.patch(f"{path}/status", changes)
            except ApiError as error:
                if error.code == HTTPStatus.FORBIDDEN:
                    break
                if error.code != HTTPStatus.CONFLICT:
                    raise
        self.notes.append(
            "a running Job could not be listed in the CronJob's status.active, so the next slot "
            "may overlap it; that needs the right to patch cronjobs/status"
        )

    def intent(self) -> str:
        return f"would have no task{self._state('be resumed', 'stay suspended')}"

    def outcome(self) -> str:
        running = f"; Job {', '.join(self._running)} goes on" if self._running else ""
        return f"has no task now{self._state('is resumed', 'stays suspended')}{running}"

    def _state(self, resumed: str, suspended: str) -> str:
        return f", and {resumed}" if self._resumes else f", and {suspended}" * self.is_suspended
