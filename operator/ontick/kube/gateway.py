"""The requests behind a decision: its questions, its status and its actions."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from http import HTTPStatus
from typing import assert_never

from ontick.api import names
from ontick.api.model import Json
from ontick.api.scalars import format_instant
from ontick.api.task import Metadata
from ontick.core.actions import (
    Change,
    DeleteJob,
    DeletePod,
    DeleteTask,
    DropController,
    FinishJob,
    HaltJob,
    LabelJob,
    LiftGate,
    ReleaseTtl,
    RenewLease,
    ReplaceTerminatingPods,
    StopPod,
)
from ontick.core.snapshot import Reply
from ontick.core.text import head
from ontick.core.workload.direct import final_status
from ontick.core.workload.fields import owner_reference
from ontick.core.workload.job import Job, read_job
from ontick.core.workload.pod import Pod, read_pod
from ontick.kube.client import JSON_PATCH, STRATEGIC_PATCH, Client
from ontick.kube.cron_jobs import CronJobApi
from ontick.kube.errors import ApiError, ConflictError, KubeError, NotFoundError
from ontick.kube.resources import EVENTS, JOBS, PODS, TASKS
from ontick.kube.watch import Feed, Scope, Sink, list_into

# Looking for unknown fields costs the API server time, and only adds warnings that nobody reads.
_NO_FIELD_CHECK = {"fieldValidation": "Ignore"}


class Gateway:
    def __init__(
        self,
        client: Client,
        selector: str | None,
        *,
        workloads: Client | None = None,
        unfenced: Client | None = None,
    ) -> None:
        """`workloads` writes Jobs and pods. `unfenced` writes even after the term has ended."""
        self._client, self._workloads = client, workloads or client
        self._unfenced = unfenced or client
        self.selector = selector
        self.cron_jobs = CronJobApi(client)

    async def read_task(self, namespace: str, name: str, *, any_shard: bool = False) -> Json | None:
        """The task as it is now; None if it is gone, or has moved to another shard."""
        selector = None if any_shard else self.selector
        query = {"fieldSelector": f"metadata.name={name}", "labelSelector": selector}
        found = await self._client.items(TASKS.path(namespace), query)
        return found[0] if found else None

    async def list_tasks(self, namespace: str, cache: Sink) -> None:
        await list_into(self._client, Feed(Scope(TASKS, namespace, self.selector), cache))

    async def write_status(self, task: Metadata, status: Json) -> Json:
        """Raises ConflictError if the task has changed in any way since it was read."""
        patch: list[Json] = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": task.resource_version},
            {"op": "add", "path": "/status", "value": status},
        ]
        path = TASKS.path(task.namespace, task.name, "status")
        return await self._client.patch(path, patch, JSON_PATCH, _NO_FIELD_CHECK)

    async def read_job(self, task: Metadata, name: str) -> tuple[Job | None, list[Pod]]:
        """The Job, then its pods, which are thus no older than it."""
        job, pods = await self._read_job_then_pods(task, name)
        if pods and not job:
            # Pods without a Job mean that it was deleted, unless it came between the two reads.
            # An earlier request to create it may still have been waiting for a webhook.
            job, later_pods = await self._read_job_then_pods(task, name)
            if job:
                return job, later_pods
        return job, pods

    async def _read_job_then_pods(self, task: Metadata, name: str) -> tuple[Job | None, list[Pod]]:
        job, labels = None, {names.TASK_LABEL: names.task_label(task.name)}
        with suppress(NotFoundError):
            raw = await self._client.get(JOBS.path(task.namespace, name))
            # A webhook may remove our labels from a pod, but not those that its Job selects.
            job, labels = read_job(raw), raw["spec"].get("selector", {}).get("matchLabels", labels)
        query = {"labelSelector": ",".join(f"{label}={value}" for label, value in labels.items())}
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

    async def dry_run(self, manifest: Json, now: Callable[[], datetime]) -> Reply:
        return await dry_run(self._workloads, manifest, now)

    async def create_job(self, namespace: str, manifest: Json) -> Job:
        """Raises ConflictError if it exists."""
        return read_job(
            await self._workloads.create(JOBS.path(namespace), manifest, _NO_FIELD_CHECK)
        )

    async def write_job_status(self, namespace: str, job: Job, status: Json) -> Json:
        """Raises ConflictError if the Job has changed in any way since it was read."""
        return await _write_job_status(self._workloads, namespace, job, status)

    async def unmark_job(self, namespace: str, job: Job) -> None:
        """Take back this replica's mark on a direct Job, for which it has created no pod.

        Only this replica knows that, so it writes even if it no longer leads.
        """
        while True:
            try:
                await _write_job_status(self._unfenced, namespace, job, {"active": None})
            except ConflictError:  # A new leader has taken over the attempt's lease.
                latest = read_job(await self._client.get(JOBS.path(namespace, job.name)))
                if latest.uid == job.uid and latest.active:
                    job = latest
                    continue
            return

    async def create_pod(self, namespace: str, manifest: Json) -> None:
        await self._workloads.create(PODS.path(namespace), manifest, _NO_FIELD_CHECK)

    async def apply(self, namespace: str, change: Change) -> None:
        """Each change names the UID that it is meant for, so a namesake is safe from it."""
        client = self._workloads

        async def patch(target: Job | Pod, spec: Json, metadata: Json | None = None) -> None:
            path = (JOBS if isinstance(target, Job) else PODS).path(namespace, target.name)
            body = {"metadata": {"uid": target.uid, **(metadata or {})}, "spec": spec}
            await client.patch(path, body, STRATEGIC_PATCH)

        match change:
            case LiftGate(pod):
                gate = {"$patch": "delete", "name": names.SCHEDULING_GATE}
                await patch(pod, {"schedulingGates": [gate]})
            case StopPod(pod, time):
                stopped = {names.STOPPED_AT_ANNOTATION: format_instant(time)}
                await patch(pod, {"activeDeadlineSeconds": 1}, {"annotations": stopped})
            case HaltJob(job):
                await patch(job, {"activeDeadlineSeconds": 0})
            case FinishJob(job, ending, had_pod):
                status = final_status(job, ending, had_pod=had_pod)
                await self.write_job_status(namespace, job, status)
            case ReplaceTerminatingPods(job):
                await patch(job, {"podReplacementPolicy": "TerminatingOrFailed"})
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
            case LabelJob(job, label):
                await patch(job, {}, {"labels": {names.TASK_LABEL: label}})
            case DropController(job, task):
                owner = owner_reference(task, job.owner_uid or "", controller=False)
                await patch(job, {}, {"ownerReferences": [owner | {"controller": None}]})
            case DeleteJob(job, after_pods):
                propagation = "Foreground" if after_pods else "Background"
                path = JOBS.path(namespace, job.name)
                await client.delete(path, uid=job.uid, propagation=propagation)
            case DeletePod(pod):
                path = PODS.path(namespace, pod.name)
                await client.delete(path, uid=pod.uid, propagation="Background")
            case DeleteTask(task):
                path, version = TASKS.path(namespace, task.name), task.resource_version
                await self._client.delete(
                    path, uid=task.uid, propagation="Background", version=version
                )
            case _:
                assert_never(change)


async def dry_run(client: Client, manifest: Json, now: Callable[[], datetime]) -> Reply:
    """Submit a Job or a pod, without storing it."""
    path = (JOBS if manifest["kind"] == "Job" else PODS).path(manifest["metadata"]["namespace"])
    query = {"dryRun": "All", "fieldValidation": "Strict"}
    try:
        admitted = await client.create(path, manifest, query)
    except KubeError as error:
        return reply_of(error, now())
    return Reply(now(), code=HTTPStatus.CREATED, admitted=admitted)


def reply_of(error: KubeError, time: datetime) -> Reply:
    return Reply(time, head(str(error)), error.code if isinstance(error, ApiError) else None)


async def _write_job_status(client: Client, namespace: str, job: Job, status: Json) -> Json:
    patch = {"metadata": {"resourceVersion": job.resource_version}, "status": status}
    return await client.patch(
        JOBS.path(namespace, job.name, "status"), patch, query=_NO_FIELD_CHECK
    )
