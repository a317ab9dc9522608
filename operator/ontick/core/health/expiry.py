"""`ttlAfterFinished`: delete a task once it has nothing left to do, and nothing to tell."""

from datetime import datetime, timedelta

from ontick.core.actions import DeleteTask
from ontick.core.draft import SECOND, Draft
from ontick.core.jobs.drivers import driver_of
from ontick.core.runs.concurrency import occupants
from ontick.core.schedule.sources import JUST_PAST

_DECADE = timedelta(days=3653)


def expire(draft: Draft) -> None:
    status = draft.status
    finished = draft.spec.ttl_after_finished is not None and _is_finished(draft)
    status.finished_time = (status.finished_time or draft.now) if finished else None
    if not ((time := deletion_time(draft)) and draft.reached_or_wake_at(time)):
        return
    draft.wake_in(SECOND)  # In case the deletion does not happen.
    if draft.snapshot.task.status.finished_time:
        # The garbage collector would do this too, but it has a rate limit.
        for job in draft.snapshot.jobs.values():
            if job.owner_uid == draft.metadata.uid and not job.deleting:
                driver_of(draft, job).delete(draft)
        draft.actions.append(DeleteTask(draft.metadata))


def deletion_time(draft: Draft) -> datetime | None:
    status, ttl = draft.status, draft.spec.ttl_after_finished
    if status.finished_time is None or ttl is None:
        return None
    # If the task were created again any sooner, its `at` would run a second time.
    slot = max(filter(None, (draft.metadata.creation_timestamp, status.last_schedule_time)))
    return max(status.finished_time + ttl, slot + JUST_PAST + SECOND)


def _is_finished(draft: Draft) -> bool:
    status = draft.status
    unanswered = draft.metadata.requests.keys() - {answer.token for answer in status.requests}
    if status.active or status.backfills or status.dead_letters or status.problems or unanswered:
        return False
    followed = draft.snapshot.advances_seen is not None  # Deleting it would stall its followers.
    return not (followed or occupants(draft)) and _has_no_slot_left(draft)


def _has_no_slot_left(draft: Draft) -> bool:
    if draft.stall or draft.source.upstream or draft.spec.cron_job_ref:
        return False
    if draft.spec.cancel and draft.source.runs_once:
        return True
    if draft.hold or draft.next_slot:  # Whoever suspends a task means to come back to it.
        return False
    # A slot that is decades away is not known as the next slot.
    schedule = draft.whole_schedule
    return not schedule or schedule.end < (draft.now + _DECADE).timestamp()
