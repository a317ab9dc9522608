"""The requests about CronJobs. They need the rights to list them and to patch their status."""

from collections import defaultdict

from ontick.api import names
from ontick.api.model import Json
from ontick.api.scalars import format_instant
from ontick.core.actions import UpdateCronJob
from ontick.core.cronjob.facts import OwnedJobs, read_owned_jobs
from ontick.core.workload.fields import controller_of
from ontick.kube.client import MERGE_PATCH, Client
from ontick.kube.resources import CRON_JOBS, JOBS


class CronJobApi:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def read(self, namespace: str, name: str) -> Json | None:
        query = {"fieldSelector": f"metadata.name={name}"}
        return next(iter(await self._client.items(CRON_JOBS.path(namespace), query)), None)

    async def list_owned_jobs(self, namespace: str) -> dict[str, OwnedJobs]:
        """By the UID of their CronJob. No selector matches an owner, so this reads all of them."""
        owned = defaultdict(list)
        query = {"labelSelector": f"!{names.RUN_LABEL}"}
        for raw in await self._client.items(JOBS.path(namespace), query):
            if (owner := controller_of(raw["metadata"])).get("kind") == "CronJob":
                owned[owner["uid"]].append(raw)
        return {uid: read_owned_jobs(raws) for uid, raws in owned.items()}

    async def update_status(self, namespace: str, update: UpdateCronJob) -> Json:
        """Raises ConflictError if the CronJob has changed in any way since it was read."""
        cron_job = update.cron_job
        metadata: Json = {"resourceVersion": str(cron_job.version)}
        status: Json = {}
        if update.mark:
            metadata["annotations"] = {names.CRON_JOB_MARK_ANNOTATION: str(update.mark)}
            status["lastScheduleTime"] = format_instant(update.mark.slot)
        if update.last_successful_time:
            status["lastSuccessfulTime"] = format_instant(update.last_successful_time)
        path = CRON_JOBS.path(namespace, cron_job.name, "status")
        return await self._client.patch(path, {"metadata": metadata, "status": status}, MERGE_PATCH)
