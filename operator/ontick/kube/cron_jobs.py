"""The requests about CronJobs. They need the rights to list them and to patch their status."""

from collections import defaultdict
from collections.abc import Callable

from ontick.api import names
from ontick.api.model import Json
from ontick.api.scalars import format_instant
from ontick.core.actions import UpdateCronJob
from ontick.core.workload.fields import cron_job_of
from ontick.core.workload.job import Job, read_job
from ontick.kube.client import MERGE_PATCH, Client
from ontick.kube.resources import CRON_JOBS, JOBS


class CronJobApi:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def read(self, namespace: str, name: str) -> Json | None:
        query = {"fieldSelector": f"metadata.name={name}"}
        return next(iter(await self._client.items(CRON_JOBS.path(namespace), query)), None)

    async def list_owned_jobs(
        self, namespace: str, wanted: Callable[[str], bool]
    ) -> dict[str, list[Job]]:
        """By the UID of their CronJob, for the CronJobs whose names are `wanted`.

        No selector matches an owner, so this reads all Jobs of the namespace.
        """
        owned = defaultdict(list)
        async for page in self._client.pages(JOBS.path(namespace)):
            for raw in page["items"]:
                if (owner := cron_job_of(raw["metadata"])) and wanted(owner["name"]):
                    owned[owner["uid"]].append(read_job(raw))
        return owned

    async def update_status(self, namespace: str, update: UpdateCronJob) -> Json:
        """Raises ConflictError if the CronJob has changed in any way since it was read."""
        cron_job = update.cron_job
        metadata: Json = {"resourceVersion": str(cron_job.version)}
        status: Json = {}
        if mark := update.mark:
            text = str(mark) if update.leaves_mark else None
            metadata["annotations"] = {names.CRON_JOB_MARK_ANNOTATION: text}
            never = mark.slot == cron_job.created
            status["lastScheduleTime"] = None if never else format_instant(mark.slot)
        if update.last_successful_time:
            status["lastSuccessfulTime"] = format_instant(update.last_successful_time)
        if update.active:
            kind = {"apiVersion": "batch/v1", "kind": "Job", "namespace": namespace}
            added = (kind | {"name": job.name, "uid": job.uid} for job in update.active)
            status["active"] = [*cron_job.active, *added]
        path = CRON_JOBS.path(namespace, cron_job.name, "status")
        return await self._client.patch(path, {"metadata": metadata, "status": status}, MERGE_PATCH)
