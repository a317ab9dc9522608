"""All that a decision may depend on, apart from the time."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import Enum, auto

from ontick.api.advances import Advances
from ontick.api.model import Json
from ontick.api.names import Launcher
from ontick.api.task import ScheduledTask
from ontick.core.cronjob.facts import CronJobFacts
from ontick.core.policy.rules import Rules
from ontick.core.workload.job import Job
from ontick.core.workload.pod import Pod


@dataclass(frozen=True, kw_only=True)
class Leader:
    """The operator that decides."""

    identity: str
    since: datetime
    pools: Collection[str] = ()
    prepare_ahead: timedelta = timedelta(0)
    launcher: Launcher = Launcher.JOB_CONTROLLER
    selector: str | None = None


@dataclass(frozen=True, kw_only=True)
class MutexTurn:
    """The task that comes first at a mutex. Neither is set while that is being found out."""

    holder: str | None = None
    first_in_line: str | None = None
    behind: int = 0
    """In their place: at least so many tasks wait ahead of this one."""


@dataclass(frozen=True, kw_only=True)
class Room:
    """What the fleet's limits leave for one more attempt of this task, right now."""

    window_full: bool = False
    limit_reached: str | None = None
    """The pool or fleet-wide limit that is full, in words."""
    mutex: MutexTurn | None = None
    """Set if the task may not take its mutex."""


@dataclass(frozen=True, kw_only=True)
class Upstream:
    """The task that `trigger.afterTask` names."""

    uid: str
    created: datetime
    advances: Advances
    chain: tuple[str, ...]
    """The follower's name, this task's, that of the task which it follows, and so on."""
    has_slots: bool = True
    """False if it runs only on request."""


@dataclass(frozen=True)
class Reply:
    """What the API server answered, and when."""

    time: datetime
    text: str = ""
    code: int | None = None
    """The HTTP status of a write; None if no answer came."""
    admitted: Json | None = None
    """For a dry run that was accepted: the object as webhooks left it."""


class PodCreation(Enum):
    DONE = auto()
    REFUSED = auto()
    """It is certain that no pod was created."""
    UNKNOWN = auto()


@dataclass(frozen=True)
class PodTry:
    result: PodCreation
    reply: Reply
    watched: bool = False
    """Whether the pod exists, and its Job has the label by which the watch will show it."""


@dataclass(kw_only=True)
class JobMemory:
    """What this process has learnt about open attempts, by Job name. Losing it is harmless."""

    seen: dict[str, str] = field(default_factory=dict)
    """The UID of each Job that is known to have existed."""
    refusals: dict[str, Reply] = field(default_factory=dict)
    """Why the last try to create a Job failed."""
    warnings: dict[str, Reply] = field(default_factory=dict)
    """The newest warning Event about a Job or its pod; empty if there was none."""
    pod_tries: dict[str, PodTry] = field(default_factory=dict)
    """The last try to create the pod of a direct Job."""
    last_deletion: datetime | None = None
    """When it last asked for one of the task's Jobs to be deleted."""

    def about(self, jobs: Collection[str]) -> "JobMemory":
        return JobMemory(
            seen={job: uid for job, uid in self.seen.items() if job in jobs},
            refusals={job: reply for job, reply in self.refusals.items() if job in jobs},
            warnings={job: reply for job, reply in self.warnings.items() if job in jobs},
            pod_tries={job: last for job, last in self.pod_tries.items() if job in jobs},
            last_deletion=self.last_deletion,
        )


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    task: ScheduledTask
    leader: Leader
    spec_fault: str | None = None
    """Why the spec cannot be read, as when the CRD is newer. `task.spec` is then a placeholder."""
    jobs: Mapping[str, Job] = field(default_factory=dict)
    """By name: every Job with the task's label, whoever owns it."""
    pods: Sequence[Pod] = ()
    """Every pod with the task's label, and for each open attempt its last pod to be deleted."""
    deleted_jobs: Mapping[str, Job] = field(default_factory=dict)
    """By name: the last state of each open attempt's Job that has been deleted."""
    upstream: Upstream | None = None
    """None if the task follows none, or this operator does not see the one that it names."""
    advances_seen: int | None = None
    """How many of the task's advances its slowest follower has seen. None without followers."""
    had_status: bool = False
    """Whether the task's metadata shows that its status has ever been written."""
    cron_job: CronJobFacts = field(default_factory=CronJobFacts)
    rules: Rules = field(default_factory=Rules)
    room: Room = Room()
    memory: JobMemory = field(default_factory=JobMemory)
    read_live: frozenset[str] = frozenset()
    """The Jobs that, with their pods, come from a live read and not from the cache."""
    warnings_read: frozenset[str] = frozenset()
    """The Jobs whose warnings have been read for this decision. Nothing is asked twice."""
    dry_runs: Mapping[str, Reply] = field(default_factory=dict)
    """The answers to the question `DryRun`."""

    def with_dry_run(self, name: str, reply: Reply) -> "Snapshot":
        return replace(self, dry_runs={**self.dry_runs, name: reply})

    def with_live_job(self, name: str, job: Job | None, pods: Sequence[Pod]) -> "Snapshot":
        """This snapshot, with what a live read says of one Job in place of what the cache said."""
        jobs = {other: cached for other, cached in self.jobs.items() if other != name}
        cached, deleted_jobs = self.jobs.get(name), self.deleted_jobs
        if cached and job and cached.uid == job.uid:
            job = job.after(cached)
        elif cached and cached.ending:
            deleted_jobs = {**deleted_jobs, name: cached}
        known, found = {pod.uid: pod for pod in self.pods}, {pod.uid for pod in pods}
        pods = [pod.after(known.get(pod.uid, pod)) for pod in pods]
        others = [pod for pod in self.pods if pod.uid not in found]
        return replace(
            self,
            jobs=jobs | ({name: job} if job else {}),
            pods=[*(pod.vanished() if pod.job == name else pod for pod in others), *pods],
            deleted_jobs=deleted_jobs,
            read_live=self.read_live | {name},
        )
