"""The requests behind a decision: its questions, its status and its actions."""

import logging
from typing import assert_never

from ontick.api import names
from ontick.api.model import Json
from ontick.api.scalars import format_instant
from ontick.api.status import TaskStatus
from ontick.api.task import Metadata
from ontick.core.actions import (
    Change,
    DeleteJob,
    DeletePod,
    HaltJob,
    LiftGate,
    ReleaseTtl,
    RenewLease,
    StopPod,
)
from ontick.core.snapshot import DryRun
from ontick.core.text import head
from ontick.core.workload.job import Job, read_job
from ontick.core.workload.pod import Pod, read_pod
from ontick.kube.client import JSON_PATCH, STRATEGIC_PATCH, Client
from ontick.kube.errors import ApiError, KubeError, NotFoundError
from ontick.kube.resources import EVENTS, JOBS, PODS, TASKS

log = logging.getLogger(__name__)


class Gateway:
    def __init__(self, client: Client, selector: str | None) -> None:
        self._client = client
        self._selector = selector

    async def read_task(self, namespace: str, name: str) -> Json | None:
        """The task as it is now; None if it is gone, or has moved to another shard."""
        query = {"fieldSelector": f"metadata.name={name}", "labelSelector": self._selector}
        found = await self._client.items(TASKS.path(namespace), query)
        return found[0] if found else None

    async def write_status(self, task: Metadata, status: TaskStatus) -> Json:
        """Raises ConflictError if the task has changed in any way since it was read."""
        patch: list[Json] = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": task.resource_version},
            {"op": "add", "path": "/status", "value": status.to_json()},
        ]
        path = TASKS.path(task.namespace, task.name, "status")
        return await self._client.patch(path, patch, JSON_PATCH)

    async def read_job(self, task: Metadata, name: str) -> tuple[Job | None, list[Pod]]:
        """The Job, then its pods, which are thus no older than it."""
        try:
            job = read_job(await self._client.get(JOBS.path(task.namespace, name)))
        except NotFoundError:
            job = None
        query = {"labelSelector": f"{names.TASK_LABEL}={names.task_label(task.name)}"}
        pods = map(read_pod, await self._client.items(PODS.path(task.namespace), query))
        return job, [pod for pod in pods if pod.job == name]

    async def read_warning(self, namespace: str, uid: str) -> str:
        """The newest warning Event about an object, or nothing. A cause is a help, not a need."""
        query = {"fieldSelector": f"involvedObject.uid={uid},type=Warning"}
        try:
            events = await self._client.items(EVENTS.path(namespace), query)
        except KubeError:
            return ""
        newest = max(events, key=lambda e: int(e["metadata"]["resourceVersion"]), default=None)
        return head(f"{newest.get('reason')}: {newest.get('message')}") if newest else ""

    async def try_job(self, namespace: str, manifest: Json) -> DryRun | str:
        query = {"dryRun": "All", "fieldValidation": "Strict"}
        try:
            await self._client.create(JOBS.path(namespace), manifest, query)
        except KubeError as error:
            code = error.code if isinstance(error, ApiError) else None
            if code in (400, 422):
                return str(error)
            # A quota and the like say nothing against the template; they show at the launch.
            return DryRun.PASSED if code in (403, 409) else DryRun.INCONCLUSIVE
        return DryRun.PASSED

    async def create_job(self, namespace: str, manifest: Json) -> str:
        """Returns the Job's UID. Raises ConflictError if it exists."""
        job = await self._client.create(JOBS.path(namespace), manifest)
        return str(job["metadata"]["uid"])

    async def apply(self, namespace: str, change: Change) -> None:
        """Each change names the UID that it is meant for, so a namesake is safe from it."""
        client = self._client

        async def patch(target: Job | Pod, spec: Json, metadata: Json | None = None) -> None:
            path = (JOBS if isinstance(target, Job) else PODS).path(namespace, target.name)
            body = {"metadata": {"uid": target.uid, **(metadata or {})}, "spec": spec}
            await client.patch(path, body, STRATEGIC_PATCH)

        async def stop(target: Job | Pod, spec: Json, metadata: Json | None = None) -> None:
            """A deadline keeps the logs, but a quota or a policy may forbid it."""
            try:
                await patch(target, spec, metadata)
            except ApiError as error:
                if error.code not in (400, 403, 422):
                    raise
                note = "Deleting %s/%s to stop it: a deadline was refused (HTTP %d)"
                log.warning(note, namespace, target.name, error.code)
                delete = (
                    DeleteJob(target, after_pods=True)
                    if isinstance(target, Job)
                    else DeletePod(target)
                )
                await self.apply(namespace, delete)

        match change:
            case LiftGate(pod):
                gate = {"$patch": "delete", "name": names.SCHEDULING_GATE}
                await patch(pod, {"schedulingGates": [gate]})
            case StopPod(pod, time):
                stopped = {names.STOPPED_AT_ANNOTATION: format_instant(time)}
                await stop(pod, {"activeDeadlineSeconds": 1}, {"annotations": stopped})
            case HaltJob(job):
                await stop(job, {"activeDeadlineSeconds": 0})
            case ReleaseTtl(job):
                await patch(job, {"ttlSecondsAfterFinished": job.held_ttl})
            case RenewLease(job, holder, expiry):
                lease = {
                    names.LEASE_HOLDER_ANNOTATION: holder,
                    names.LEASE_EXPIRY_ANNOTATION: format_instant(expiry),
                }
                await patch(
                    job, {}, {"resourceVersion": job.resource_version, "annotations": lease}
                )
            case DeleteJob(job, after_pods):
                propagation = "Foreground" if after_pods else "Background"
                path = JOBS.path(namespace, job.name)
                await client.delete(path, uid=job.uid, propagation=propagation)
            case DeletePod(pod):
                path = PODS.path(namespace, pod.name)
                await client.delete(path, uid=pod.uid, propagation="Background")
            case _:
                assert_never(change)
