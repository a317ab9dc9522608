"""A decision in the making, which the steps of `decide` fill in."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from ontick.api.reasons import RunOrigin, RunState, StallReason
from ontick.api.spec import Trigger
from ontick.api.status import UNSEEN, Attempt, Run, TaskStatus
from ontick.core.actions import Action
from ontick.core.decision import Decision, Demand, Question, ReadJob
from ontick.core.reports import Report
from ontick.core.schedule import Schedule, jitter_offset, schedule_of
from ontick.core.snapshot import Snapshot
from ontick.core.workload.job import Job
from ontick.core.workload.pod import Pod

SECOND = timedelta(seconds=1)
TICK = timedelta(milliseconds=1)
"""The precision of times in a status."""
PACING = "its turn in the launch window"


@dataclass(frozen=True)
class Stall:
    reason: StallReason
    message: str


class Draft:
    def __init__(self, snapshot: Snapshot, now: datetime) -> None:
        self.snapshot = snapshot
        self.now = now.replace(microsecond=now.microsecond // 1000 * 1000)
        self.metadata = snapshot.task.metadata
        self.spec = snapshot.task.spec
        self.first_sight = snapshot.task.status.observed_generation == UNSEEN
        # A copy for the steps to change. This is several times faster than a deep copy.
        self.status = TaskStatus.model_validate(snapshot.task.status.model_dump())

        self.schedule: Schedule | None = None
        """None if there is no trigger, or it is invalid."""
        self.jitter = timedelta(0)
        self.stall: Stall | None = None
        self.remarks: dict[int, str] = {}
        """By run id: what holds the run up, as the end of a sentence about it."""
        self.obstacle: str | None = None
        """What the next launch waits for."""

        self.questions: list[Question] = []
        self.actions: list[Action] = []
        self.reports: list[Report] = []
        self.claims = False
        self.in_window = 0
        self.demand: Demand | None = None
        self._launch_at: datetime | None = None
        self._check_at: datetime | None = None

    def decision(self) -> Decision:
        return Decision(
            status=self.status,
            questions=self.questions,
            actions=self.actions,
            reports=self.reports,
            claims=self.claims,
            in_window=self.in_window,
            demand=self.demand,
            launch_at=self._launch_at,
            check_at=self._check_at,
        )

    def reached(self, time: datetime, *, to_launch: bool = False) -> bool:
        """Whether `time` has come. If it has not, the task is looked at again when it does."""
        if time <= self.now:
            return True
        time += (self.now - time) % TICK  # Up to a whole tick, or waking would not reach it.
        if to_launch:
            self._launch_at = min(time, self._launch_at or time)
        else:
            self._check_at = min(time, self._check_at or time)
        return False

    def check_again_in(self, delay: timedelta) -> None:
        self.reached(self.now + delay)

    def confirmed(self, attempt: Attempt) -> bool:
        """Whether the attempt's Job and pods come from a live read. If not, one is asked for."""
        if attempt.job in self.snapshot.confirmed:
            return True
        if ReadJob(attempt.job) not in self.questions:
            self.questions.append(ReadJob(attempt.job))
        return False

    def job_of(self, attempt: Attempt) -> Job | None:
        job = self.snapshot.jobs.get(attempt.job)
        return job if job and attempt.job_uid in (None, job.uid) else None

    def pods_of(self, attempt: Attempt) -> list[Pod]:
        """The attempt's pods, oldest first."""
        pods = (pod for pod in self.snapshot.pods if pod.job == attempt.job)
        own = (pod for pod in pods if attempt.job_uid in (None, pod.job_uid))
        return sorted(own, key=lambda pod: pod.created)

    def runs_in(self, *states: RunState) -> list[Run]:
        return [run for run in self.status.active if run.state in states]

    @property
    def started_runs(self) -> list[Run]:
        """The runs that count under the concurrency policy."""
        return self.runs_in(RunState.RUNNING, RunState.RETRYING, RunState.STOPPING)

    @property
    def staged_run(self) -> Run | None:
        return next(iter(self.runs_in(RunState.STAGED)), None)

    @property
    def paused(self) -> bool:
        return self.spec.suspend or self.spec.cancel

    def read_schedule(self) -> None:
        """Raises TriggerError."""
        if trigger := self.spec.trigger:
            self.schedule = schedule_of(
                trigger,
                created=self.metadata.creation_timestamp,
                last_run_end=self.status.last_scheduled_run_end_time,
            )
            self.jitter = jitter_offset(trigger, self.metadata.namespace, self.metadata.name)

    @property
    def cursor(self) -> datetime:
        """Only slots later than this may still run."""
        return self.cursor_under(self.spec.trigger)

    def cursor_under(self, trigger: Trigger | None) -> datetime:
        floor = self.metadata.creation_timestamp
        if trigger and (
            trigger.after_each_run or timedelta(0) in (trigger.once_after, trigger.initial_delay)
        ):
            floor -= SECOND  # The creation itself may be the first slot.
        marks = (self.status.last_schedule_time, self.status.scheduled_since)
        return max([floor, *filter(None, marks)])

    def counts_from_active_run(self, trigger: Trigger | None) -> bool:
        return bool(trigger and trigger.after_each_run) and any(
            run.origin == RunOrigin.SCHEDULE for run in self.started_runs
        )

    @property
    def awaits_run_end(self) -> bool:
        """Whether the next slot is unknown, because it counts from the end of an active run."""
        return self.counts_from_active_run(self.spec.trigger)

    @property
    def next_slot(self) -> datetime | None:
        """The oldest slot that has not been dealt with, while slots are being scheduled."""
        if not self.schedule or self.stall or self.paused or self.awaits_run_end:
            return None
        return self.schedule.next_after(self.cursor)

    @property
    def due_slot(self) -> datetime | None:
        """`next_slot`, if its time has come."""
        slot = self.next_slot
        return slot if slot and slot + self.jitter <= self.now else None
