"""The last lines that failed attempts wrote, read from their pods with the user's own rights."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from itertools import islice

from ontick.api.model import Json
from ontick.api.names import JOB_NAME_LABEL
from ontick.api.reasons import AttemptReason
from ontick.api.status import Attempt
from ontick.api.task import ScheduledTask
from ontick.cli.cluster.session import Session
from ontick.cli.terminal.output import Part
from ontick.core.workload.pod import read_pod
from ontick.kube.errors import ApiError, KubeError
from ontick.kube.resources import PODS
from ontick.views.log_container import started_container
from ontick.views.run_words import last_line

_MOST_LOGS = 100
_READS_AT_ONCE = 16
_SECONDS = 5
_LINES = 20
_BYTES = 256 * 1024
# The kubelet sends this with status 200, as if the container had written it.
_REMOVED = "unable to retrieve container logs for "


@dataclass(frozen=True)
class Tail:
    text: str = ""
    why_none: str = ""
    exists: bool = False
    """Whether `ontick logs` may work for this user."""


_NOT_READ = Tail(why_none="not read here; use `ontick logs`", exists=True)


@dataclass(frozen=True)
class LogTails:
    by_job: dict[tuple[str, str], Tail]
    """By namespace and name, for each attempt that failed."""

    def of(self, task: ScheduledTask, attempt: Attempt) -> Tail | None:
        return self.by_job.get((task.metadata.namespace, attempt.job))

    def cause(self, task: ScheduledTask, attempt: Attempt) -> str:
        """The last line of the attempt's message, or else of its log."""
        return last_line(attempt.message) or last_line((self.of(task, attempt) or Tail()).text)

    def cell(self, task: ScheduledTask, attempt: Attempt) -> Part:
        """For a table: the cause, or why there is none to show."""
        tail = self.of(task, attempt)
        return self.cause(task, attempt) or ((f"(log: {tail.why_none})", "dim") if tail else "")


async def read_tails(
    session: Session, attempts: Iterable[tuple[ScheduledTask, Attempt]]
) -> LogTails:
    """Put the most important attempts first: only so many logs are read, for a few seconds."""
    failed = {
        (task.metadata.namespace, attempt.job): task
        for task, attempt in attempts
        if attempt.end_time and attempt.reason != AttemptReason.COMPLETED
    }
    tails, reads = dict.fromkeys(failed, _NOT_READ), asyncio.Semaphore(_READS_AT_ONCE)
    by_namespace = defaultdict[str, dict[str, ScheduledTask]](dict)
    for (namespace, job), task in islice(failed.items(), _MOST_LOGS):
        by_namespace[namespace][job] = task

    async def read_job(task: ScheduledTask, job: str, pods: list[Json]) -> None:
        async with reads:
            tails[task.metadata.namespace, job] = await _read(session, task, pods)

    async def read_namespace(namespace: str, jobs: dict[str, ScheduledTask]) -> None:
        try:
            async with reads:
                pods = await pods_by_job(session, namespace, jobs)
        except KubeError as error:
            tails.update({(namespace, job): _unreadable(error, "list pods") for job in jobs})
        else:
            await asyncio.gather(*(read_job(task, job, pods[job]) for job, task in jobs.items()))

    with suppress(TimeoutError):
        async with asyncio.timeout(_SECONDS):
            await asyncio.gather(*(read_namespace(*each) for each in by_namespace.items()))
    return LogTails(tails)


async def pods_by_job(
    session: Session, namespace: str, jobs: Iterable[str]
) -> defaultdict[str, list[Json]]:
    """The pods of those Jobs, oldest first. A CronJob's own have no label of the task."""
    selector = f"{JOB_NAME_LABEL} in ({','.join(jobs)})"
    pods = await session.client.items(PODS.path(namespace), {"labelSelector": selector})
    by_job = defaultdict(list)
    for pod in sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"]):
        by_job[read_pod(pod).job].append(pod)
    return by_job


async def _read(session: Session, task: ScheduledTask, pods: list[Json]) -> Tail:
    if not pods:
        return Tail(why_none="the pod is gone")
    # Of a parallel Job, the newest pod that failed.
    pod = max(reversed(pods), key=lambda pod: pod["status"].get("phase") == "Failed")
    if not (container := started_container(pod, task.spec.main_container)):
        return Tail(why_none="the container never started")
    path = PODS.path(task.metadata.namespace, pod["metadata"]["name"], "log")
    query = {"container": container, "tailLines": str(_LINES), "limitBytes": str(_BYTES)}
    try:
        async with session.client.stream(path, query, lasting=None) as body:
            content = await body.read()
    except KubeError as error:
        return _unreadable(error, "get pods/log")
    if len(content) >= _BYTES:  # The server has cut off the end.
        return Tail(why_none="its last lines are too long; use `ontick logs`", exists=True)
    text = content.decode(errors="backslashreplace").rstrip()
    if text.startswith(_REMOVED):
        return Tail(why_none="the node has removed it")
    return Tail(text, why_none="" if text else "it is empty", exists=True)


def _unreadable(error: KubeError, right: str) -> Tail:
    if isinstance(error, ApiError) and error.code == HTTPStatus.FORBIDDEN:
        return Tail(why_none=f"you may not {right}")
    return Tail(why_none=last_line(str(error)))
