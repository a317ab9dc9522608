"""What a decision asks for."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from ontick.api.model import Json
from ontick.api.reasons import AttemptReason, EventReason, RunState, SkipReason
from ontick.api.status import TaskStatus
from ontick.core.workload.job import Job
from ontick.core.workload.pod import Pod


@dataclass(frozen=True)
class ReadJob:
    """Read a Job and its pods from the API server, since the cache may be behind."""

    name: str


@dataclass(frozen=True)
class ReadWarning:
    """Look for a warning Event about the object `uid`, which keeps `job` from starting."""

    job: str
    uid: str


@dataclass(frozen=True)
class TryJob:
    """Submit a Job as a dry run."""

    manifest: Json


Question = ReadJob | ReadWarning | TryJob


@dataclass(frozen=True)
class CreateJob:
    manifest: Json

    @property
    def name(self) -> str:
        return str(self.manifest["metadata"]["name"])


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


Change = LiftGate | RenewLease | StopPod | HaltJob | ReleaseTtl | DeleteJob | DeletePod
Action = CreateJob | Change


@dataclass(frozen=True)
class Notice:
    """Something to tell people, by Event and by log."""

    reason: EventReason
    message: str
    run: int | None = None
    attempt: int | None = None
    detail: str | None = None
    """Text from a pod, a user or the API server. It may quote secrets, so logs leave it out."""


@dataclass(frozen=True)
class SlotClaimed:
    due: datetime


@dataclass(frozen=True)
class SlotsPassedOver:
    reason: SkipReason
    count: int
    lateness: timedelta


@dataclass(frozen=True)
class AttemptEnded:
    reason: AttemptReason


@dataclass(frozen=True)
class RunEnded:
    run: int
    attempt: int | None
    result: RunState
    duration: timedelta | None


Report = Notice | SlotClaimed | SlotsPassedOver | AttemptEnded | RunEnded


class Need(NamedTuple):
    """What a launch takes from the fleet."""

    runs: bool
    """A place under --max-running and in its pool. Staging takes none."""
    creates: bool
    """A place in the launch window. Starting a staged run takes none."""
    pool: str | None = None


@dataclass(frozen=True)
class Demand:
    need: Need
    priority: int
    due: datetime


@dataclass(frozen=True, kw_only=True)
class Decision:
    """If it has `questions`, the rest is void: answer them in the snapshot and decide again."""

    status: TaskStatus
    questions: list[Question] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    """To be carried out only once `status` is recorded."""
    reports: list[Report] = field(default_factory=list)
    claims: bool = False
    """Whether `status` claims an attempt, which takes a place in the task's pool."""
    in_window: int = 0
    """How many of the task's Jobs the Job controller has yet to reach, new ones included."""
    demand: Demand | None = None
    """The room that the task still waits for."""
    launch_at: datetime | None = None
    """When the task may next have something to start."""
    check_at: datetime | None = None
    """When a timeout, a lease or other bookkeeping next needs a look."""
