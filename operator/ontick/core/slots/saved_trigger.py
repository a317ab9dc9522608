"""A trigger as the status saves it, and the schedule that it had."""

from ontick.api.spec import Trigger
from ontick.core.draft import Draft
from ontick.core.schedule import Schedule, TriggerError, schedule_of


def save_trigger(trigger: Trigger | None) -> str | None:
    return trigger.model_dump_json(exclude={"jitter"}, exclude_defaults=True) if trigger else None


def saved_trigger(saved: str | None) -> Trigger | None:
    try:
        return Trigger.model_validate_json(saved) if saved else None
    except ValueError:  # Somebody has edited the status.
        return None


def saved_schedule(draft: Draft, saved: str | None) -> Schedule | None:
    trigger = saved_trigger(saved)
    if trigger is None:
        return None
    try:
        return schedule_of(
            trigger,
            created=draft.counts_from,
            last_run_end=draft.status.last_scheduled_run_end_time,
        )
    except TriggerError:
        return None
