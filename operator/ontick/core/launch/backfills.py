"""The slots that accepted backfills have left."""

from ontick.core.draft import SECOND, Draft


def advance_backfills(draft: Draft) -> None:
    """Move the first backfill's `next` to a slot. Remove each backfill that has none left."""
    backfills = draft.status.backfills
    while backfills:
        backfill = backfills[0]
        trigger = backfill.trigger or draft.status.observed_trigger
        # `to` is its last slot, so there is no need to search past that.
        schedule = draft.saved_schedule(trigger) if backfill.next <= backfill.to else None
        slot = schedule.next_after(backfill.next - SECOND) if schedule else None
        if slot and slot <= backfill.to:
            backfill.next = slot
            return
        del backfills[0]
