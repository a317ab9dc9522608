"""`trigger.afterTask`: each advance of one task's `lastSuccessfulSlot` is a slot of its followers.

A task counts its advances whether or not it is followed. A follower remembers the count that it has
seen, and copies newer advances into its own status. There they wait like any other due slot.
"""

from datetime import timedelta

from ontick.api import limits
from ontick.api.advances import Advance, UpstreamStatus
from ontick.api.reasons import SkipReason, StallReason
from ontick.api.spec import CatchUp
from ontick.core.draft import SECOND, Draft
from ontick.core.schedule import Schedule, Span
from ontick.core.slots.skipped_slots import count_skipped_slots, record_skipped_slots
from ontick.core.snapshot import Upstream
from ontick.core.task_state import Stall

# Tasks that are applied together arrive in any order, and a stall would fail their deployment.
_ARRIVAL = timedelta(seconds=5)


def take_in_advances(draft: Draft) -> None:
    """Turn the other task's new advances into slots. The trigger must be valid."""
    status, upstream, name = draft.status, draft.snapshot.upstream, draft.source.upstream
    if status.upstream and status.upstream.name != name:
        _give_up(draft, status.upstream.waiting, draft.pause_reason or SkipReason.SCHEDULE_CHANGED)
        status.upstream = None
    if name and upstream:
        _take_in(draft, name, upstream)
    elif name and draft.reached_or_wake_at(draft.metadata.creation_timestamp + _ARRIVAL):
        draft.stall = Stall(
            StallReason.UNKNOWN_TASK,
            f'spec.trigger.afterTask: there is no task "{name}" in this namespace, or another '
            "shard serves it; create it, correct the name, or label both tasks for one shard",
        )
    if status.upstream and (schedule := draft.schedule):
        _give_up_excluded(draft, status.upstream, schedule)


def _take_in(draft: Draft, name: str, upstream: Upstream) -> None:
    seen, advances = draft.status.upstream, upstream.advances
    last_slot = seen.last_slot if seen and seen.uid == upstream.uid else None
    later = [each for each in advances.recent if last_slot is None or each.slot > last_slot]
    if seen and last_slot:
        if not later:  # A new leader's cache may even be behind what the follower has seen.
            return
        # The count starts again if that task loses its status, so it only adds what is unlisted.
        all_new = len(later) == len(advances.recent)
        new = max(len(later), advances.count - seen.count if all_new else 0)
    elif seen and seen.uid == upstream.uid and seen.count <= advances.count:
        new = advances.count - seen.count
    else:
        new = _new_at_first_sight(draft, upstream)
    waiting = seen.waiting if seen else []
    draft.status.upstream = UpstreamStatus(
        name=name, uid=upstream.uid, count=advances.count, waiting=waiting
    )
    draft.status.upstream.last_slot = later[-1].slot if later else last_slot
    waiting = draft.status.upstream.waiting
    listed = advances.recent[-new:] if new else []
    if listed and new > len(listed):
        # The slots of the others are unknown, so they are counted with the oldest that is known.
        _give_up(draft, [*waiting, listed[0]], _reason_on_overflow(draft), new - len(listed))
        del waiting[:], listed[0]
    for advance in listed:
        # Only a task that was created again, or one that is newly followed, can go back in time.
        if advance.slot <= max([draft.cursor, *(each.slot for each in waiting[-1:])]):
            _count_aside(draft, advance, SkipReason.OUT_OF_ORDER)
        else:
            waiting.append(advance)
    _give_up(draft, waiting[: -limits.MAX_WAITING_ADVANCES], _reason_on_overflow(draft))
    del waiting[: -limits.MAX_WAITING_ADVANCES]


def _new_at_first_sight(draft: Draft, upstream: Upstream) -> int:
    """Without a count to go on from, the advances since both tasks and this trigger exist."""
    status, advances = draft.status, upstream.advances
    created = draft.metadata.creation_timestamp
    younger = upstream.created >= (status.scheduled_since or created)
    # A creation time is rounded down. An earlier task of this name may have run in that second.
    since = upstream.created if younger else status.scheduled_since or created + SECOND
    new = [each for each in advances.recent if each.time > since]
    if not status.upstream or status.upstream.uid == upstream.uid:  # A status may have been lost.
        new = [each for each in new if each.slot > draft.cursor]
    return advances.count if younger and len(new) == len(advances.recent) else len(new)


def _give_up_excluded(draft: Draft, seen: UpstreamStatus, schedule: Schedule) -> None:
    if not seen.waiting:
        return
    first, last = (int(seen.waiting[index].slot.timestamp()) for index in (0, -1))
    named = {slot for slots in schedule.ranges(first, last) for slot in slots}
    for advance in [each for each in seen.waiting if each.slot.timestamp() not in named]:
        if advance is seen.waiting[0]:
            _give_up(draft, [advance], SkipReason.EXCLUDED)
        else:
            _count_aside(draft, advance, SkipReason.EXCLUDED)
        seen.waiting.remove(advance)


def _give_up(draft: Draft, advances: list[Advance], reason: SkipReason, unlisted: int = 0) -> None:
    if advances:
        slots = Span(len(advances) + unlisted, advances[0].slot, advances[-1].slot)
        record_skipped_slots(draft, slots, reason)


def _count_aside(draft: Draft, advance: Advance, reason: SkipReason) -> None:
    """Give up one slot, and leave the older ones open."""
    count_skipped_slots(draft, Span(1, advance.slot, advance.slot), reason)


def _reason_on_overflow(draft: Draft) -> SkipReason:
    """Unless all slots are to run, the oldest ones would have been given up anyway."""
    if draft.spec.catch_up == CatchUp.ALL:
        return SkipReason.BACKLOG_FULL
    return draft.pause_reason or SkipReason.SUPERSEDED
