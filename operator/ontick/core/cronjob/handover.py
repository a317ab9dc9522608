"""Where a CronJob left off, so that its task runs each later slot and no earlier one."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from ontick.api.model import Json, Model
from ontick.api.names import CRONJOB_SLOT_ANNOTATION
from ontick.api.scalars import Instant
from ontick.core.schedule import Schedule
from ontick.core.workload.fields import time_of

MIGRATION_ANNOTATION = "ontick.dev/migration"


class Record(Model):
    """How far a migration has come. It is kept on the CronJob, so that it can be taken up again."""

    was_suspended: bool
    suspended_at: Instant
    owed_after: Instant | None = None
    """The task is to run every slot later than this."""
    done: bool = False


def record_of(cronjob: Json) -> Record | None:
    """None also if the CronJob has been resumed since. Raises ValidationError."""
    text = ((cronjob.get("metadata") or {}).get("annotations") or {}).get(MIGRATION_ANNOTATION)
    return Record.model_validate_json(text) if text and cronjob["spec"].get("suspend") else None


def last_slot(cronjob: Json, jobs: Iterable[Json] = ()) -> datetime:
    """The newest slot that the CronJob ran, or else its creation.

    Its status misses a Job that was created just as it was suspended, so its Jobs are asked too.
    """
    times = [time_of(cronjob.get("status", {}), "lastScheduleTime"), *map(slot_of, jobs)]
    created = datetime.fromisoformat(cronjob["metadata"]["creationTimestamp"])
    return max(filter(None, times), default=created)


def slot_of(job: Json) -> datetime | None:
    """The slot for which a CronJob created this Job."""
    return time_of(job["metadata"].get("annotations") or {}, CRONJOB_SLOT_ANNOTATION)


def owed_after(
    schedule: Schedule, *, last: datetime, suspended_at: datetime, deadline: timedelta | None
) -> datetime:
    """The time after which every slot is the task's to run.

    Of the slots that were overdue when it was suspended, the CronJob would have run only the
    newest, and that only within its starting deadline.
    """
    overdue = schedule.span(last, suspended_at)
    if overdue is None:
        return last
    if deadline is not None and suspended_at - overdue.last > deadline:
        return overdue.last
    return overdue.last - timedelta(seconds=1)
