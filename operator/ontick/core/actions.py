"""What a decision asks the operator to do, once its status is recorded."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ontick.api.model import Json
from ontick.api.task import Metadata
from ontick.core.cronjob.facts import CronJob, Mark
from ontick.core.workload.job import Ending, Job
from ontick.core.workload.pod import Pod


@dataclass(frozen=True)
class CreateJob:
    manifest: Json

    @property
    def name(self) -> str:
        return str(self.manifest["metadata"]["name"])


@dataclass(frozen=True)
class StartPod:
    """Mark a direct Job as active, if it is still exactly as it was read. Then create its pod."""

    job: Job
    time: datetime


@dataclass(frozen=True)
class FinishJob:
    """Write the last status of a direct Job."""

    job: Job
    ending: Ending
    had_pod: bool


@dataclass(frozen=True)
class LiftGate:
    pod: Pod


@dataclass(frozen=True)
class RenewLease:
    job: Job
    holder: str
    expiry: datetime


@dataclass(frozen=True)
class StopPod:
    """End a pod in a way that keeps it, and so its logs."""

    pod: Pod
    time: datetime


@dataclass(frozen=True)
class HaltJob:
    """Fail a Job, so that it makes no more pods."""

    job: Job


@dataclass(frozen=True)
class ReplaceTerminatingPods:
    """Let a Job replace a deleted pod without waiting for that pod to end."""

    job: Job


@dataclass(frozen=True)
class ReleaseTtl:
    job: Job


@dataclass(frozen=True)
class DeleteJob:
    job: Job
    after_pods: bool = False
    """Whether the Job should remain visible until its pods have gone."""


@dataclass(frozen=True)
class DeletePod:
    pod: Pod


@dataclass(frozen=True)
class DeleteTask:
    """Delete the task itself, if it is still exactly as it was read."""

    task: Metadata


@dataclass(frozen=True)
class LabelJob:
    """Give a CronJob's Job the task's label."""

    job: Job
    label: str


@dataclass(frozen=True)
class DropController:
    """Keep the task as the Job's owner, but not as its controller."""

    job: Job
    task: str


@dataclass(frozen=True)
class UpdateCronJob:
    """Change a CronJob's status, if the CronJob is still exactly as it was read."""

    cron_job: CronJob
    mark: Mark | None = None
    """The new lastScheduleTime."""
    last_successful_time: datetime | None = None
    for_job: str | None = None
    """The Job that waits for this."""
    then: CreateJob | None = None
    """What follows at once if this succeeds."""
    active: tuple[Job, ...] = ()
    """The Jobs to add to its status.active."""
    leaves_mark: bool = True
    """False when a task that has gone gives its slots back."""


Change = (
    LiftGate
    | RenewLease
    | StopPod
    | HaltJob
    | FinishJob
    | ReplaceTerminatingPods
    | ReleaseTtl
    | DeleteJob
    | DeletePod
    | DeleteTask
    | LabelJob
    | DropController
)
"""An action that is one request, and whose answer no later decision needs."""
Action = CreateJob | StartPod | UpdateCronJob | Change


def in_order(actions: Sequence[Action]) -> list[Action]:
    """The order in which actions are carried out.

    1. The write to a CronJob that a launch waits for.
    2. Launches, the newest first. An older one has failed before, and may be slow to fail again.
    3. All the rest, as the steps asked for them.
    """
    claims: list[Action] = []
    launches: list[Action] = []
    rest: list[Action] = []
    for action in actions:
        if isinstance(action, UpdateCronJob) and action.for_job:
            claims.append(action)
        elif isinstance(action, CreateJob | StartPod | LiftGate):
            launches.append(action)
        else:
            rest.append(action)
    return [*claims, *reversed(launches), *rest]


def after_creating(job: Job, now: datetime) -> StartPod | None:
    """What follows in the same pass. The stored Job decides: a cluster may drop `managedBy`."""
    return StartPod(job, now) if job.wants_pod else None


def giving_back(cron_job: CronJob, reservation: Mark) -> UpdateCronJob:
    """Let the CronJob run the slots that were only reserved for a task that has gone."""
    mark = Mark(reservation.taken_until, reservation.task_uid)
    return UpdateCronJob(cron_job, mark, leaves_mark=False)


def fallback_for(action: Action, code: int) -> Change | None:
    """What to do when the API server refuses `action` with this HTTP status.

    A deadline stops a pod and keeps its logs, but a quota or a policy may forbid it.
    """
    if code not in (400, 403, 422):
        return None
    if isinstance(action, StopPod):
        return DeletePod(action.pod)
    return DeleteJob(action.job, after_pods=True) if isinstance(action, HaltJob) else None
