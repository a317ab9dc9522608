"""Accounting for the slots that an active CronJob runs, and for those that it drops."""

from datetime import datetime, timedelta

from ontick.api.handover import Following
from ontick.api.reasons import (
    ConditionType,
    EventReason,
    SkipReason,
    StallReason,
    WaitingReason,
)
from ontick.api.status import Run
from ontick.core.cronjob.facts import CronJob
from ontick.core.cursor import pass_slot
from ontick.core.draft import SECOND, Draft, Wait
from ontick.core.following.handover import require_live_cron_job
from ontick.core.policy.rules import freeze_in_words
from ontick.core.reports import Notice
from ontick.core.schedule import Schedule
from ontick.core.slots.skipped_slots import skip_slots_until

CONTROLLER_DELAY = timedelta(seconds=10)
"""How late the CronJob controller may be without anything being wrong."""


def note_slot_run(draft: Draft, run: Run) -> None:
    """The CronJob has started the run's slot, so it will start no earlier one."""
    status, known, slot = draft.status, draft.status.following, run.scheduled_time
    if not (known and draft.follows_schedule):
        return
    schedule = draft.whole_schedule
    # The Job can arrive before the CronJob's status shows that its zone is another.
    fits = known.zone is None or (schedule and schedule.of_cron_job().has(slot))
    if fits and draft.spec.shares_slots and (rule := _rule_against(draft, known, run)):
        message = f"CronJob {known.name} started run {run.id} in spite of {rule}"
        draft.reports.append(Notice(EventReason.BYPASSED, message, run.id))
    if fits and slot > draft.cursor:
        _count_gap(draft, known, slot - SECOND)
    if status.skip and status.skip.since < slot:
        status.skip = None
    pass_slot(draft, slot)
    known.counts_from, known.overdue_slot = max(known.counts_from, slot), None


def _count_gap(draft: Draft, known: Following, until: datetime) -> None:
    schedule = draft.saved_schedule(draft.status.observed_trigger) or draft.schedule
    if not schedule or schedule.move:
        return
    if reason := draft.pause_reason:
        skip_slots_until(draft, schedule, until, reason)
        return
    if draft.spec.shares_slots:  # Those that the task had reserved.
        skip_slots_until(draft, schedule, draft.own_until(until), SkipReason.SUPERSEDED)
    if known.overdue_slot:
        skip_slots_until(draft, schedule, min(known.overdue_slot, until), SkipReason.NOT_STARTED)
    skip_slots_until(draft, schedule, until, SkipReason.NOT_SEEN)


def _rule_against(draft: Draft, known: Following, run: Run) -> str | None:
    """What would have kept the task from starting this run."""
    before, room, start = draft.snapshot.task.status, draft.snapshot.room, run.start_time
    if not start or start < known.since or draft.standing_back:
        return None
    if before.spec_suspension or (before.suspended_until and start < before.suspended_until):
        return "a suspension of the task"
    if freeze := next((each for each in draft.freezes if each.covers(start)), None):
        return freeze_in_words(freeze)
    stalled = before.condition(ConditionType.STALLED)
    if stalled and stalled.reason == StallReason.NOT_ALLOWED:
        return "a limit of a SchedulePolicy"
    if draft.status.skip and draft.status.skip.since < run.scheduled_time:
        return "a request to skip it"
    if draft.whole_schedule and not draft.whole_schedule.has(run.scheduled_time):
        return "the task's trigger, which leaves that slot out"
    if before.waiting_reason == WaitingReason.HELD:
        return "onFailure: Hold"
    job = draft.snapshot.jobs.get(run.attempts[-1].job)
    if not job or job.ending:  # Nothing shows what ran beside it.
        return None
    if room.mutex and room.mutex.holder not in (None, draft.metadata.name):
        return f"mutex {draft.spec.mutex}, which task {room.mutex.holder} holds"
    return room.limit_reached and f"a limit: {room.limit_reached}"


def count_dropped_slots(draft: Draft) -> None:
    """The CronJob starts only its newest slot, and that only within its starting deadline."""
    known, cron_job = draft.status.following, draft.snapshot.cron_job.source
    if not (known and cron_job and known.uid == cron_job.uid and draft.has_recorded_all_jobs):
        return
    schedule, spec = draft.schedule, draft.cron_job_spec
    resumed = known.suspended and not cron_job.suspended
    if resumed:
        known.suspended = None
    was_overdue, known.overdue_slot = known.overdue_slot, None
    if not (schedule and spec and draft.spec.cron_job_stays_active):
        return
    if known.suspended or draft.standing_back:
        return
    if resumed:
        until = _dropped_until(draft, schedule, draft.now)
        skip_slots_until(draft, schedule, until, SkipReason.SUSPENDED)
    if not (slot := draft.slot_left_to_cron_job):
        return
    if (until := _dropped_until(draft, schedule, draft.now - CONTROLLER_DELAY)) >= slot:
        require_live_cron_job(draft)
        skip_slots_until(draft, schedule, until, draft.pause_reason or SkipReason.NOT_STARTED)
    if not (
        (slot := draft.slot_left_to_cron_job) and draft.reached_or_wake_at(slot + CONTROLLER_DELAY)
    ):
        return
    if slot != was_overdue:  # A stalled watch would also show a slot that has not started.
        require_live_cron_job(draft)
    known.overdue_slot = slot
    draft.cron_job_wait = Wait(WaitingReason.CRON_JOB, _why_not_started(draft, cron_job, slot))
    if later := schedule.next_after(slot):
        draft.wake_at(later + CONTROLLER_DELAY)
    if spec.starting_deadline is not None:
        draft.wake_at(slot + spec.starting_deadline + CONTROLLER_DELAY + SECOND)


def _dropped_until(draft: Draft, schedule: Schedule, time: datetime) -> datetime:
    """At `time`, the CronJob would no longer start any slot up to the time that this returns."""
    due = schedule.of_cron_job().span(draft.cursor, time)
    until = due.last - SECOND if due else draft.cursor
    deadline = draft.cron_job_spec.starting_deadline if draft.cron_job_spec else None
    return until if deadline is None else max(until, time - deadline - SECOND)


def _why_not_started(draft: Draft, cron_job: CronJob, slot: datetime) -> str:
    text = f"CronJob {cron_job.name} to start it"
    if (
        cron_job.active
        and draft.cron_job_spec
        and draft.cron_job_spec.concurrency_policy == "Forbid"
    ):
        return f"{text}, which waits for Job {cron_job.active[0].get('name')} to end (Forbid)"
    warning = draft.require_warning(cron_job.name, cron_job.uid, slot)
    return f"{text}; its last warning is {warning}" if warning else text
