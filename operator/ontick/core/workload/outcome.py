"""Reading an attempt's fate from its Job and pods."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from ontick.api.reasons import AttemptReason
from ontick.core.workload.container import Container
from ontick.core.workload.job import Ending, Job
from ontick.core.workload.pod import Pod

# The kubelet has one reason for all evictions. Only its words say that a pod's own limit was hit.
_OWN_LIMIT = re.compile(
    "exceed(s|ed) (the total limit|the limit|its local ephemeral storage limit)"
)
_ORDINARY_WAITS = ("", "ContainerCreating", "PodInitializing")


@dataclass(frozen=True)
class Verdict:
    reason: AttemptReason
    message: str = ""
    exit_code: int | None = None


PAST_JOB_DEADLINE = Verdict(AttemptReason.TIMED_OUT, "the template's activeDeadlineSeconds passed")


def judge_main_container(pods: Sequence[Pod], name: str | None) -> Verdict | None:
    """The verdict that `mainContainer` gives, once it has exited."""
    for pod in pods[-1:]:
        for container in pod.containers:
            if container.name == name and container.exit_code == 0:
                return Verdict(AttemptReason.COMPLETED, container.message, 0)
            if container.name == name and container.exit_code:
                return _judge_failure(pod, container)
    return None


def judge_deleted_job(job: Job, pods: Sequence[Pod], main: str | None) -> Verdict | None:
    """The result of a Job that was deleted before it was seen to end. None if it was cut short."""
    if job.ending and job.ending.succeeded:
        return judge_finished_job(job.ending, pods, main)
    # The Job controller had not caught up with the Job's only pod.
    if not (job.single_pod and pods and pods[-1].ended_first):
        return None
    if pods[-1].succeeded:
        return Verdict(AttemptReason.COMPLETED, pods[-1].containers[0].message, 0)
    if not job.simple:  # It might have replaced the pod.
        return None
    return judge_main_container(pods, main) or _judge_failure(pods[-1], failed_container(pods[-1]))


def judge_finished_job(
    ending: Ending, pods: Sequence[Pod], main: str | None, fatal_codes: Collection[int] = ()
) -> Verdict:
    if ending.succeeded:
        done = [c for pod in pods for c in pod.containers if c.exit_code == 0]
        return Verdict(AttemptReason.COMPLETED, done[0].message if done else "", 0)
    by_main = judge_main_container(pods, main)
    if by_main and by_main.reason == AttemptReason.COMPLETED:
        return by_main
    failed = [(pod, failed_container(pod)) for pod in pods]
    if ending.reason == "DeadlineExceeded":
        code = next((c.exit_code for _, c in failed if c and c.started_at), None)
        return replace(PAST_JOB_DEADLINE, exit_code=code)
    if by_main:
        return by_main

    verdicts = [_judge_failure(pod, c) for pod, c in failed if c or pod.reason or pod.deleted_at]
    # A failing Job deletes its other pods, so a pod that failed by itself is the cause.
    causes = [verdict for verdict in verdicts if verdict.reason != AttemptReason.DISRUPTED]
    fatal = [verdict for verdict in causes if verdict.exit_code in fatal_codes]
    if verdicts:
        return (fatal or causes or verdicts)[-1]
    if ending.reason == "BackoffLimitExceeded" and all(pod.succeeded for pod in pods):
        return Verdict(AttemptReason.DISRUPTED, "the pod was evicted or deleted")
    return Verdict(AttemptReason.ERROR, f"{ending.reason}: {ending.message}")


def judge_restarts(ending: Ending, pods: Sequence[Pod]) -> Verdict:
    """For a Job that restarted its containers too often. It has deleted their pod for that."""
    containers = [c for pod in pods for c in (*pod.init_containers, *pod.containers)]
    code = next(filter(None, (c.last_failure or c.exit_code for c in containers)), None)
    return Verdict(AttemptReason.ERROR, f"{ending.reason}: {ending.message}", code)


def failed_container(pod: Pod) -> Container | None:
    """The container that failed first."""
    failed = [c for c in (*pod.init_containers, *pod.containers) if c.exit_code]
    never = datetime.max.replace(tzinfo=pod.created.tzinfo)
    return min(failed, key=lambda container: container.finished_at or never, default=None)


def _judge_failure(pod: Pod, container: Container | None) -> Verdict:
    exit_code = container.exit_code if container else None
    finished_at = container.finished_at if container else None
    if pod.reason == "DeadlineExceeded":
        return Verdict(AttemptReason.TIMED_OUT, "the pod's activeDeadlineSeconds passed", exit_code)
    if pod.reason == "Evicted" and _OWN_LIMIT.search(pod.message):
        return Verdict(AttemptReason.ERROR, f"{pod.reason}: {pod.message}", exit_code)
    if pod.disruption is not None:
        return Verdict(AttemptReason.DISRUPTED, pod.disruption, exit_code)
    if pod.deleted_at and not (pod.ended_first or (finished_at or pod.deleted_at) < pod.deleted_at):
        return Verdict(AttemptReason.DISRUPTED, "the pod was deleted", exit_code)
    if pod.reason or container is None:  # Its node evicted it, or would not admit it.
        return Verdict(AttemptReason.DISRUPTED, f"{pod.reason}: {pod.message}", exit_code)
    killed = container.reason == "OOMKilled"
    reason = AttemptReason.OOM_KILLED if killed else AttemptReason.ERROR
    return Verdict(reason, container.message, exit_code)


def started_at(pod: Pod, main: str | None) -> datetime | None:
    """When the pod's work began: with its main container, or once all its containers had."""
    containers = [c for c in pod.containers if c.name == main] or pod.containers
    if not containers or any(container.waiting for container in containers):
        return None
    return max(c.started_at or c.finished_at or pod.created for c in containers)


def finished_at(pods: Sequence[Pod]) -> datetime | None:
    containers = (c for pod in pods for c in (*pod.init_containers, *pod.containers))
    return max((c.finished_at for c in containers if c.finished_at), default=None)


def is_refused(pod: Pod) -> bool:
    """Whether its node has tried to start a container and could not, as after a failed pull."""
    return any(map(_is_refused, (*pod.init_containers, *pod.containers)))


def _is_refused(container: Container) -> bool:
    return container.waiting and container.reason not in _ORDINARY_WAITS


def why_not_started(pod: Pod) -> str | None:
    """What the pod's own status says keeps its containers from starting."""
    for container in (*pod.init_containers, *pod.containers):
        if _is_refused(container):
            cause = ": ".join(filter(None, (container.reason, container.message)))
            return f"container {container.name} cannot start: {cause}"
    for container in pod.init_containers:
        if container.started_at and container.exit_code is None:
            return f"init container {container.name} is still running"
    return None
