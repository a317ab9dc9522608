"""What an edit of the trigger does to the slots that are due and have not started.

A slot that both the old and the new trigger name still runs. One that only the old trigger names
is counted as missed. One that only the new trigger names is in the past, and is left out.
"""

from datetime import UTC, datetime

from ontick.api import limits
from ontick.api.reasons import SkipReason
from ontick.api.status import TimeRange
from ontick.core.draft import SECOND, Draft
from ontick.core.schedule import Schedule, Span
from ontick.core.schedule.overlap import unshared_gaps
from ontick.core.schedule.sources import SlotSource
from ontick.core.slots.skipped_slots import count_skipped_slots, record_skipped_slots


def carry_over_owed_slots(draft: Draft, source: SlotSource, old: Schedule) -> bool:
    """Returns whether any slot of the `old` schedule, which `source` gave, is still to run."""
    after = draft.cursor_under(source)
    if draft.counts_from_active_run(source) or not (owed := old.span(after, draft.now)):
        return False
    reason = draft.pause_reason or SkipReason.SCHEDULE_CHANGED
    if not (kept := _keep_shared(draft, source, old, after)):
        record_skipped_slots(draft, owed, reason)
        return False
    if dropped := owed.size - kept.size:
        count_skipped_slots(
            draft, Span(dropped, owed.first, _last_dropped(draft, old, owed)), reason
        )
    return True


def _keep_shared(draft: Draft, source: SlotSource, old: Schedule, after: datetime) -> Span | None:
    """Leave only the shared slots in the draft's schedule up to now, and return them."""
    new = draft.whole_schedule
    if not new or draft.source.follows_own_runs != source.follows_own_runs:
        return None
    after = min(after, draft.cursor)
    gaps = unshared_gaps(old, new, after, draft.now, limit=limits.MAX_UNOWED_RANGES)
    ranges = [TimeRange(start=_instant(gap.start), end=_instant(gap.end)) for gap in gaps]
    draft.status.not_owed = ranges or None
    return draft.schedule.span(draft.cursor, draft.now) if draft.schedule else None


def _last_dropped(draft: Draft, old: Schedule, owed: Span) -> datetime:
    """The newest slot of `old` that the draft's schedule lacks."""
    new, after = draft.schedule, owed.first - SECOND
    gaps = unshared_gaps(new, old, after, draft.now, limit=2) if new else []
    dropped = old.span(after, _instant(gaps[-1].end) - SECOND) if gaps else None
    return (dropped or owed).last


def _instant(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
