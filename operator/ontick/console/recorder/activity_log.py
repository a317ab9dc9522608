"""Writing one task's Activity."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, insert

from ontick.api.model import Json
from ontick.console.current import CurrentTask
from ontick.console.outline import outline_of
from ontick.console.recorder import activity
from ontick.console.recorder.activity import Entry, Known, Look
from ontick.console.recorder.cron_jobs import CronJob
from ontick.console.storage.tables import ActivityKind, activities

_INSERT = insert(activities)
_LONGEST_LAG = timedelta(minutes=10)


@dataclass(frozen=True)
class ActivityWriter:
    """The methods that take what was known return what is known now, for the task's row."""

    connection: Connection
    namespace: str
    name: str
    uid: str

    def of_task(
        self, stored: Json | None, task: CurrentTask, source: Json, look: Look, *, is_new: bool
    ) -> Json:
        """Of a task that is older than the console, the first look only shows how things stand."""
        known = Known.model_validate(stored) if stored else None
        if known and known.spec.generation == task.generation:
            spec = known.spec
        else:
            spec = outline_of(source["metadata"], source["spec"], task.editors)
        if known and spec is not known.spec:
            kind = ActivityKind.SPEC_CHANGED
            self.write([activity.edited(kind, known.spec, spec, task.editors, look)])
        elif not known and is_new:
            self.write([activity.created(spec, task.editors, task.created)])
            known = Known(spec=spec)
        if known:
            self.write(activity.from_status(known, source, look))
        known = activity.with_status(known or Known(spec=spec), source)
        return known.model_copy(update={"spec": spec}).model_dump(mode="json")

    def of_cron_job(self, stored: Json, cron_job: CronJob, now: datetime) -> Json:
        known = Known.model_validate(stored)
        before, after = known.cron_job, cron_job.outline
        if before and (before.uid, before.generation) != (after.uid, after.generation):
            # A lower version is from a replica that is behind, unless etcd was restored.
            is_recent = known.cron_job_seen and now - known.cron_job_seen < _LONGEST_LAG
            if cron_job.version < known.cron_job_version and is_recent:
                return stored
            look = Look(now, known.cron_job_seen)
            kind = ActivityKind.CRON_JOB_CHANGED
            entry = activity.edited(kind, before, after, cron_job.editors, look)
            self.write([entry._replace(body=entry.body | {"cronJob": cron_job.name})])
        known.cron_job, known.cron_job_version, known.cron_job_seen = after, cron_job.version, now
        return known.model_dump(mode="json")

    def write(self, entries: Iterable[Entry]) -> None:
        task = {"namespace": self.namespace, "task": self.name, "task_uid": self.uid}
        for entry in entries:
            self.connection.execute(
                _INSERT, task | entry._asdict() | {"run_id": entry.body.get("run")}
            )
