"""The CronJobs to audit, with their Jobs, pods and tasks, from a cluster or from files."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from ontick.api import names
from ontick.api.model import Json
from ontick.core.cronjob.handover import MIGRATION_ANNOTATION
from ontick.core.cronjob.spec import CronJobSpec
from ontick.core.workload.fields import controller_of, time_of
from ontick.core.workload.job import Job, read_job
from ontick.core.workload.pod import Pod, read_pod


@dataclass(frozen=True, kw_only=True)
class AuditedCronJob:
    namespace: str
    name: str
    spec: CronJobSpec
    seen_at: datetime
    """When its status was true."""
    uid: str | None = None
    created: datetime | None = None
    edited: datetime | None = None
    """The last change of its spec, if the API server has recorded one."""
    last_slot: datetime | None = None
    last_success: datetime | None = None
    active: tuple[str, ...] = ()
    """The names of the Jobs that its controller takes to be running."""
    taken_over: bool = False
    """Whether it shows that a task has run its slots."""

    @classmethod
    def of(cls, raw: Json, spec: CronJobSpec, seen_at: datetime) -> "AuditedCronJob":
        metadata, status = raw.get("metadata") or {}, raw.get("status") or {}
        edits = (
            time_of(entry, "time")
            for entry in metadata.get("managedFields") or ()
            if "f:spec" in (entry.get("fieldsV1") or ())
        )
        marks = {names.CRON_JOB_MARK_ANNOTATION, MIGRATION_ANNOTATION}
        return cls(
            namespace=metadata.get("namespace") or "",
            name=metadata.get("name") or metadata.get("generateName") or "",
            spec=spec,
            seen_at=seen_at,
            uid=metadata.get("uid"),
            created=time_of(metadata, "creationTimestamp"),
            edited=max(filter(None, edits), default=None),
            last_slot=time_of(status, "lastScheduleTime"),
            last_success=time_of(status, "lastSuccessfulTime"),
            active=tuple(job["name"] for job in status.get("active") or ()),
            taken_over=not marks.isdisjoint(metadata.get("annotations") or ()),
        )


@dataclass
class Inventory:
    cron_jobs: list[AuditedCronJob] = field(default_factory=list)
    uses_ontick: bool = False
    """Whether a CronJob without a task is worth a mention."""
    sees_tasks: bool = True
    _jobs: dict[str, list[Job]] = field(default_factory=lambda: defaultdict(list))
    _pending_pods: dict[str, Pod] = field(default_factory=dict)
    _tasks: dict[tuple[str, str], Json] = field(default_factory=dict)

    def add_job(self, raw: Json) -> None:
        if (owner := controller_of(raw["metadata"])).get("kind") == "CronJob":
            self._jobs[owner["uid"]].append(read_job(raw))

    def add_pending_pod(self, raw: Json) -> None:
        pod = read_pod(raw)
        self._pending_pods[pod.job_uid] = pod

    def add_task(self, raw: Json) -> None:
        """It counts if it follows a CronJob, or if `ontick migrate` made it as a copy of one."""
        metadata = raw["metadata"]
        namespace = metadata.get("namespace") or ""
        if ref := raw["spec"].get("cronJobRef"):
            self._tasks[namespace, ref["name"]] = raw
        elif names.MIGRATED_FROM_ANNOTATION in (metadata.get("annotations") or ()):
            self._tasks.setdefault((namespace, metadata["name"]), raw)

    def jobs_of(self, cron_job: AuditedCronJob) -> list[Job]:
        """The oldest first."""
        return sorted(
            self._jobs.get(cron_job.uid or "", ()), key=lambda job: (job.created, job.name)
        )

    def pending_pod_of(self, job: Job) -> Pod | None:
        return self._pending_pods.get(job.uid)

    def task_of(self, cron_job: AuditedCronJob) -> Json | None:
        return self._tasks.get((cron_job.namespace, cron_job.name))
