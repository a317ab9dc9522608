"""The requests that give a directly launched Job its one pod."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from http import HTTPStatus

from ontick.core.actions import StartPod
from ontick.core.snapshot import JobMemory, PodCreation, PodTry, Reply
from ontick.core.workload.direct import active_status, pod_manifest
from ontick.core.workload.job import Job, read_job
from ontick.kube.errors import (
    ApiError,
    ConflictError,
    KubeError,
    NotFoundError,
    NotLeaderError,
    NotSentError,
)
from ontick.kube.gateway import Gateway, reply_of


async def start_pod(
    gateway: Gateway,
    namespace: str,
    action: StartPod,
    memory: JobMemory,
    now: Callable[[], datetime],
) -> PodTry:
    """Raises KubeError only if no pod was sent, and the Job's status must tell what follows."""

    def failure(result: PodCreation, error: KubeError) -> PodTry:
        return PodTry(result, reply_of(error, now()))

    try:
        status = active_status(action.job, action.time)
        job = await gateway.write_job_status(namespace, action.job, status)
    except (ConflictError, NotFoundError):
        raise
    except KubeError as error:
        if action.job.name not in memory.seen and action.job.name not in memory.pod_tries:
            raise  # The Job may be stale, and an earlier leader may have sent its pod.
        return failure(PodCreation.REFUSED, error)
    try:
        await gateway.create_pod(namespace, pod_manifest(job))
    except NotLeaderError:
        await _unmark(gateway, namespace, read_job(job))
        raise
    except KubeError as error:
        if not _had_no_effect(error):
            return failure(PodCreation.UNKNOWN, error)
        await _unmark(gateway, namespace, read_job(job))
        return failure(PodCreation.REFUSED, error)
    return PodTry(PodCreation.DONE, Reply(now()), watched=action.job.labelled)


async def _unmark(gateway: Gateway, namespace: str, job: Job) -> None:
    """Tell every leader that it may create the pod. This waits for an API server that is away.

    After any other failure the mark may be gone, and a later one would be another replica's.
    """
    with suppress(KubeError):
        while True:
            try:
                return await gateway.unmark_job(namespace, job)
            except NotSentError:
                await asyncio.sleep(1)


def _had_no_effect(error: KubeError) -> bool:
    """A webhook that fails closed gives the same status as a write that etcd may have stored."""
    if isinstance(error, NotSentError):
        return True
    return isinstance(error, ApiError) and (
        error.code < HTTPStatus.INTERNAL_SERVER_ERROR
        or any(words in str(error) for words in ("failed calling webhook", 'admission webhook "'))
    )
