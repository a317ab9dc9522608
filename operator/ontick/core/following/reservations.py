"""Mode Share: reserving the slots of an active CronJob, taking them, and giving them back.

The CronJob's controller starts no slot up to its lastScheduleTime. Each of these is one write that
fails if the CronJob has changed:

1. Reserve: shortly before a slot, move that time to the slot.
2. Take: once the status has started or skipped the slot, mark it as no longer only reserved.
3. Or give back: move that time back to the last slot that was taken.
"""

from datetime import datetime, timedelta

from ontick.api.handover import ZoneCheck
from ontick.api.names import slot_job_name
from ontick.api.reasons import RunOrigin, StallReason
from ontick.api.status import Attempt, Run
from ontick.core.cronjob.facts import CronJob, Mark
from ontick.core.draft import SECOND, Draft
from ontick.core.following.cron_job_slots import CONTROLLER_DELAY
from ontick.core.following.handover import hand_back, require_live_cron_job

_AHEAD = timedelta(seconds=30)
_TOO_LATE = timedelta(seconds=2)
"""So shortly before a slot, the controller's cache might not show a reservation in time."""


def settle_shared_claim(draft: Draft) -> None:
    """Let a claimed run wait until its slot is taken, or end it if it no longer can be."""
    known, cron_job = draft.status.following, draft.snapshot.cron_job.source
    if not known:
        return
    for run in draft.started_runs:
        attempt, slot = run.open_attempt, run.scheduled_time
        if not attempt or run.origin != RunOrigin.SCHEDULE or attempt.job_uid or run.reason:
            continue
        if attempt.job != slot_job_name(known.name, slot) or draft.last_known_job(attempt):
            continue
        if not draft.snapshot.cron_job.visible:
            draft.unconfirmed_run = run
            return
        same = cron_job if cron_job and cron_job.uid == known.uid else None
        mark = (
            same.mark if same and same.mark and same.mark.task_uid == draft.metadata.uid else None
        )
        if mark and mark.taken_until >= slot:
            return
        if same and mark and same.reservation and slot <= mark.slot and _may_take(draft, same):
            draft.unconfirmed_run = run
            return
        require_live_cron_job(draft)
        draft.require_live_read(attempt)
        hand_back(draft, run, known.slot_before_claim)


def may_have_come_and_gone(draft: Draft, run: Run, attempt: Attempt) -> bool:
    """Whether an earlier leader or an unanswered request may have made a Job that is missing.

    With a history limit of 0 the CronJob deletes a Job as it ends. To make the Job again could
    double the work silently, so the attempt fails and says why.
    """
    known, spec = draft.status.following, draft.cron_job_spec
    if not (known and spec and attempt.start_time) or run is draft.unconfirmed_run:
        return False
    refusal = draft.snapshot.memory.refusals.get(attempt.job)
    in_doubt = refusal.code is None if refusal else attempt.start_time < draft.snapshot.leader.since
    return (
        attempt.job == slot_job_name(known.name, run.scheduled_time)
        and in_doubt
        and 0 in (spec.successful_jobs_history_limit, spec.failed_jobs_history_limit)
    )


def _may_take(draft: Draft, cron_job: CronJob) -> bool:
    older = draft.snapshot.cron_job.older_follower
    return draft.spec.shares_slots and not (cron_job.suspended or older)


def shared_mark(draft: Draft, cron_job: CronJob) -> Mark | None:
    """The mark that the CronJob should have, if that is not the one that it has."""
    mark = _own_mark(draft, cron_job)
    if not mark and (cron_job.reservation or not draft.spec.shares_slots):
        return None
    reserved = mark.slot if mark else cron_job.left_off
    taken = _taken_until(draft, mark) if mark else reserved
    if not _wants_slots(draft, cron_job) or (taken < reserved and _is_void(draft, reserved)):
        reserved = taken
    elif slot := _next_slot(draft, max(reserved, draft.now + _TOO_LATE)):
        if slot - _AHEAD <= draft.now and not _may_be_starting_a_slot(draft, cron_job):
            reserved, slot = slot, _next_slot(draft, slot)
        if slot:
            draft.wake_to_launch_at(slot - _AHEAD)
    if taken < reserved:
        draft.wake_at(reserved)
        wanted = Mark(reserved, draft.metadata.uid, taken, draft.metadata.name)
    else:
        wanted = Mark(taken, draft.metadata.uid)
    return wanted if wanted != cron_job.current_mark and (mark or taken < reserved) else None


def _own_mark(draft: Draft, cron_job: CronJob) -> Mark | None:
    if mark := cron_job.current_mark:
        return mark if mark.task_uid == draft.metadata.uid else None
    slot = cron_job.last_schedule_time
    # `kubectl replace` removes the mark. No controller sets a time that is still to come.
    if slot and draft.spec.shares_slots and draft.now + _TOO_LATE < slot <= draft.now + _AHEAD:
        return Mark(
            slot, draft.metadata.uid, min(draft.cursor, slot - SECOND).replace(microsecond=0)
        )
    return None


def _taken_until(draft: Draft, mark: Mark) -> datetime:
    """The newest reserved slot that the task has started, skipped or left out."""
    schedule, dealt_with = draft.whole_schedule, draft.status.last_schedule_time
    times = [mark.taken_until, min(dealt_with or mark.taken_until, mark.slot)]
    if schedule and draft.spec.shares_slots and not (draft.standing_back or _gives_up(draft)):
        until, waiting = min(draft.now, mark.slot), draft.open_slot
        if waiting and not _holds_back(draft):
            until = min(until, waiting - SECOND)
        passed = schedule.of_cron_job().span(mark.taken_until, until)
        times += [passed.last] if passed else []
    return max(times)


def _holds_back(draft: Draft) -> bool:
    """Whether a rule of the task says that no slot may run now."""
    return bool(draft.paused or draft.freeze or (draft.stall and not _gives_up(draft)))


def _gives_up(draft: Draft) -> bool:
    """A task that cannot work must not keep the CronJob from working."""
    return draft.stall is not None and draft.stall.reason != StallReason.NOT_ALLOWED


def _wants_slots(draft: Draft, cron_job: CronJob) -> bool:
    known, spec = draft.status.following, draft.cron_job_spec
    if not (draft.spec.shares_slots and known and spec) or _gives_up(draft):
        return False
    if draft.standing_back or draft.takeover_wait or known.zone == ZoneCheck.UNKNOWN:
        return False
    return not cron_job.suspended or bool(draft.paused or draft.freeze)


def _may_be_starting_a_slot(draft: Draft, cron_job: CronJob) -> bool:
    """As just after a resume. A reservation would take that slot over, and race for it."""
    known = draft.status.following
    if cron_job.suspended or not (known and draft.slot_left_to_cron_job):
        return False
    return not draft.reached_or_wake_at(known.changed_at + CONTROLLER_DELAY)


def _is_void(draft: Draft, slot: datetime) -> bool:
    """After an edit of the schedule or the zone."""
    return _next_slot(draft, slot - SECOND) != slot


def _next_slot(draft: Draft, after: datetime) -> datetime | None:
    """The task leaves out some of the CronJob's slots, and at a clock change has one more."""
    schedule = draft.whole_schedule
    both = (schedule, schedule.of_cron_job()) if schedule else ()
    return min(filter(None, (each.next_after(after) for each in both)), default=None)
