"""A source of slots for each kind of trigger. All that differs between the kinds is here."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from math import ceil
from typing import Any, NamedTuple, TypeVar, assert_never

from ontick.api.advances import Advance
from ontick.api.scalars import format_duration
from ontick.api.spec import Trigger, TriggerKind
from ontick.api.status import TaskStatus
from ontick.core.schedule.batches import Grid
from ontick.core.schedule.cron import parse_cron
from ontick.core.schedule.intervals import Intervals, intervals_of
from ontick.core.schedule.slots import EPOCH, Schedule, Successes
from ontick.core.schedule.zones import parse_time

T = TypeVar("T")

JUST_PAST = timedelta(seconds=10)
"""Somebody who asks for a time so shortly after it means "now"."""
MOST_EXPRESSIONS = 32
TOO_MANY = f"has more than {MOST_EXPRESSIONS} cron expressions; join some with lists and ranges"


class TriggerError(ValueError):
    """A trigger that the schema accepts but that cannot work."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"spec.trigger.{field}: {cause}")
        self.field = field
        self.cause = cause


def parse_field(field: str, parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise TriggerError(field, str(error)) from None


class Origin(NamedTuple):
    """The times that a schedule may count from."""

    created: datetime
    last_run_end: datetime | None

    def after_creation(self, delay: timedelta | None) -> int:
        return int((self.created + (delay or timedelta(0))).timestamp())


class SlotSource(ABC):
    """The defaults are for slots that follow from the clock alone."""

    can_backfill = True
    """Whether the trigger alone tells which slots there were in the past."""
    runs_once = False
    uses_zone = False
    """Whether its own field is read in the trigger's time zone."""
    follows_own_runs = False
    """Whether a slot counts from the end of the run before it. So one is known at a time."""

    def __init__(self, trigger: Trigger) -> None:
        self.trigger = trigger
        self.value: Any = kind.value_in(trigger) if (kind := trigger.kind) else None

    @abstractmethod
    def lay_out(self, allowed: Schedule, origin: Origin) -> Schedule:
        """Its slots. `allowed` has each second that the rest of the trigger allows."""

    @abstractmethod
    def in_words(self) -> str: ...

    @property
    def upstream(self) -> str | None:
        """The task whose successes are the slots."""
        return None

    @property
    def intervals(self) -> Intervals | None:
        """How far apart its slots are, before any is left out. None if that is not known."""
        return None

    @property
    def delay_from_creation(self) -> timedelta | None:
        """Set if the first slot counts from the task's creation."""
        return self.trigger.initial_delay

    def cursor(self, status: TaskStatus, begin: datetime, *marks: datetime | None) -> datetime:
        """Only later slots may still run. None up to any of the `marks` may."""
        if self.delay_from_creation == timedelta(0) or self.follows_own_runs:
            begin -= timedelta(seconds=1)  # The creation itself may be the first slot.
        return max([begin, *filter(None, (status.last_schedule_time, *marks))])

    def with_known_slots(self, schedule: Schedule, status: TaskStatus) -> Schedule:
        """`schedule`, with the slots that only the status lists."""
        return schedule

    def due_time(self, slot: datetime, status: TaskStatus) -> datetime:
        """When the run for `slot` may start, before jitter."""
        return slot

    def slots_due_by(self, time: datetime, status: TaskStatus) -> datetime:
        """The slots up to the time that this returns are due by `time`, before jitter."""
        return time


class _Cron(SlotSource):
    value: str
    uses_zone = True

    def lay_out(self, allowed: Schedule, origin: Origin) -> Schedule:
        if len(self._lines) > MOST_EXPRESSIONS:
            raise TriggerError("cron", TOO_MANY)
        crons = (parse_field("cron", parse_cron, line) for line in self._lines or [self.value])
        return replace(allowed, source=tuple(crons))

    def in_words(self) -> str:
        return "; ".join(" ".join(line.split()) for line in self._lines)

    @property
    def intervals(self) -> Intervals | None:
        try:
            return intervals_of(tuple(map(parse_cron, self._lines[:MOST_EXPRESSIONS])))
        except ValueError:
            return None

    @property
    def _lines(self) -> list[str]:
        return [line for line in self.value.splitlines() if line.strip()]


class _Every(SlotSource):
    value: timedelta

    def lay_out(self, allowed: Schedule, origin: Origin) -> Schedule:
        delay = self.trigger.initial_delay
        delayed = 0 if delay is None else origin.after_creation(delay)
        grid = Grid(allowed.start or delayed, int(self.value.total_seconds()))
        return replace(allowed, source=grid, start=max(allowed.start, delayed))

    def in_words(self) -> str:
        return f"every {format_duration(self.value)}"

    @property
    def intervals(self) -> Intervals:
        return Intervals(self.value, self.value)


class _AfterEachRun(SlotSource):
    value: timedelta
    can_backfill, follows_own_runs = False, True

    def lay_out(self, allowed: Schedule, origin: Origin) -> Schedule:
        """Only the first slot matters. If that gets no run, the next is one more wait later."""
        first = origin.after_creation(self.trigger.initial_delay)
        if origin.last_run_end:
            first = ceil((origin.last_run_end + self.value).timestamp())
        start = max(allowed.start, first)
        # A wait that ends in excluded time lasts until that is over.
        if slot := allowed.next_after(datetime.fromtimestamp(start - 1, UTC)):
            start = int(slot.timestamp())
        return replace(allowed, source=Grid(start, int(self.value.total_seconds())), start=start)

    def in_words(self) -> str:
        return f"{format_duration(self.value)} after each run"

    @property
    def intervals(self) -> Intervals:
        return Intervals(self.value, self.value)

    @property
    def delay_from_creation(self) -> timedelta:
        return self.trigger.initial_delay or timedelta(0)


class _At(SlotSource):
    value: str
    runs_once = uses_zone = True

    def lay_out(self, allowed: Schedule, origin: Origin) -> Schedule:
        time = parse_field("at", lambda text: parse_time(text, allowed.zone), self.value)
        return _only(int(time.timestamp()), allowed)

    def in_words(self) -> str:
        return f"at {self.value}"

    def cursor(self, status: TaskStatus, begin: datetime, *marks: datetime | None) -> datetime:
        return super().cursor(status, begin - JUST_PAST - timedelta(seconds=1), *marks)


class _OnceAfter(SlotSource):
    value: timedelta
    runs_once = True

    def lay_out(self, allowed: Schedule, origin: Origin) -> Schedule:
        return _only(origin.after_creation(self.value), allowed)

    def in_words(self) -> str:
        return f"once after {format_duration(self.value)}"

    @property
    def delay_from_creation(self) -> timedelta:
        return self.value


def _only(slot: int, allowed: Schedule) -> Schedule:
    start, end = max(allowed.start, slot), min(allowed.end, slot)
    return replace(allowed, source=Grid(slot, 1), start=start, end=end)


class _AfterTask(SlotSource):
    """A slot is the other task's, and comes due when that task's run for it has succeeded."""

    value: str
    can_backfill = False

    def lay_out(self, allowed: Schedule, origin: Origin) -> Schedule:
        return replace(allowed, source=Successes(self.value))

    def in_words(self) -> str:
        return f"after {self.value}"

    @property
    def upstream(self) -> str:
        return self.value

    def cursor(self, status: TaskStatus, begin: datetime, *marks: datetime | None) -> datetime:
        return status.last_schedule_time or EPOCH  # A slot may be older than the task or an edit.

    def with_known_slots(self, schedule: Schedule, status: TaskStatus) -> Schedule:
        return schedule.with_successes([each.slot for each in _waiting(status)])

    def due_time(self, slot: datetime, status: TaskStatus) -> datetime:
        return next((each.time for each in _waiting(status) if each.slot == slot), slot)

    def slots_due_by(self, time: datetime, status: TaskStatus) -> datetime:
        return max((each.slot for each in _waiting(status) if each.time <= time), default=EPOCH)


def _waiting(status: TaskStatus) -> list[Advance]:
    return status.upstream.waiting if status.upstream else []


class _FromCronJob(SlotSource):
    """A trigger with no kind, which only adds to the schedule of a CronJob."""

    def lay_out(self, allowed: Schedule, origin: Origin) -> Schedule:
        raise TriggerError("cron", "comes from the CronJob that the task follows, which is unknown")

    def in_words(self) -> str:
        return "as its CronJob"


class _OnRequest(SlotSource):
    """No trigger."""

    can_backfill = False

    def lay_out(self, allowed: Schedule, origin: Origin) -> Schedule:
        return replace(allowed, source=())

    def in_words(self) -> str:
        return "on request"


def source_of(trigger: Trigger | None) -> SlotSource:
    return _class_for(trigger.kind)(trigger) if trigger else _OnRequest(Trigger())


def _class_for(kind: TriggerKind | None) -> type[SlotSource]:
    match kind:
        case TriggerKind.CRON:
            return _Cron
        case TriggerKind.EVERY:
            return _Every
        case TriggerKind.AFTER_EACH_RUN:
            return _AfterEachRun
        case TriggerKind.AT:
            return _At
        case TriggerKind.ONCE_AFTER:
            return _OnceAfter
        case TriggerKind.AFTER_TASK:
            return _AfterTask
        case None:
            return _FromCronJob
    assert_never(kind)
