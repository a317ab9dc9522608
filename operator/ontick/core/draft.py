"""A decision in the making, which the steps of `decide` fill in."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property

from ontick.api.advances import Advance
from ontick.api.reasons import RunOrigin, RunState, StallReason, WaitingReason
from ontick.api.spec import Trigger
from ontick.api.status import UNSEEN, Attempt, Run, TaskStatus
from ontick.core.actions import Action
from ontick.core.decision import Decision, Demand, Question, ReadJob
from ontick.core.reports import Report
from ontick.core.schedule import Schedule, TriggerError, jitter_offset, schedule_of
from ontick.core.schedule.chains import chain_fault
from ontick.core.schedule.exclusions import Exclusions, Gap
from ontick.core.snapshot import Snapshot
from ontick.core.workload.job import Job
from ontick.core.workload.pod import Pod

SECOND = timedelta(seconds=1)
TICK = timedelta(milliseconds=1)
"""The precision of times in a status."""
_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Stall:
    reason: StallReason
    message: str


@dataclass(frozen=True)
class Wait:
    """Why work does not go on: a reason for programs, and part of a sentence for people."""

    reason: WaitingReason
    text: str


class NeedsAnswersError(Exception):
    """The snapshot lacks a fact. The draft is thrown away, and the caller of `decide` is asked."""

    def __init__(self, *questions: Question) -> None:
        self.questions = list(questions)


class Draft:
    def __init__(self, snapshot: Snapshot, now: datetime) -> None:
        self.snapshot = snapshot
        self.now = now.replace(microsecond=now.microsecond // 1000 * 1000)
        self.metadata = snapshot.task.metadata
        self.spec = snapshot.task.spec
        """With `cronJobRef`, the step `read_cron_job` fills in the template and the schedule."""
        self.follows_schedule = self.spec.follows_schedule
        self.first_sight = snapshot.task.status.observed_generation == UNSEEN
        # A copy for the steps to change. This is several times faster than a deep copy.
        self.status = TaskStatus.model_validate(snapshot.task.status.model_dump())
        self.jitter = timedelta(0)
        if trigger := self.spec.trigger:
            self.jitter = jitter_offset(trigger, self.metadata.namespace, self.metadata.name)
        self._schedules: dict[tuple[datetime, datetime | None], Schedule | TriggerError] = {}

        self.stall: Stall | None = None
        self.standing_back: Stall | None = None
        """Why the slots are not the task's. Unlike `stall`, it stops nothing else."""
        self.takeover_wait: Wait | None = None
        """Why it is not yet known which slots are the task's. The text is a sentence."""
        self.attempt_waits: dict[int, Wait] = {}
        """By run id: what holds up its open attempt. The text ends a sentence about the attempt."""
        self.launch_wait: Wait | None = None
        """What holds up the next launch. The text follows "waits for"."""

        self.actions: list[Action] = []
        self.reports: list[Report] = []
        self.claimed: Attempt | None = None
        """The attempt that this decision claims."""
        self.in_window = 0
        self.demand: Demand | None = None
        self._launch_at: datetime | None = None
        self._check_at: datetime | None = None

    def decision(self) -> Decision:
        return Decision(
            status=self.status,
            actions=self.actions,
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

    def job_of(self, attempt: Attempt) -> Job | None:
        job = self.snapshot.jobs.get(attempt.job)
        return job if job and attempt.job_uid in (None, job.uid) else None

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
        """Whether the task is suspended in any way: by its spec, or for a time."""
        until = self.status.suspended_until
        return self.spec.suspend or self.spec.cancel or (until is not None and until > self.now)

    @property
    def whole_schedule(self) -> Schedule | None:
        """None if there is no trigger, or it is invalid."""
        parsed = self._parse_trigger()
        return parsed if isinstance(parsed, Schedule) else None

    @property
    def schedule(self) -> Schedule | None:
        """`whole_schedule`, without the slots that an edit put in the past."""
        schedule = self.only_owed(self.whole_schedule)
        return schedule and schedule.with_successes([each.slot for each in self._advances])

    @property
    def after_task(self) -> str | None:
        return self.spec.trigger.after_task if self.spec.trigger else None

    @property
    def _advances(self) -> list[Advance]:
        return self.status.upstream.waiting if self.status.upstream else []

    def due_time(self, slot: datetime) -> datetime:
        """When the run for `slot` may start. With afterTask that counts from the success."""
        return next((each.time for each in self._advances if each.slot == slot), slot) + self.jitter

    def slots_due_by(self, time: datetime) -> datetime:
        """The slots up to the time that this returns are due by `time`."""
        if not self.after_task:
            return time - self.jitter
        due = (each.slot for each in self._advances if each.time + self.jitter <= time)
        return max(due, default=_EPOCH)

    def only_owed(self, schedule: Schedule | None) -> Schedule | None:
        if not (schedule and (ranges := self.status.not_owed)):
            return schedule
        gaps = (Gap(int(each.start.timestamp()), int(each.end.timestamp())) for each in ranges)
        return replace(schedule, cut_out=Exclusions(gaps=tuple(gaps)))

    @property
    def trigger_error(self) -> TriggerError | None:
        parsed, upstream = self._parse_trigger(), self.snapshot.upstream
        if upstream and (fault := chain_fault(upstream.chain)):
            return TriggerError("afterTask", fault)
        return parsed if isinstance(parsed, TriggerError) else None

    def _parse_trigger(self) -> Schedule | TriggerError | None:
        """With afterEachRun the schedule follows the status, so it changes when a run ends."""
        if not (trigger := self.spec.trigger):
            return None
        end = self.status.last_scheduled_run_end_time if trigger.after_each_run else None
        key = created, _ = self.counts_from, end
        if key not in self._schedules:
            try:
                self._schedules[key] = schedule_of(trigger, created=created, last_run_end=end)
            except TriggerError as error:
                self._schedules[key] = error
        return self._schedules[key]

    @property
    def _taken_over_after(self) -> datetime | None:
        return self.status.cron_job.taken_over_after if self.status.cron_job else None

    @property
    def counts_from(self) -> datetime:
        """Where the schedule begins: at the task's creation, or where its CronJob left off."""
        left_off = self._taken_over_after if self.follows_schedule else None
        return left_off or self.metadata.creation_timestamp

    @property
    def awaits_cron_job(self) -> bool:
        """Whether the CronJob has the slots, or may yet take one. None is run or skipped then."""
        claim = self.status.cron_job and self.status.cron_job.claimed_run
        return bool(self.standing_back or self.takeover_wait or claim)

    @property
    def cursor(self) -> datetime:
        """Only slots later than this may still run."""
        return self.cursor_under(self.spec.trigger)

    def cursor_under(self, trigger: Trigger | None) -> datetime:
        if trigger and trigger.after_task:  # Its slots may be older than the task or the edit.
            return self.status.last_schedule_time or _EPOCH
        floor = self.counts_from
        if trigger and (
            trigger.after_each_run or timedelta(0) in (trigger.once_after, trigger.initial_delay)
        ):
            floor -= SECOND  # The creation itself may be the first slot.
        marks = (
            self.status.last_schedule_time,
            self.status.scheduled_since,
            self._taken_over_after,
        )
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
        if self.standing_back or self.takeover_wait:
            return None
        return self.schedule.next_after(self.cursor)

    @property
    def due_slot(self) -> datetime | None:
        """`next_slot`, if its time has come."""
        slot = None if self.awaits_cron_job else self.next_slot
        return slot if slot and self.due_time(slot) <= self.now else None
