"""Moving one live CronJob to a task, in steps of which each can be taken again.

1. `prepare`: create the task, suspended, and have the operator accept it. Up to here the CronJob
   is untouched, and runs as before.
2. `suspend`: suspend the CronJob, and in the same write record that and when.
3. `note_job`: label each Job that still runs, so that the task waits for it.
4. `hand_over`: record the CronJob's last slot, resume the task, and backfill the slots between.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from pydantic import ValidationError

from ontick.api.model import Json, first_fault
from ontick.api.names import TASK_LABEL, task_label
from ontick.api.reasons import Phase, RequestState
from ontick.api.scalars import format_instant
from ontick.api.spec import Trigger
from ontick.cli.cluster.requests import answer_to, no_operator, put_request
from ontick.cli.cluster.session import NO_CRD, Session, read_task
from ontick.cli.cluster.watching import until
from ontick.cli.errors import CommandError
from ontick.core.cronjob.conversion import convert
from ontick.core.cronjob.handover import (
    MIGRATION_ANNOTATION,
    Record,
    last_slot,
    owed_after,
    record_of,
)
from ontick.core.cronjob.spec import CronJobError, CronJobSpec
from ontick.core.schedule import Schedule, Span, schedule_of
from ontick.kube.errors import ConflictError, NotFoundError
from ontick.kube.resources import CRON_JOBS, JOBS, TASKS
from ontick.views.task_words import is_observed

_ORIGIN_ANNOTATION = "ontick.dev/migrated-from"
_TOKEN = "migration"
_AGAIN = "the CronJob is suspended, so run this again once one does"
# A task's generation when it has been created, and when it has then been resumed.
_CREATED, _RESUMED = 1, 2


@dataclass
class Migration:
    session: Session
    cronjob: Json
    default_zone: str | None
    patience: timedelta

    manifest: Json = field(default_factory=dict)
    task: Json = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    jobs: dict[str, Json] = field(default_factory=dict)
    """Each Job of the CronJob that has been seen, even if it has been deleted since."""
    awaited: list[str] = field(default_factory=list)
    backfilled: Span | None = None

    @property
    def name(self) -> str:
        return str(self.cronjob["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return str(self.cronjob["metadata"]["namespace"])

    @property
    def record(self) -> Record | None:
        try:
            return record_of(self.cronjob)
        except ValidationError:
            raise CommandError(f"its annotation {MIGRATION_ANNOTATION} is damaged") from None

    @property
    def done(self) -> bool:
        return bool(self.record and self.record.done)

    @property
    def was_suspended(self) -> bool:
        record = self.record
        return record.was_suspended if record else bool(self.cronjob["spec"].get("suspend"))

    async def plan(self) -> None:
        """Make every check that needs no write."""
        if owners := self.cronjob["metadata"].get("ownerReferences"):
            owner = f"{owners[0]['kind']} {owners[0]['name']}"
            raise CommandError(f"it belongs to {owner}, which would resume it; change that instead")
        self.manifest = self._convert()
        try:
            self.task = await self.session.client.get(TASKS.path(self.namespace, self.name))
        except NotFoundError:
            if not self.done:
                await self._create(dry_run=True)
            return
        task = read_task(self.task)
        if task.metadata.annotations.get(_ORIGIN_ANNOTATION) != self.cronjob["metadata"]["uid"]:
            raise CommandError("a task of this name exists, which no migration of it created")
        if not self.record and task.metadata.generation != _CREATED:
            raise CommandError(
                "it has been resumed since it was migrated; "
                "suspend it again, or delete the task to migrate afresh"
            )

    async def prepare(self) -> None:
        if self.task and not self.record:  # It never ran, and the CronJob may have changed.
            await self._delete_task()
        self.task = self.task or await self._create(dry_run=False)
        seen = await until(self.session, self.task, is_observed, self.patience)
        if seen and (status := read_task(seen).status).phase != Phase.STALLED:
            self.task = seen
            return
        consequence = _AGAIN if self.record else "nothing was changed"
        if not self.record:
            await self._delete_task()
        if seen:
            raise CommandError(f"the task cannot work: {status.message}")
        raise no_operator(self.patience, consequence)

    async def suspend(self) -> None:
        generation = self.cronjob["metadata"]["generation"]
        while not self.record:
            record = Record(was_suspended=self.was_suspended, suspended_at=self.session.clock.now())
            try:
                await self._write(
                    record, resourceVersion=self.cronjob["metadata"]["resourceVersion"]
                )
            except ConflictError:
                path = CRON_JOBS.path(self.namespace, self.name)
                self.cronjob = await self.session.client.get(path)
                if not self.record and self.cronjob["metadata"]["generation"] != generation:
                    raise CommandError("it was edited meanwhile; run this again") from None

    async def note_job(self, job: Json, *, exists: bool = True) -> None:
        name, conditions = job["metadata"]["name"], job.get("status", {}).get("conditions", ())
        self.jobs[name] = job
        ended = any(
            c["type"] in ("Complete", "Failed") and c["status"] == "True" for c in conditions
        )
        if name in self.awaited and (ended or not exists):
            self.awaited.remove(name)
        elif name not in self.awaited and exists and not ended:
            labels = {TASK_LABEL: task_label(self.name)}
            with suppress(NotFoundError):
                await self.session.patch(JOBS, job, {"metadata": {"labels": labels}})
                self.awaited.append(name)

    async def hand_over(self) -> None:
        self.cronjob = await self.session.client.get(CRON_JOBS.path(self.namespace, self.name))
        if (record := self.record) is None:
            raise CommandError(
                "something has resumed it; pause your GitOps tool, and run this again"
            )
        if not record.was_suspended:
            if record.owed_after is None:
                record.owed_after = owed_after(
                    self._schedule(),
                    last=last_slot(self.cronjob, self.jobs.values()),
                    suspended_at=record.suspended_at,
                    deadline=read_task(self.task).spec.max_lateness,
                )
                await self._write(record)
            await self._resume_task()
            await self._backfill(record.owed_after)
        await self._disown()
        record.done = True
        await self._write(record)
        self.task = await put_request(self.session, self.task, _TOKEN, None)

    async def _resume_task(self) -> None:
        if self.task["metadata"]["generation"] == _CREATED:
            self.task = await self.session.patch(TASKS, self.task, {"spec": {"suspend": False}})
        if not (seen := await until(self.session, self.task, is_observed, self.patience)):
            raise no_operator(self.patience, _AGAIN)
        self.task = seen

    async def _backfill(self, after: datetime) -> None:
        """The task itself runs the slots after the moment at which the operator saw it resumed."""
        task = read_task(self.task)
        since = task.status.scheduled_since
        if task.metadata.generation != _RESUMED or since is None:
            self.notes.append(
                "the task was edited during the migration; check its slots after "
                f"{format_instant(after)}, and backfill those that did not run"
            )
            return
        if not (gap := self._schedule().span(after, since)):
            return
        # The token is fixed, so asking again after an interruption repeats nothing.
        request = f"backfill {format_instant(gap.first)} {format_instant(gap.last)}"
        asked = await put_request(self.session, self.task, _TOKEN, request)
        seen = await until(self.session, asked, lambda task: answer_to(task, _TOKEN), self.patience)
        if not (answer := seen and answer_to(read_task(seen), _TOKEN)):
            raise no_operator(self.patience, _AGAIN)
        if answer.state == RequestState.REFUSED:
            await put_request(self.session, self.task, _TOKEN, None)
            raise CommandError(
                f"the task has taken over, but `{request}` was refused: {answer.message}"
            )
        self.backfilled = gap

    async def _disown(self) -> None:
        """A field that we still managed would conflict with a server-side apply, or outlive it."""
        managers = self.task["metadata"]["managedFields"]
        of_status = [entry for entry in managers if entry.get("subresource") == "status"]
        changes = {"metadata": {"managedFields": of_status}}
        self.task = await self.session.patch(TASKS, self.task, changes)

    def _convert(self) -> Json:
        try:
            spec = CronJobSpec.model_validate(
                self.cronjob["spec"] | {"suspend": self.was_suspended}
            )
            conversion = convert(self.cronjob["metadata"], spec, default_zone=self.default_zone)
        except ValidationError as error:
            raise CommandError(f"spec.{first_fault(error)}") from None
        except CronJobError as error:
            raise CommandError(str(error)) from None
        self.notes, task = conversion.notes, conversion.task
        origin = {_ORIGIN_ANNOTATION: self.cronjob["metadata"]["uid"]}
        task["metadata"]["annotations"] = task["metadata"].get("annotations", {}) | origin

        trigger, last = task["spec"]["trigger"], last_slot(self.cronjob)
        if trigger.pop("initialDelay", None):
            trigger["notBefore"] = format_instant(last)  # This keeps the phase of an @every.
        elif "timeZone" not in trigger:
            self._check_utc(_schedule_of(task, last), last)
        return task

    def _check_utc(self, schedule: Schedule, last: datetime) -> None:
        """A CronJob that names no zone runs in the controller manager's, which we cannot ask."""
        has_run = self.cronjob.get("status", {}).get("lastScheduleTime")
        if has_run and not schedule.span(last - timedelta(seconds=1), last):
            raise CommandError(
                f"it last ran at {format_instant(last)}, which its schedule does not name in UTC; "
                "give the controller manager's zone with --time-zone, even if that is UTC"
            )

    def _schedule(self) -> Schedule:
        return _schedule_of(self.task, read_task(self.task).metadata.creation_timestamp)

    async def _create(self, *, dry_run: bool) -> Json:
        body = self.manifest | {"spec": self.manifest["spec"] | {"suspend": True}}
        query = {"dryRun": "All" if dry_run else None, "fieldValidation": "Strict"}
        try:
            return await self.session.client.create(TASKS.path(self.namespace), body, query)
        except NotFoundError:
            raise CommandError(NO_CRD) from None

    async def _delete_task(self) -> None:
        path, uid = TASKS.path(self.namespace, self.name), self.task["metadata"]["uid"]
        await self.session.client.delete(path, uid=uid, propagation="Background")
        self.task = {}

    async def _write(self, record: Record, **preconditions: str) -> None:
        annotations = {MIGRATION_ANNOTATION: record.model_dump_json(exclude_none=True)}
        changes = {
            "metadata": {"annotations": annotations, **preconditions},
            "spec": {"suspend": True},
        }
        self.cronjob = await self.session.patch(CRON_JOBS, self.cronjob, changes)


def _schedule_of(task: Json, created: datetime) -> Schedule:
    return schedule_of(Trigger.model_validate(task["spec"]["trigger"]), created=created)
