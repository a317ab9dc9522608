"""The result of `decide`, and the questions that it may ask first."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from ontick.api.model import Json
from ontick.api.status import TaskStatus
from ontick.core.actions import Action
from ontick.core.reports import Report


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
class DryRun:
    """Submit a Job or a pod as a dry run. The answer goes under `name`."""

    name: str
    manifest: Json


@dataclass(frozen=True)
class ReadCronJob:
    name: str


@dataclass(frozen=True)
class ListOwnedJobs:
    """Find the Jobs of the CronJob `uid`, in a list that is no older than `not_before`."""

    uid: str
    not_before: datetime


Question = ReadJob | ReadWarning | DryRun | ReadCronJob | ListOwnedJobs


class Need(NamedTuple):
    """What a launch takes from the fleet."""

    runs: bool
    """A place under --max-running and in its pool. Staging takes none."""
    creates: bool
    """A place in the launch window. Starting a staged run takes none."""
    pool: str | None = None


class MutexRequest(NamedTuple):
    name: str
    since: datetime


@dataclass(frozen=True)
class Demand:
    need: Need
    priority: int
    due: datetime
    mutex: MutexRequest | None = None


@dataclass(frozen=True, kw_only=True)
class Decision:
    """If it has `questions`, it has nothing else: answer them in the snapshot and decide again."""

    status: TaskStatus
    questions: list[Question] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    """To be carried out only once `status` is recorded."""
    reports: list[Report] = field(default_factory=list)
    claims: bool = False
    """Whether `status` claims an attempt, which takes the task's mutex and a place in its pool."""
    in_window: int = 0
    """How many of the task's Jobs the Job controller has yet to reach, new ones included."""
    demand: Demand | None = None
    """The room that the task still waits for."""
    launch_at: datetime | None = None
    """When the task may next have something to start."""
    check_at: datetime | None = None
    """When a timeout, a lease or other bookkeeping next needs a look."""
