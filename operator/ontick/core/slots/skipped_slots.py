"""Accounting for slots that get no run."""

from datetime import datetime

from ontick.api.reasons import EventReason, SkipReason
from ontick.api.scalars import format_duration, format_instant
from ontick.api.status import Skipped
from ontick.core.cursor import pass_slot
from ontick.core.draft import Draft
from ontick.core.reports import Notice, SlotsSkipped
from ontick.core.runs.lost_runs import note_missed
from ontick.core.runs.requesters import who_and_why
from ontick.core.schedule import Schedule, Span
from ontick.core.text import sentence

_WHY = {
    SkipReason.RUN_ACTIVE: "a run was still active and concurrencyPolicy is Skip",
    SkipReason.SUSPENDED: "the task was suspended",
    SkipReason.FROZEN: "a freeze of a SchedulePolicy held",
    SkipReason.REQUESTED: "somebody asked to skip it",
    SkipReason.SUPERSEDED: "a newer slot came due first and catchUp is Latest",
    SkipReason.TOO_LATE: "maxLateness passed before it could start",
    SkipReason.SCHEDULE_CHANGED: "the schedule changed before it could start",
    SkipReason.CRON_JOB_MISSING: "the CronJob that the task follows did not exist",
    SkipReason.NOT_STARTED: "the CronJob did not start it",
    SkipReason.NOT_SEEN: "no operator saw a Job of the CronJob for it, so check whether it ran",
    SkipReason.STATUS_LOST: "the status was deleted, so check whether it and earlier slots ran",
    SkipReason.ALREADY_PAST: "it was already in the past when the task was created or edited",
    SkipReason.EXCLUDED: "except, weekInterval, notBefore or notAfter leaves it out",
    SkipReason.OUT_OF_ORDER: "this task has already run or skipped that slot or a later one",
    SkipReason.BACKLOG_FULL: "the other task succeeded too many times while this slot waited",
}
_MAY_HAVE_RUN = (SkipReason.STATUS_LOST, SkipReason.NOT_SEEN)
"""So no backfill of them is offered."""


def skip_slots_until(draft: Draft, schedule: Schedule, until: datetime, reason: SkipReason) -> None:
    """Give up every open slot up to `until`."""
    if slots := schedule.span(draft.cursor, until):
        record_skipped_slots(draft, slots, reason)


def record_skipped_slots(draft: Draft, slots: Span, reason: SkipReason) -> None:
    """Count the slots, and mark all up to the last of them as dealt with."""
    status = draft.status
    count_skipped_slots(draft, slots, reason)
    pass_slot(draft, slots.last)
    # A request to skip is about one slot, even if that slot gets no run for another reason.
    if status.skip and (
        reason == SkipReason.REQUESTED or draft.due_time(slots.last) > status.skip.since
    ):
        status.skip = None


def count_skipped_slots(draft: Draft, slots: Span, reason: SkipReason) -> None:
    status, lateness = draft.status, draft.now - draft.due_time(slots.last)
    if reason.deliberate:
        status.counts.skipped += slots.size
    else:
        status.counts.missed += slots.size
        if reason not in _MAY_HAVE_RUN:
            note_missed(draft, slots)

    last = format_instant(slots.last)
    which = f"the slot of {last}" if slots.size == 1 else f"{slots.size} slots up to {last}"
    message = (
        f"Skipped {which}: {_WHY[reason]}"
        if reason.deliberate
        else f"Missed {which} by {format_duration(lateness)}: {_WHY[reason]}"
    )
    asked = who_and_why(status.skip) if reason == SkipReason.REQUESTED else ""
    before = status.last_skipped
    count = slots.size
    if before and (before.reason, before.scheduled_time) == (reason, status.last_schedule_time):
        count += before.count
    status.last_skipped = Skipped(
        scheduled_time=slots.last,
        reason=reason,
        count=count,
        message=sentence(f"{message} ({asked})") if asked else message,
    )

    event = EventReason.SKIPPED if reason.deliberate else EventReason.MISSED
    draft.reports += [
        Notice(event, message, detail=asked or None),
        SlotsSkipped(reason, slots.size, lateness),
    ]
