"""The coming starts of many tasks, by the minute."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache

from ontick.api.reasons import Phase
from ontick.api.spec import CatchUp, TaskSpec
from ontick.api.status import Freeze
from ontick.api.task import ScheduledTask
from ontick.core.policy.applying import freeze_drops_slots
from ontick.core.schedule import Schedule, TriggerError, jitter_offset, schedule_of, source_of
from ontick.core.schedule.cron import Cron
from ontick.core.schedule.exclusions import Gap, join_exclusions
from ontick.core.schedule.slots import EPOCH
from ontick.views.following import counts_from, suspended_by_cron_job, trigger_in_force

_MINUTE = timedelta(minutes=1)
MOST_STARTS = 5_000_000
"""A task starts once in a minute at most, and tasks with the same timing count as one."""


class TooManyStartsError(Exception):
    pass


class Crowd:
    """The tasks that start in one minute. Minutes with the same tasks share one."""

    def __init__(self, groups: list[list[str]]) -> None:
        self._groups = groups
        self.size = sum(map(len, groups))

    def names(self) -> list[str]:
        return sorted(name for group in self._groups for name in group)


Starts = dict[datetime, Crowd]
"""For each minute in which any task starts, those that do."""

Timing = tuple[Schedule, timedelta]
"""A task's slots, and how long after each it starts. The console caches by it."""


@dataclass(frozen=True)
class Entry:
    namespace: str
    name: str
    spec: TaskSpec
    created: datetime
    last_run_end: datetime | None = None
    stopped: bool = False
    suspended_until: datetime | None = None
    skips_after: datetime | None = None
    """The first start after this time is skipped."""
    freezes: Sequence[Freeze] = ()
    """In order."""

    @classmethod
    def of(cls, task: ScheduledTask) -> "Entry":
        return cls(
            task.metadata.namespace,
            task.metadata.name,
            task.spec.model_copy(update={"trigger": trigger_in_force(task)}),
            counts_from(task),
            task.status.last_scheduled_run_end_time,
            stopped=task.status.phase in (Phase.HELD, Phase.STALLED)
            or bool(suspended_by_cron_job(task)),
            suspended_until=task.status.suspended_until,
            skips_after=task.status.skip.since if task.status.skip else None,
            freezes=task.status.freezes or (),
        )


def coming_starts(entries: list[Entry], after: datetime, until: datetime) -> Starts:
    """Raises TooManyStartsError, before the work that would take too long."""
    qualified = len({entry.namespace for entry in entries}) > 1
    alike = defaultdict(list)  # A fleet has few distinct schedules, so each is walked once.
    for entry in entries:
        if timing := timing_of(entry):
            alike[timing].append(f"{entry.namespace}/{entry.name}" if qualified else entry.name)
    _check_size(alike, after, until)
    by_minute = defaultdict(list)
    for index, timing in enumerate(alike):
        for minute in _minutes(timing, after, until):
            by_minute[minute].append(index)
    groups = list(alike.values())
    crowd_of = cache(lambda indexes: Crowd([groups[index] for index in indexes]))
    return {_time(minute): crowd_of(tuple(by_minute[minute])) for minute in sorted(by_minute)}


def _check_size(timings: Iterable[Timing], after: datetime, until: datetime) -> None:
    minutes, total = (until - after) // _MINUTE + 1, 0
    for schedule, offset in timings:
        slots = schedule.span(after - offset, until - offset)
        total += min(slots.size, minutes) if slots else 0
        if total > MOST_STARTS:
            raise TooManyStartsError


def timing_of(entry: Entry) -> Timing | None:
    trigger = entry.spec.trigger
    if trigger is None or entry.stopped or entry.spec.suspend or entry.spec.cancel:
        return None
    try:
        schedule = schedule_of(trigger, created=entry.created, last_run_end=entry.last_run_end)
    except TriggerError:
        return None
    if entry.spec.only_watches:
        schedule = schedule.of_cron_job()
    if source_of(trigger).follows_own_runs:  # Only its next slot is known.
        schedule = replace(schedule, end=min(schedule.start, schedule.end))
    offset = jitter_offset(trigger, entry.namespace, entry.name)
    if source_of(trigger).runs_once and (slot := schedule.next_after(EPOCH)):
        for freeze in entry.freezes:  # Each delays it.
            offset = freeze.until - slot if freeze.covers(slot + offset) else offset
    return _without_pauses(entry, schedule, offset), offset


def starts_after(task: ScheduledTask, time: datetime) -> Iterator[datetime]:
    """Without the slots that a pause, a freeze or a skip leaves out."""
    if timing := timing_of(Entry.of(task)):
        schedule, jitter = timing
        yield from (slot + jitter for slot in schedule.slots_after(time - jitter))


def next_start(task: ScheduledTask, now: datetime) -> datetime | None:
    """When the next slot that will run is due. In the past while that slot waits."""
    status, until = task.status, task.status.suspended_until
    if status.phase == Phase.HELD or suspended_by_cron_job(task):
        return None
    due, freezes = status.next_run_time, status.freezes or ()
    if not (status.skip or until or any(each.covers(due or now) for each in freezes)):
        return due
    if task.spec.catch_up != CatchUp.ALL and (until or freeze_drops_slots(task.spec)):
        return next(starts_after(task, now), None)
    # Its slots are only delayed.
    timing = timing_of(replace(Entry.of(task), suspended_until=None, freezes=()))
    slot = timing and timing[0].next_after(status.last_schedule_time or counts_from(task))
    if not (timing and slot):
        return None
    start = max(slot + timing[1], until or EPOCH)
    for freeze in freezes:
        start = freeze.until if freeze.covers(max(start, now)) else start
    return start


def _without_pauses(entry: Entry, schedule: Schedule, offset: timedelta) -> Schedule:
    gaps: list[Cron | Gap] = [
        Gap(*(int((time - offset).timestamp()) for time in (each.from_, each.until)))
        for each in entry.freezes
    ]
    if entry.suspended_until:
        gaps.append(Gap(0, int(entry.suspended_until.timestamp())))
    if entry.skips_after and (slot := schedule.next_after(entry.skips_after - offset)):
        gaps.append(Gap(int(slot.timestamp()), int(slot.timestamp()) + 1))
    return replace(schedule, cut_out=join_exclusions(gaps)) if gaps else schedule


def start_minutes(timing: Timing, after: datetime, until: datetime) -> Iterator[datetime]:
    return map(_time, _minutes(timing, after, until))


def _minutes(timing: Timing, after: datetime, until: datetime) -> Iterator[int]:
    """Each minute with a start, once, in minutes since 1970."""
    schedule, offset, last = timing[0], int(timing[1].total_seconds()), -1
    first_slot, last_slot = int(after.timestamp()) + 1 - offset, int(until.timestamp()) - offset
    for slots in schedule.ranges(first_slot, last_slot):
        first, final = ((slots[index] + offset) // 60 for index in (0, -1))
        if slots.step <= 60:
            yield from range(max(first, last + 1), final + 1)
        else:
            yield from ((slot + offset) // 60 for slot in slots)
        last = final


def _time(minute: int) -> datetime:
    return datetime.fromtimestamp(60 * minute, UTC)
