"""Giving a live CronJob a task that follows it.

The operator makes the hand-over itself, so this is safe to interrupt at any moment.
"""

from dataclasses import dataclass

from ontick.api.model import Json
from ontick.api.task import ScheduledTask
from ontick.cli.cluster.migration.base import Migration
from ontick.cli.errors import CommandError
from ontick.client.connection import read_task
from ontick.client.errors import no_operator
from ontick.client.watching import until
from ontick.core.cronjob.conversion import follow
from ontick.core.cronjob.managers import ARGO_CD, manager_of
from ontick.core.following.follow_handover import LAST_JOB_DELAY
from ontick.kube.resources import CRON_JOBS

# Argo CD prunes an object that has its tracking label and is not in Git.
_TRACKING_LABELS = ("app.kubernetes.io/instance", "argocd.argoproj.io/instance")


@dataclass
class FollowingMigration(Migration):
    _task_existed: bool = False
    """Whether an earlier run of the command created the task."""

    @property
    def done(self) -> bool:
        return self._task_existed and bool(self.cronjob["spec"].get("suspend"))

    @property
    def was_suspended(self) -> bool:
        if self.task:
            return read_task(self.task).spec.suspend
        return bool(self.cronjob["spec"].get("suspend"))

    async def plan(self) -> None:
        await self._look_up_task()
        if self.record:
            raise CommandError("it was migrated without --follow; undo that migration first")
        if self.task and self.task["spec"].get("cronJobRef") != {"name": self.name}:
            raise CommandError("a task of this name exists, and does not follow it")
        self._task_existed, self.manifest = bool(self.task), self._follow()
        if not self.done:
            await self._prove(self.task or await self._create(self.manifest, dry_run=True))

    async def prepare(self) -> None:
        self.task = self.task or await self._create(self.manifest, dry_run=False)
        await self._await_acceptance(undo=not self._task_existed, consequence="nothing was changed")
        if not self._task_existed:
            await self._disown()

    async def suspend(self) -> None:
        suspended = {"spec": {"suspend": True}}
        self.cronjob = await self.session.patch(CRON_JOBS, self.cronjob, suspended)

    async def hand_over(self) -> None:
        def is_decided(task: ScheduledTask) -> bool:
            known = task.status.cron_job
            if known is None or known.generation < self.cronjob["metadata"]["generation"]:
                return False
            return known.waiting_since is None

        timeout = self.patience + LAST_JOB_DELAY
        if not (seen := await until(self.session, self.task, is_decided, timeout)):
            raise no_operator(
                timeout, "the CronJob is suspended, and the task takes over by itself"
            )
        self.task, status = seen, read_task(seen).status
        if not (status.cron_job and status.cron_job.in_charge):
            raise CommandError(
                "something has resumed it, so it still runs the slots; "
                "set suspend: true in its manifest"
            )

    def _follow(self) -> Json:
        task = self._task_from(follow)
        if tool := manager_of(self.cronjob["metadata"]):
            self.notes.append(
                f"{tool} manages the CronJob. If its manifest sets suspend: false, set that to "
                "true, or the next upgrade hands the slots back to the CronJob"
            )
        for label in _TRACKING_LABELS if tool == ARGO_CD else ():
            task["metadata"].get("labels", {}).pop(label, None)
        return task
