"""A task as the steps have left it so far, and the runs and slots that follow from that."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from ontick.api.advances import Advance
from ontick.api.reasons import RunOrigin, RunState
from ontick.api.spec import Trigger
from ontick.api.status import UNSEEN, Run, TaskStatus
from ontick.core.schedule import Schedule, TriggerError, jitter_offset, schedule_of
from ontick.core.schedule.chains import chain_fault
from ontick.core.schedule.exclusions import Exclusions, Gap
from ontick.core.snapshot import Snapshot

_EPOCH = datetime.fromtimestamp(0, UTC)


class TaskState:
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
            floor -= timedelta(seconds=1)  # The creation itself may be the first slot.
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
