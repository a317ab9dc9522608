"""Giving a live CronJob a task that follows it, or moving that task to another mode.

The operator makes the hand-over itself, so this is safe to interrupt at any moment.
"""

from dataclasses import dataclass, field
from functools import partial

from ontick.api.handover import ZoneCheck
from ontick.api.model import Json
from ontick.api.spec import FollowMode
from ontick.api.task import ScheduledTask
from ontick.cli.cluster.migration.adoption import Adoption
from ontick.cli.cluster.migration.giving_back import (
    check_not_paused,
    resume,
    was_suspended_for_a_task,
)
from ontick.cli.errors import CommandError
from ontick.client.connection import FIELD_MANAGER, read_task
from ontick.client.errors import no_operator
from ontick.client.watching import until
from ontick.core.cronjob.following import why_not_shareable
from ontick.core.cronjob.handover import Record
from ontick.core.cronjob.managers import ARGO_CD, FLUX, applier_of, manager_of
from ontick.core.following.follow_handover import LAST_JOB_DELAY
from ontick.kube.resources import TASKS
from ontick.manifests import nested
from ontick.manifests.converting.cronjobs import followed_by
from ontick.manifests.converting.followers import follow, in_mode, mode_of, why_task_cannot_share

# Argo CD prunes an object that has its tracking label and is not in Git.
_TRACKING_LABELS = ("app.kubernetes.io/instance", "argocd.argoproj.io/instance")
_IN_DOUBT = (
    "it is suspended, perhaps only so that a task can take over. Add --suspended run if its work "
    "should run, or --suspended keep for a suspended task"
)


@dataclass
class FollowingMigration(Adoption):
    mode: FollowMode = field(kw_only=True)
    _was: FollowMode | None = None
    """The mode of the task that was there before."""
    _edit: Json = field(default_factory=dict)
    """The merge patch for that task's spec."""
    _stopped: bool = False

    @property
    def was_suspended(self) -> bool:
        return self._stopped

    @property
    def _exclusive(self) -> bool:
        return self.mode == FollowMode.EXCLUSIVE

    @property
    def _must_resume(self) -> bool:
        """Also if an earlier run changed the mode, and was interrupted."""
        if self._exclusive or not (self._was and self.is_suspended):
            return False
        record = self.record
        interrupted = record and not (record.done or record.was_suspended)
        return bool(interrupted) or (self._was == FollowMode.EXCLUSIVE and not self._stopped)

    async def plan(self) -> None:
        if self.task and followed_by(self.task) != (self.namespace, self.name):
            if self.record:
                raise CommandError("its task is a copy; run `ontick migrate --undo` for it first")
            raise CommandError("a task of this name exists, and does not follow it")
        self._was = mode_of(self.task)
        demotes = self.mode == FollowMode.WATCH and self._was not in (None, FollowMode.WATCH)
        if demotes and not self.settings.one_by_name:
            self.nothing_to_do = f"stays in mode {self._was}; name it alone to go back to Watch"
            return
        if self._exclusive:
            self._check_unowned()
        self._stopped = self._is_stopped()
        if self.mode == FollowMode.SHARE and self._was:
            unsuspended = nested.without(self.task, ("spec", "suspend"))
            if cause := why_not_shareable(self._spec()) or why_task_cannot_share(unsuspended):
                self.nothing_to_do = f"stays in mode {self._was}: {cause}"
                return
        self.manifest = self._follow()
        self.mode = mode_of(self.manifest) or self.mode
        if self.task:
            await self._plan_change()
        else:
            await self._try(await self._create(self.manifest, dry_run=True))

    def _is_stopped(self) -> bool:
        if self._was == FollowMode.EXCLUSIVE:
            return read_task(self.task).spec.suspend
        if self.task or not (self._exclusive and self.is_suspended):
            return self.is_suspended
        if self.settings.runs_suspended is not None:
            return not self.settings.runs_suspended
        # With Flux, the patch that suspends a CronJob for its task may arrive before the task.
        if was_suspended_for_a_task(self.cronjob) or manager_of(self.cronjob["metadata"]) == FLUX:
            raise CommandError(_IN_DOUBT)
        return True

    async def _plan_change(self) -> None:
        changed = in_mode(self.task, self.mode)
        spec = changed.task["spec"]
        if (self._was == FollowMode.EXCLUSIVE) != self._exclusive:
            if self._exclusive and self._stopped:
                spec["suspend"] = True
            elif self._stopped:  # From now on, the CronJob's own suspend says that.
                spec.pop("suspend", None)
            elif self.mode == FollowMode.WATCH:
                check_not_paused(read_task(self.task))
        elif self.mode == FollowMode.WATCH and self._was != self.mode and not self.is_suspended:
            check_not_paused(read_task(self.task))
        self._edit = nested.merge_patch(self.task["spec"], spec)
        self.manifest["metadata"]["name"] = self.task["metadata"]["name"]
        # In Git, suspend: false would undo every `ontick suspend`.
        self.manifest["spec"] = {key: value for key, value in spec.items() if value is not False}
        self.notes += changed.notes
        if self._edit:
            await self._try(await self._change(dry_run=True))
            if tool := applier_of(self.task["metadata"]):
                self.notes.append(f"{tool} applies the task, so change its manifest too")
        elif not self._must_resume and (self.is_suspended or not self._exclusive):
            self.nothing_to_do = "was migrated already"

    async def _try(self, task: Json) -> None:
        if self.mode != FollowMode.WATCH:
            await self._prove(task)

    async def _change(self, *, dry_run: bool) -> Json:
        metadata = self.task["metadata"]
        path = TASKS.path(self.namespace, metadata["name"])
        body = {"metadata": {"uid": metadata["uid"]}, "spec": self._edit}
        query = {"dryRun": "All" if dry_run else None, "fieldManager": FIELD_MANAGER}
        query["fieldValidation"] = "Strict"  # An older CRD would drop the mode, and say nothing.
        return await self.session.client.patch(path, body, query=query)

    async def prepare(self) -> None:
        if not self._was:
            self.task = await self._create(self.manifest, dry_run=False)
            await self._await_acceptance(undo=True, consequence="nothing was changed")
            await self._disown()
        elif self._must_resume:
            await self._suspend_with(self._new_record(done=False))
        elif self._exclusive:
            self.task = await self._change(dry_run=False) if self._edit else self.task
            await self._await_acceptance(undo=False, consequence="run this again once one does")

    async def hand_over(self) -> None:
        if self._exclusive:
            await self._take_over()
            return
        must_resume = self._must_resume
        if self._edit:
            self.task = await self._change(dry_run=False)
        if must_resume:
            self.cronjob = await resume(self.session, self.cronjob)

    def _new_record(self, *, done: bool) -> Record:
        return Record(was_suspended=self._stopped, suspended_at=self.session.clock.now(), done=done)

    async def _take_over(self) -> None:
        def is_decided(task: ScheduledTask) -> bool:
            known = task.status.cron_job
            if known is None or known.generation < self.cronjob["metadata"]["generation"]:
                return False
            return known.waiting_since is None

        if not self.is_suspended:
            await self._suspend_with(self._new_record(done=True))
        timeout = self.settings.patience + LAST_JOB_DELAY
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

    def intent(self) -> str:
        if self._exclusive and not (self._was == self.mode and self.is_suspended):
            return self._takeover_intent()
        resumed = "be resumed, and " if self._must_resume else ""
        return f"would {resumed}have a task in mode {self.mode}"

    def outcome(self) -> str:
        if self._exclusive:
            return self._migrated("the task follows the CronJob")
        if self.mode == FollowMode.WATCH:
            return "watched; the CronJob runs its slots"
        following = read_task(self.task).status.following
        if following and following.zone == ZoneCheck.UNKNOWN:
            return "shared; it has no timeZone, so it runs one more slot itself, to show its zone"
        return "shared; the task runs the slots while an operator is at work"

    def _follow(self) -> Json:
        task = self._task_from(partial(follow, mode=self.mode))
        if (tool := manager_of(self.cronjob["metadata"])) and self._exclusive:
            self.notes.append(
                f"{tool} manages the CronJob. If its manifest sets suspend: false, set that to "
                "true, or the next upgrade hands the slots back to the CronJob"
            )
        for label in _TRACKING_LABELS if tool == ARGO_CD else ():
            task["metadata"].get("labels", {}).pop(label, None)
        return task
