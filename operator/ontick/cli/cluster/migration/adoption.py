"""What copying and following share: the checks, and the task until the operator accepts it."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from pydantic import ValidationError

from ontick.api.model import Json, first_fault
from ontick.api.reasons import ConditionType, StallReason
from ontick.api.scalars import format_instant
from ontick.api.spec import Trigger
from ontick.api.task import ScheduledTask
from ontick.cli.cluster.migration.base import Migration
from ontick.cli.cluster.migration.trial_job import check_job
from ontick.cli.errors import CommandError
from ontick.client.connection import read_task
from ontick.client.errors import no_operator
from ontick.client.watching import until
from ontick.core.cronjob.conversion import Conversion
from ontick.core.cronjob.handover import last_slot
from ontick.core.cronjob.spec import CronJobError, CronJobSpec
from ontick.core.cronjob.trigger import trigger_of
from ontick.core.schedule import schedule_of
from ontick.kube.resources import TASKS
from ontick.views.run_words import stamp
from ontick.views.task_words import is_observed
from ontick.views.words import counted


@dataclass
class Adoption(Migration):
    @property
    @abstractmethod
    def was_suspended(self) -> bool:
        """Whether its work is meant to be stopped, whatever a migration has done to it."""

    def _check_unowned(self) -> None:
        if owners := self.cronjob["metadata"].get("ownerReferences"):
            owner = f"{owners[0]['kind']} {owners[0]['name']}"
            raise CommandError(f"it belongs to {owner}, which would resume it; change that instead")

    def _takeover_intent(self) -> str:
        if self.was_suspended:
            return "would become a suspended task"
        running = len(self.cronjob.get("status", {}).get("active", ()))
        jobs = f", counting {counted(running, 'running Job')} as active" if running else ""
        return f"would be suspended, and a task would take over{jobs}"

    def _migrated(self, *details: str) -> str:
        parts = ["migrated", *details]
        if self.was_suspended:
            parts.append("the task is suspended, as the CronJob was")
        if due := read_task(self.task).status.next_run_time:
            parts.append(f"the next run is at {stamp(due)}")
        return "; ".join(parts)

    def _spec(self) -> CronJobSpec:
        try:
            return CronJobSpec.model_validate(
                self.cronjob["spec"] | {"suspend": self.was_suspended}
            )
        except ValidationError as error:
            raise CommandError(f"spec.{first_fault(error)}") from None

    def _task_from(self, task_for: Callable[..., Conversion]) -> Json:
        spec = self._spec()
        try:
            conversion = task_for(
                self.cronjob["metadata"], spec, default_zone=self.settings.default_zone
            )
        except CronJobError as error:
            raise CommandError(str(error)) from None
        self._check_utc(trigger_of(spec, self.settings.default_zone, []))
        self.notes = conversion.notes
        return conversion.task

    def _check_utc(self, trigger: Json) -> None:
        """A CronJob that names no zone runs in the controller manager's, which we cannot ask."""
        has_run = self.cronjob.get("status", {}).get("lastScheduleTime")
        if not has_run or "cron" not in trigger or "timeZone" in trigger:
            return
        last = last_slot(self.cronjob)
        schedule = schedule_of(Trigger.model_validate(trigger), created=last)
        if not schedule.span(last - timedelta(seconds=1), last):
            raise CommandError(
                f"it last ran at {format_instant(last)}, which its schedule does not name in UTC; "
                "give the controller manager's zone with --time-zone, even if that is UTC"
            )

    async def _prove(self, task: Json) -> None:
        await check_job(self.session, task, self._spec())

    async def _create(self, manifest: Json, *, dry_run: bool) -> Json:
        query = {"dryRun": "All" if dry_run else None, "fieldValidation": "Strict"}
        return await self.session.client.create(TASKS.path(self.namespace), manifest, query)

    async def _await_acceptance(self, *, undo: bool, consequence: str) -> None:
        """With `undo`, a task that the operator does not accept is deleted."""
        seen = await until(self.session, self.task, _is_judged, self.settings.patience)
        fault = _fault_of(read_task(seen)) if seen else None
        if seen and not fault:
            self.task = seen
            return
        if undo:
            await self._delete_task()
        if fault:
            raise CommandError(f"the task cannot work: {fault}")
        raise no_operator(self.settings.patience, consequence)

    async def _delete_task(self) -> None:
        path, uid = (
            TASKS.path(self.namespace, self.task["metadata"]["name"]),
            self.task["metadata"]["uid"],
        )
        await self.session.client.delete(path, uid=uid, propagation="Background")
        self.task = {}

    async def _disown(self) -> None:
        """A field that we still managed would conflict with a server-side apply, or outlive it."""
        managers = self.task["metadata"]["managedFields"]
        of_status = [entry for entry in managers if entry.get("subresource") == "status"]
        changes = {"metadata": {"managedFields": of_status}}
        self.task = await self.session.patch(TASKS, self.task, changes)


def _is_judged(task: ScheduledTask) -> bool:
    """Whether the operator has found a fault, or its own dry run of the Job has passed."""
    tried = task.status.checked_generation == task.metadata.generation
    return is_observed(task) and (tried or task.spec.only_watches or _fault_of(task) is not None)


def _fault_of(task: ScheduledTask) -> str | None:
    stalled = task.status.condition(ConditionType.STALLED)
    return stalled.message if stalled and stalled.reason != StallReason.CRON_JOB_ACTIVE else None
