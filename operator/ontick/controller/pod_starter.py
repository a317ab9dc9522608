"""The requests that give a directly launched Job its one pod."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from http import HTTPStatus

from ontick.core.actions import StartPod
from ontick.core.snapshot import JobMemory, PodCreation, PodTry, Reply
from ontick.core.text import head
from ontick.core.workload.direct import active_status, pod_manifest
from ontick.core.workload.job import read_job
from ontick.kube.errors import ApiError, ConflictError, KubeError, NotFoundError
from ontick.kube.gateway import Gateway


async def start_pod(
    gateway: Gateway,
    namespace: str,
    action: StartPod,
    memory: JobMemory,
    now: Callable[[], datetime],
) -> PodTry:
    """Raises KubeError only if no pod was sent, and the Job's status must tell what follows."""

    def failure(result: PodCreation, error: KubeError) -> PodTry:
        return PodTry(result, Reply(now(), head(str(error))))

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
    except KubeError as error:
        if not _had_no_effect(error):
            return failure(PodCreation.UNKNOWN, error)
        with suppress(KubeError):  # This tells the next leader that it may try again.
            await gateway.write_job_status(namespace, read_job(job), {"active": None})
        return failure(PodCreation.REFUSED, error)
    return PodTry(PodCreation.DONE, Reply(now()), watched=action.job.labelled)


def _had_no_effect(error: KubeError) -> bool:
    """A webhook that fails closed gives the same status as a write that etcd may have stored."""
    return isinstance(error, ApiError) and (
        error.code < HTTPStatus.INTERNAL_SERVER_ERROR
        or any(words in str(error) for words in ("failed calling webhook", 'admission webhook "'))
    )
