"""A task as the steps have left it so far, and the runs and slots that follow from that."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

from ontick.api.reasons import RunOrigin, RunState, SkipReason, StallReason
from ontick.api.spec import Trigger
from ontick.api.status import UNSEEN, Freeze, Run, TaskStatus
from ontick.core.cronjob.spec import CronJobError, CronJobSpec
from ontick.core.effective_spec import resolve_spec
from ontick.core.policy.applying import freezes_of
from ontick.core.schedule import Schedule, TriggerError, jitter_offset, schedule_of, source_of
from ontick.core.schedule.chains import chain_fault, no_slots_fault
from ontick.core.schedule.exclusions import Exclusions, Gap
from ontick.core.schedule.slots import EPOCH
from ontick.core.schedule.sources import SlotSource
from ontick.core.schedule.trigger import saved_trigger
from ontick.core.schedule.zones import load_zone
from ontick.core.snapshot import Snapshot


@dataclass(frozen=True)
class Stall:
    """Why the task cannot work until somebody changes something."""

    reason: StallReason
    message: str


class TaskState:
    def __init__(self, snapshot: Snapshot, now: datetime) -> None:
        self.snapshot = snapshot
        self.now = now.replace(microsecond=now.microsecond // 1000 * 1000)
        self.metadata = snapshot.task.metadata
        self.spec, inherited, followed = resolve_spec(snapshot)
        """The effective spec."""
        self.cron_job_spec = followed if isinstance(followed, CronJobSpec) else None
        self.cron_job_error = followed if isinstance(followed, CronJobError) else None
        self.source = source_of(self.spec.trigger)
        self.follows_schedule = snapshot.task.spec.follows_schedule
        self.first_sight = snapshot.task.status.observed_generation == UNSEEN
        # A copy for the steps to change. This is several times faster than a deep copy.
        self.status = TaskStatus.model_validate(snapshot.task.status.model_dump())
        self.status.inherited = inherited or None
        self.jitter = timedelta(0)
        if trigger := self.spec.trigger:
            self.jitter = jitter_offset(trigger, self.metadata.namespace, self.metadata.name)
        self.stall: Stall | None = None
        """Set if nothing may start: no slot, no retry and no requested run."""
        self.standing_back: Stall | None = None
        """Set while the slots are a CronJob's. Unlike `stall`, it stops nothing else."""
        self.takeover_wait: str | None = None
        """Set while it is not yet known which slots are the task's: what that waits for."""
        self.unconfirmed_run: Run | None = None
        """The run whose slot the CronJob may still take. Its Job waits until that is ruled out."""
        self._schedules: dict[tuple[datetime, datetime | None], Schedule | TriggerError] = {}

    @cached_property
    def status_lost(self) -> bool:
        """Whether the task looks new only because somebody has deleted its status."""
        if not self.first_sight or self.snapshot.task.status.last_run_id:
            return False
        jobs = self.snapshot.jobs.values()
        return self.snapshot.had_status or any(job.owner_uid == self.metadata.uid for job in jobs)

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
    def next_delayed_run(self) -> Run | None:
        return min(self.runs_in(RunState.DELAYED), key=lambda run: run.scheduled_time, default=None)

    @property
    def paused(self) -> bool:
        """Whether the task is suspended in any way: by its spec, or for a time."""
        until = self.status.suspended_until
        return self.spec.suspend or self.spec.cancel or (until is not None and until > self.now)

    @cached_property
    def freezes(self) -> list[Freeze]:
        """All that the task's policies plan, past ones too."""
        return freezes_of(self.spec, self.snapshot.rules)

    @property
    def freeze(self) -> Freeze | None:
        """The one that holds the task's slots now. Of several, the one that ends last."""
        holding = (each for each in self.freezes if each.covers(self.now))
        freeze = max(holding, key=lambda each: each.until, default=None)
        if not (freeze and self.has_slots_left):
            return None
        slot = self.only_slot
        return None if slot and self.due_time(slot) >= freeze.until else freeze

    @property
    def thawed_at(self) -> datetime:
        """The slots that a freeze has delayed count as due from its end, so they are not late."""
        ends = (each.until for each in self.status.freezes or () if each.until <= self.now)
        return max(ends, default=EPOCH)

    @property
    def pause_reason(self) -> SkipReason | None:
        """Why the open slots get no run, if a pause or a freeze has been holding them."""
        if self.status.observed_suspend or self.cron_job_suspended:
            return SkipReason.SUSPENDED
        frozen = any(each.started for each in self.status.freezes or ())
        return SkipReason.FROZEN if frozen and self.thawed_at == EPOCH else None

    @property
    def open_slot(self) -> datetime | None:
        """The oldest slot that has not been run or given up."""
        schedule = self.schedule
        return schedule.next_after(self.cursor) if schedule else None

    @property
    def has_slots_left(self) -> bool:
        return bool(self.source.upstream or self.awaits_run_end or self.open_slot)

    @property
    def whole_schedule(self) -> Schedule | None:
        """None if there is no trigger, or it is invalid."""
        parsed = self._parse_trigger()
        return parsed if isinstance(parsed, Schedule) else None

    @property
    def schedule(self) -> Schedule | None:
        """`whole_schedule`, without the slots that an edit put in the past."""
        schedule = self.only_owed(self.whole_schedule)
        return schedule and self.source.with_known_slots(schedule, self.status)

    @property
    def zone(self) -> ZoneInfo | None:
        """The zone of a time that has no offset. None while the trigger is invalid."""
        if self.trigger_error:
            return None
        return schedule.zone if (schedule := self.whole_schedule) else load_zone("UTC")

    @property
    def only_slot(self) -> datetime | None:
        """The slot of a task that runs once."""
        schedule = self.schedule if self.source.runs_once else None
        return schedule.next_after(EPOCH) if schedule else None

    def due_time(self, slot: datetime) -> datetime:
        """When the run for `slot` may start."""
        due = self.source.due_time(slot, self.status) + self.jitter
        return max(due, self.thawed_at) if self.status.freezes else due

    def slots_due_by(self, time: datetime) -> datetime:
        """The slots up to the time that this returns are the task's, and due by `time`."""
        return self.own_until(self.source.slots_due_by(time - self.jitter, self.status))

    def own_until(self, time: datetime) -> datetime:
        """`time`, or the earlier one after which the slots are still an active CronJob's."""
        if not self.spec.cron_job_stays_active:
            return time
        cron_job = self.snapshot.cron_job.source
        mark = cron_job.mark if cron_job else None
        return min(time, mark.slot if mark and mark.task_uid == self.metadata.uid else EPOCH)

    @property
    def slot_left_to_cron_job(self) -> datetime | None:
        """The open slot, once it is due, if it is for an active CronJob to start."""
        slot = self.open_slot if self.spec.cron_job_stays_active else None
        if not slot or slot > self.now:
            return None
        return None if self.spec.shares_slots and self.own_until(slot) == slot else slot

    @property
    def cron_job_suspended(self) -> bool:
        """Whether the followed CronJob's `suspend` pauses the work."""
        return bool(self.status.following and self.status.following.suspended)

    def saved_schedule(self, saved: str | None) -> Schedule | None:
        """The schedule of a trigger that the status holds."""
        trigger = saved_trigger(saved)
        parsed = self._parse(trigger) if trigger else None
        return parsed if isinstance(parsed, Schedule) else None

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
        if upstream and not upstream.has_slots:
            return TriggerError("afterTask", no_slots_fault(upstream.chain[1]))
        return parsed if isinstance(parsed, TriggerError) else None

    def _parse_trigger(self) -> Schedule | TriggerError | None:
        """The schedule may count from times in the status, so it can change within a decision."""
        if not (trigger := self.spec.trigger):
            return None
        end = self.status.last_scheduled_run_end_time if self.source.follows_own_runs else None
        if (key := (self.counts_from, end)) not in self._schedules:
            self._schedules[key] = self._parse(trigger)
        return self._schedules[key]

    def _parse(self, trigger: Trigger) -> Schedule | TriggerError:
        end = self.status.last_scheduled_run_end_time
        try:
            schedule = schedule_of(trigger, created=self.counts_from, last_run_end=end)
        except TriggerError as error:
            return error
        return schedule.of_cron_job() if self.spec.only_watches else schedule

    @property
    def counts_from(self) -> datetime:
        """Where the schedule begins: at the task's creation, or where its CronJob left off."""
        left_off = self.status.cron_job_left_off if self.follows_schedule else None
        return left_off or self.metadata.creation_timestamp

    @property
    def cursor(self) -> datetime:
        """Only slots later than this may still run."""
        return self.cursor_under(self.source)

    def cursor_under(self, source: SlotSource) -> datetime:
        handover = self.status.cron_job
        marks = self.status.scheduled_since, handover.taken_over_after if handover else None
        return source.cursor(self.status, self.counts_from, *marks)

    def counts_from_active_run(self, source: SlotSource) -> bool:
        return source.follows_own_runs and any(
            run.origin == RunOrigin.SCHEDULE for run in self.started_runs
        )

    @property
    def awaits_run_end(self) -> bool:
        """Whether the next slot is unknown, because it counts from the end of an active run."""
        return self.counts_from_active_run(self.source)

    @property
    def awaits_cron_job(self) -> bool:
        """Whether the CronJob has the slots, or may yet take one. None is run or skipped then."""
        return bool(self.standing_back or self.takeover_wait or self.unconfirmed_run)
