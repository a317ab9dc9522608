"""The one slot of a task that runs once."""

from datetime import UTC, datetime

from ontick.core.draft import Draft


def only_slot(draft: Draft) -> datetime | None:
    """The slot of a task that runs once."""
    trigger = draft.spec.trigger
    if draft.schedule and trigger and (trigger.at or trigger.once_after is not None):
        return draft.schedule.next_after(datetime.fromtimestamp(0, UTC))
    return None
