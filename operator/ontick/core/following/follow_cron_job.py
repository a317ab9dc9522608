"""Notice each change of the followed CronJob, and of the mode in which it is followed.

A change is read live before it is recorded, so a stale cache does no harm.
"""

from datetime import datetime

from ontick.api.handover import Following, ZoneCheck
from ontick.api.reasons import ConditionType, SkipReason, StallReason
from ontick.api.scalars import format_instant
from ontick.api.spec import FollowMode, Trigger
from ontick.core.cronjob.facts import CronJob
from ontick.core.cronjob.following import why_not_shareable
from ontick.core.cronjob.handover import owed_after
from ontick.core.cronjob.trigger import named_zone
from ontick.core.cursor import leave_out_slots_until
from ontick.core.draft import SECOND, Draft
from ontick.core.following.handover import require_live_cron_job
from ontick.core.following.reservations import settle_shared_claim
from ontick.core.schedule.trigger import saved_trigger
from ontick.core.slots.skipped_slots import count_skipped_slots, skip_slots_until
from ontick.core.task_state import Stall
from ontick.core.text import head

_FORBIDDEN = Stall(
    StallReason.CRON_JOB_FORBIDDEN,
    "spec.cronJobRef: the operator needs the rights to list and watch cronjobs, and to patch "
    "cronjobs/status; upgrade the chart, or add them to the operator's role",
)


def follow_cron_job(draft: Draft) -> None:
    facts, ref, mode = draft.snapshot.cron_job, draft.spec.cron_job_ref, draft.spec.follow_mode
    if ref:
        draft.stall = _fault(draft, ref.name) if facts.visible else _FORBIDDEN
    settle_shared_claim(draft)
    if not (ref and mode) or facts.older_follower:
        _stop_following(draft)
    elif facts.visible and (cron_job := facts.source):
        known = draft.status.following = _follow_change(draft, cron_job, mode)
        _check_zone(draft, known, cron_job)
        draft.standing_back = _why_stand_back(draft, known, cron_job)


def _stop_following(draft: Draft) -> None:
    known, ref = draft.status.following, draft.spec.cron_job_ref
    if known and known.mode != FollowMode.EXCLUSIVE:  # Its open slots stay the CronJob's.
        leave_out_slots_until(draft, draft.now)
    draft.status.following = None
    if ref and (older := draft.snapshot.cron_job.older_follower):
        draft.standing_back = Stall(
            StallReason.CRON_JOB_CLAIMED,
            f"spec.cronJobRef: the older task {older} already follows CronJob {ref.name}; "
            "delete one of the two tasks",
        )


def _fault(draft: Draft, name: str) -> Stall | None:
    cron_job = draft.snapshot.cron_job.source
    stalled = draft.status.condition(ConditionType.STALLED)
    was_missing = stalled is not None and stalled.reason == StallReason.CRON_JOB_MISSING
    if was_missing != (cron_job is None) or (cron_job and cron_job.spec is None):
        require_live_cron_job(draft)
    if cron_job is None or cron_job.spec is None:
        return Stall(
            StallReason.CRON_JOB_MISSING,
            f"spec.cronJobRef: there is no CronJob {name} in this namespace; "
            "create it, correct the name, or delete the task",
        )
    if error := draft.cron_job_error:
        return Stall(
            StallReason.INVALID_TRIGGER,
            f"CronJob {name}: {head(str(error), 800)}; "
            "correct the CronJob, or give the task a trigger of its own",
        )
    return None


def _follow_change(draft: Draft, cron_job: CronJob, mode: FollowMode) -> Following:
    status, known = draft.status, draft.status.following
    seen = known and (known.uid, known.generation, known.mode)
    if known and seen == (cron_job.uid, cron_job.generation, mode):
        return known
    handover = None if known else status.cron_job  # All that a status from version 0.2 has.
    if not handover or (handover.uid, handover.generation) != (cron_job.uid, cron_job.generation):
        require_live_cron_job(draft)
        status.checked_generation = status.staged_for = None  # As for an edit of the task.
    if known is None or known.uid != cron_job.uid:
        known = _begin(draft, cron_job, mode)
    elif _schedule_in(saved_trigger(status.observed_trigger)) != _schedule_in(draft.spec.trigger):
        _note_new_schedule(draft, known, cron_job)
    if known.mode == FollowMode.SHARE != mode:
        _count_taken_slots(draft, cron_job)
    known.generation, known.mode, known.changed_at = cron_job.generation, mode, draft.now
    if mode == FollowMode.EXCLUSIVE:
        known.suspended = known.left_exclusive = known.overdue_slot = None
    elif cron_job.suspended:
        known.suspended = True  # A later step notices the resume, and counts the slots.
        known.left_exclusive = known.left_exclusive or status.cron_job is not None or None
    else:
        known.left_exclusive = None
    return known


def _begin(draft: Draft, cron_job: CronJob, mode: FollowMode) -> Following:
    _count_gap(draft, cron_job)
    came = max(draft.metadata.creation_timestamp, cron_job.created)
    before = draft.status.following
    since = min(came, draft.now) if draft.first_sight or before else draft.now
    # The task was there when this one replaced the last, so it answers for all its slots.
    answers = before and before.name == cron_job.name
    left_off = min(cron_job.left_off, since) if answers else cron_job.left_off
    known = draft.status.following = Following(
        name=cron_job.name,
        uid=cron_job.uid,
        generation=cron_job.generation,
        changed_at=draft.now,
        mode=mode,
        since=draft.now,
        counts_from=left_off,
    )
    if draft.spec.cron_job_stays_active or not cron_job.suspended:
        _leave_out_old_slots(draft, since, left_off)
    return known


def _note_new_schedule(draft: Draft, known: Following, cron_job: CronJob) -> None:
    known.since = draft.now
    if known.zone == ZoneCheck.FITS:  # "0 * * * *" fits in most zones, and "0 2 * * *" in few.
        known.zone = ZoneCheck.UNKNOWN
    handover = draft.status.cron_job
    settled = handover.taken_over_after if handover else draft.spec.cron_job_stays_active
    if settled:
        return  # A later step follows the edit, as for any task. During a hand-over none does.
    after = max(draft.cursor, cron_job.left_off)
    _leave_out_old_slots(draft, draft.now, cron_job.left_off)
    old = draft.saved_schedule(draft.status.observed_trigger)
    if cron_job.suspended and old and (owed := old.span(after, draft.now)):
        kept = draft.open_slot
        if dropped := owed.size - bool(kept and old.has(kept) and after < kept <= draft.now):
            reason = draft.pause_reason or SkipReason.SCHEDULE_CHANGED
            lost = (kept == owed.last and old.span(after, owed.last - SECOND)) or owed
            count_skipped_slots(draft, lost._replace(size=dropped), reason)


def _count_taken_slots(draft: Draft, cron_job: CronJob) -> None:
    """A paused task has taken them from the CronJob, and would count them only afterwards."""
    mark, schedule = cron_job.current_mark, draft.schedule
    if schedule and mark and mark.task_uid == draft.metadata.uid:
        reason = draft.pause_reason or SkipReason.SUPERSEDED
        skip_slots_until(draft, schedule, mark.taken_until, reason)


def _schedule_in(trigger: Trigger | None) -> object:
    return trigger and (trigger.cron, trigger.every, trigger.time_zone)


def _count_gap(draft: Draft, cron_job: CronJob) -> None:
    """The slots between a CronJob that was deleted and its successor are run by neither."""
    status, old = draft.status, draft.saved_schedule(draft.status.observed_trigger)
    before = status.following or status.cron_job
    if old and before and before.uid != cron_job.uid and draft.follows_schedule:
        paused = draft.paused or draft.cron_job_suspended
        reason = SkipReason.SUSPENDED if paused else SkipReason.CRON_JOB_MISSING
        skip_slots_until(draft, old, min(cron_job.created, draft.now), reason)


def _leave_out_old_slots(draft: Draft, at: datetime, left_off: datetime) -> None:
    """Of the slots that were overdue at that time, the CronJob runs only the newest."""
    schedule, spec, cron_job = draft.schedule, draft.cron_job_spec, draft.snapshot.cron_job.source
    if not (schedule and spec and cron_job and draft.follows_schedule):
        return
    deadline = spec.starting_deadline
    first = owed_after(schedule, last=left_off, suspended_at=at, deadline=deadline)
    zone_unknown = schedule.crons and not (named_zone(spec) or cron_job.last_schedule_time)
    leave_out_slots_until(draft, at if zone_unknown and draft.spec.cron_job_stays_active else first)


def _check_zone(draft: Draft, known: Following, cron_job: CronJob) -> None:
    """A CronJob with no zone runs in its controller's. Only its own slots show which that is."""
    spec, schedule, own = draft.cron_job_spec, draft.whole_schedule, draft.snapshot.task.spec
    if not (spec and schedule):
        return
    # An Exclusive CronJob runs no further slot that could correct a false alarm.
    trusted = not own.cron_job_stays_active and (
        own.trigger is not None or not (own.cron_job_ref and own.cron_job_ref.mode)
    )
    before = known.zone
    if named_zone(spec) or trusted or not schedule.crons:
        known.zone = None
    elif (
        (slot := cron_job.own_last_slot)
        and slot <= draft.now
        and (before != ZoneCheck.UNKNOWN or slot > known.since)
    ):
        known.zone = ZoneCheck.FITS if schedule.of_cron_job().has(slot) else ZoneCheck.MISMATCH
    else:
        known.zone = before or ZoneCheck.UNKNOWN
    if before == ZoneCheck.MISMATCH != known.zone:  # The slots until now were in the wrong zone.
        leave_out_slots_until(draft, draft.now)


def _why_stand_back(draft: Draft, known: Following, cron_job: CronJob) -> Stall | None:
    name, spec = cron_job.name, draft.cron_job_spec
    if known.zone == ZoneCheck.MISMATCH and draft.whole_schedule:
        return Stall(
            StallReason.ZONE_MISMATCH,
            f"CronJob {name} has no timeZone, and its slot of {format_instant(cron_job.left_off)} "
            f"does not fit its schedule in {draft.whole_schedule.zone}; set the controller "
            "manager's zone in the CronJob's timeZone, or in the task's trigger.timeZone",
        )
    if known.left_exclusive:
        return Stall(
            StallReason.CRON_JOB_SUSPENDED,
            f"CronJob {name} is still suspended from mode Exclusive, so nothing runs; "
            "set suspend: false in the CronJob",
        )
    if spec and draft.spec.shares_slots and (cause := why_not_shareable(spec)):
        return Stall(
            StallReason.CANNOT_SHARE, f"CronJob {name}: {cause}; use mode Watch or Exclusive"
        )
    return None
