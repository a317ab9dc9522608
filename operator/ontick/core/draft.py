"""A decision in the making, which the steps of `decide` fill in."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from ontick.api.reasons import WaitingReason
from ontick.api.status import Attempt, Run
from ontick.core.actions import Action, CreateJob, in_order
from ontick.core.decision import Decision, Demand, Question, ReadJob, ReadWarning
from ontick.core.gate import Hold, Reach, first_hold
from ontick.core.reports import Report
from ontick.core.snapshot import Reply, Snapshot
from ontick.core.task_state import TaskState
from ontick.core.workload.job import Job
from ontick.core.workload.pod import Pod

SECOND = timedelta(seconds=1)
TICK = timedelta(milliseconds=1)
"""The precision of times in a status."""
LONGEST_PAUSE = timedelta(seconds=30)


def next_try(reply: Reply | None, since: datetime) -> datetime:
    """When to repeat a request that began at `since`: ever more rarely, but never very."""
    if reply is None:
        return since
    return reply.time + min(max((reply.time - since) / 2, SECOND), LONGEST_PAUSE)


@dataclass(frozen=True)
class Wait:
    """Why work does not go on: a reason for programs, and part of a sentence for people."""

    reason: WaitingReason
    text: str
    pending_since: datetime | None = None
    """For an attempt whose container has not started: when pendingTimeout began to count."""
    refused: bool = False
    """Whether something has said no, so that waiting alone is unlikely to help."""


class NeedsAnswersError(Exception):
    """The snapshot lacks a fact. The draft is thrown away, and the caller of `decide` is asked."""

    def __init__(self, *questions: Question) -> None:
        self.questions = list(questions)


class Draft(TaskState):
    def __init__(self, snapshot: Snapshot, now: datetime) -> None:
        super().__init__(snapshot, now)
        self.attempt_waits: dict[int, Wait] = {}
        """By run id: what holds up its open attempt. The text ends a sentence about the attempt."""
        self.launch_wait: Wait | None = None
        """What holds up the next launch. The text follows "waits for"."""
        self.cron_job_wait: Wait | None = None
        """The same for an overdue slot that is the CronJob's to start."""

        self.actions: list[Action] = []
        self.reports: list[Report] = []
        self.claimed: Attempt | None = None
        """The attempt that this decision claims."""
        self.create_once_confirmed: CreateJob | None = None
        """The Job of `unconfirmed_run`."""
        self.observed: list[Run] = []
        """The runs that this decision adds for Jobs of the followed CronJob."""
        self.has_recorded_all_jobs = False
        """Whether each known Job of the followed CronJob is a run."""
        self.ended: list[Run] = []
        """The runs that this decision ends, in order."""
        self.in_window = 0
        self.demand: Demand | None = None
        self._launch_at: datetime | None = None
        self._check_at: datetime | None = None

    def decision(self) -> Decision:
        return Decision(
            status=self.status,
            actions=in_order(self.actions),
            reports=self.reports,
            claims=self.claimed is not None,
            in_window=self.in_window,
            demand=self.demand,
            launch_at=self._launch_at,
            check_at=self._check_at,
        )

    def wake_at(self, time: datetime) -> None:
        """Decide again at `time`, if that is still to come."""
        self._check_at = self._earlier_wake_up(self._check_at, time)

    def wake_in(self, delay: timedelta) -> None:
        self.wake_at(self.now + delay)

    def reached_or_wake_at(self, time: datetime) -> bool:
        """Whether `time` has come. If not, decide again when it does."""
        self.wake_at(time)
        return time <= self.now

    def wake_to_launch_at(self, time: datetime) -> None:
        """Like `wake_at`, but this wake-up goes ahead of other tasks' bookkeeping."""
        self._launch_at = self._earlier_wake_up(self._launch_at, time)

    def _earlier_wake_up(self, current: datetime | None, time: datetime) -> datetime | None:
        if time <= self.now:
            return current
        time += (self.now - time) % TICK  # Up to a whole tick, or waking would not reach it.
        return min(time, current or time)

    def require_live_read(self, attempt: Attempt) -> None:
        """Raises NeedsAnswersError if the attempt's Job and pods come only from the cache."""
        if attempt.job not in self.snapshot.read_live:
            raise NeedsAnswersError(ReadJob(attempt.job))

    def require_warning(self, name: str, uid: str, since: datetime) -> str | None:
        """The cause of a full quota or a volume that does not mount, which only an Event tells.

        It is remembered under `name`. Raises NeedsAnswersError when it is time to read it again.
        """
        reply = self.snapshot.memory.warnings.get(name)
        if name in self.snapshot.warnings_read:
            self.wake_at(max(next_try(reply, since), self.now + SECOND))
        elif self.reached_or_wake_at(next_try(reply, since)):
            raise NeedsAnswersError(ReadWarning(name, uid))
        return reply.text if reply else None

    def job_of(self, attempt: Attempt) -> Job | None:
        job = self.snapshot.jobs.get(attempt.job)
        return job if job and attempt.job_uid in (None, job.uid) else None

    def only_observes(self, job: Job) -> bool:
        """Whether it is a CronJob's Job that this task did not make."""
        return job.cron_job_uid is not None and job.owner_uid != self.metadata.uid

    def last_known_job(self, attempt: Attempt) -> Job | None:
        """The attempt's Job, or its last state if it has been deleted."""
        deleted = self.snapshot.deleted_jobs.get(attempt.job)
        own = deleted if deleted and attempt.job_uid in (None, deleted.uid) else None
        return self.job_of(attempt) or own

    def pods_of(self, attempt: Attempt) -> list[Pod]:
        """The attempt's pods, oldest first."""
        pods = self._pods_by_job.get(attempt.job, ())
        return [pod for pod in pods if attempt.job_uid in (None, pod.job_uid)]

    @cached_property
    def _pods_by_job(self) -> dict[str, list[Pod]]:
        found: dict[str, list[Pod]] = {}
        for pod in sorted(self.snapshot.pods, key=lambda pod: pod.created):
            found.setdefault(pod.job, []).append(pod)
        return found

    @property
    def hold(self) -> Hold | None:
        """Why no slot may start now."""
        return first_hold(self)

    @property
    def next_slot(self) -> datetime | None:
        """The oldest slot that has not been dealt with, while slots are being scheduled."""
        return None if self._holds(Reach.SCHEDULE) else self.open_slot

    @property
    def due_slot(self) -> datetime | None:
        """`next_slot`, if its time has come."""
        slot = self._open_slot_if_due
        return slot if slot and not self._holds(Reach.DUE) else None

    @property
    def overdue_slot(self) -> datetime | None:
        """The slot that `cron_job_wait` is about."""
        return self.next_slot if self.cron_job_wait else None

    @property
    def startable_slot(self) -> datetime | None:
        """`due_slot`, if nothing but a lack of room can keep it from starting."""
        slot = self._open_slot_if_due
        return slot if slot and not self.hold else None

    @property
    def _open_slot_if_due(self) -> datetime | None:
        slot = self.open_slot
        return slot if slot and self.due_time(slot) <= self.now else None

    def _holds(self, reach: Reach) -> bool:
        hold = self.hold
        return hold is not None and hold.reach >= reach
