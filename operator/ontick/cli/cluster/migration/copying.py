"""Moving one live CronJob to a task that copies it, in steps of which each can be taken again.

1. `prepare`: create the task, suspended, and have the operator accept it. Up to here the CronJob
   is untouched, and runs as before.
2. `suspend`: suspend the CronJob, and in the same write record that and when.
3. `note_job`: label each Job that still runs, so that the task waits for it.
4. `hand_over`: record the CronJob's last slot, resume the task, and backfill the slots between.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from ontick.api.model import Json
from ontick.api.names import MIGRATED_FROM_ANNOTATION, TASK_LABEL, task_label
from ontick.api.reasons import RequestState
from ontick.api.scalars import format_instant
from ontick.api.spec import Trigger
from ontick.cli.cluster.migration.adoption import Adoption
from ontick.cli.errors import CommandError
from ontick.client.connection import read_task
from ontick.client.errors import no_operator
from ontick.client.requests import answer_to, put_request
from ontick.client.watching import until
from ontick.core.cronjob.conversion import convert
from ontick.core.cronjob.handover import (
    Record,
    last_slot,
    owed_after,
)
from ontick.core.cronjob.managers import manager_of
from ontick.core.schedule import Schedule, Span, schedule_of
from ontick.kube.errors import ConflictError, NotFoundError
from ontick.kube.resources import CRON_JOBS, JOBS, TASKS
from ontick.manifests.converting.cronjobs import followed_by
from ontick.views.run_words import stamp
from ontick.views.task_words import is_observed
from ontick.views.words import counted

_TOKEN = "migration"
_TASK_GONE = "was migrated, but its task has been deleted; `ontick migrate --undo` resumes it"
_AGAIN = "the CronJob is suspended, so run this again once one does"
# A task's generation when it has been created, and when it has then been resumed.
_CREATED, _RESUMED = 1, 2


@dataclass
class CopyingMigration(Adoption):
    jobs: dict[str, Json] = field(default_factory=dict)
    """Each Job of the CronJob that has been seen, even if it has been deleted since."""
    awaited: list[str] = field(default_factory=list)
    backfilled: Span | None = None

    @property
    def was_suspended(self) -> bool:
        record = self.record
        return record.was_suspended if record else bool(self.cronjob["spec"].get("suspend"))

    async def plan(self) -> None:
        self._check_unowned()
        if self.task:
            self._check_own_task()
        self.manifest = self._convert()
        if not self.record:
            await self._prove(await self._dry_run_task())
        if self.record and self.record.done:
            self.nothing_to_do = "was migrated already" if self.task else _TASK_GONE
        elif tool := manager_of(self.cronjob["metadata"]):
            self.warning = (
                f"{tool} manages this CronJob, and the task is a copy that no later change "
                "reaches, such as a new image; use --follow, unless you also commit the task"
            )

    def intent(self) -> str:
        return "would finish an interrupted migration" if self.record else self._takeover_intent()

    def outcome(self) -> str:
        details = [f"Job {', '.join(self.awaited)} counts as an active run"] if self.awaited else []
        if gap := self.backfilled:
            details.append(f"backfilling {counted(gap.size, 'slot')} from {stamp(gap.first)}")
        return self._migrated(*details)

    def _check_own_task(self) -> None:
        task = read_task(self.task).metadata
        if followed_by(self.task) == (self.namespace, self.name):
            raise CommandError("a task follows it; run `ontick migrate --undo` for it first")
        if task.annotations.get(MIGRATED_FROM_ANNOTATION) != self.cronjob["metadata"]["uid"]:
            raise CommandError("a task of this name exists, which no migration of it created")
        if not self.record and task.generation != _CREATED:
            raise CommandError(
                "it has been resumed since it was migrated; "
                "suspend it again, or delete the task to migrate again"
            )

    async def _dry_run_task(self) -> Json:
        if self.task:  # `prepare` will replace it.
            return self.task | {"spec": self.manifest["spec"]}
        return await self._create(self._suspended_manifest(), dry_run=True)

    def _suspended_manifest(self) -> Json:
        return self.manifest | {"spec": self.manifest["spec"] | {"suspend": True}}

    async def prepare(self) -> None:
        if self.task and not self.record:  # It never ran, and the CronJob may have changed.
            await self._delete_task()
        self.task = self.task or await self._create(self._suspended_manifest(), dry_run=False)
        consequence = _AGAIN if self.record else "nothing was changed"
        await self._await_acceptance(undo=not self.record, consequence=consequence)

    async def suspend(self) -> None:
        generation = self.cronjob["metadata"]["generation"]
        while not self.record:
            record = Record(was_suspended=self.was_suspended, suspended_at=self.session.clock.now())
            try:
                await self._suspend_with(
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
                await self._suspend_with(record)
            await self._resume_task()
            await self._backfill(record.owed_after)
        await self._disown()
        record.done = True
        await self._suspend_with(record)
        self.task = await put_request(self.session, self.task, _TOKEN, None)

    async def _resume_task(self) -> None:
        if self.task["metadata"]["generation"] == _CREATED:
            self.task = await self.session.patch(TASKS, self.task, {"spec": {"suspend": False}})
        if not (seen := await until(self.session, self.task, is_observed, self.settings.patience)):
            raise no_operator(self.settings.patience, _AGAIN)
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
        seen = await until(
            self.session, asked, lambda task: answer_to(task, _TOKEN), self.settings.patience
        )
        if not (answer := seen and answer_to(read_task(seen), _TOKEN)):
            raise no_operator(self.settings.patience, _AGAIN)
        if answer.state == RequestState.REFUSED:
            await put_request(self.session, self.task, _TOKEN, None)
            raise CommandError(
                f"the task has taken over, but `{request}` was refused: {answer.message}"
            )
        self.backfilled = gap

    def _convert(self) -> Json:
        task = self._task_from(convert)
        origin = {MIGRATED_FROM_ANNOTATION: self.cronjob["metadata"]["uid"]}
        task["metadata"]["annotations"] = task["metadata"].get("annotations", {}) | origin
        trigger = task["spec"]["trigger"]
        if trigger.pop("initialDelay", None):  # This keeps the phase of an @every.
            trigger["notBefore"] = format_instant(last_slot(self.cronjob))
        return task

    def _schedule(self) -> Schedule:
        trigger = Trigger.model_validate(self.task["spec"]["trigger"])
        return schedule_of(trigger, created=read_task(self.task).metadata.creation_timestamp)
