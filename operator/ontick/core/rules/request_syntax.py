"""What the value of a request annotation may say."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from ontick.api.reasons import RefusalReason
from ontick.api.scalars import format_instant
from ontick.api.spec import Trigger
from ontick.core.schedule import Schedule, Span
from ontick.core.schedule.zones import parse_time

_LONGEST_BACKFILL = timedelta(days=3660)
_FORMS = (
    "run, cancel <run id>, replay <run id>, dismiss <run id>, backfill <from> <to> "
    "or cancel backfill"
)


class RefusedError(ValueError):
    """A request that cannot be carried out. Its text is the answer."""

    def __init__(self, reason: RefusalReason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class RunNow:
    pass


@dataclass(frozen=True)
class Cancel:
    run: int


@dataclass(frozen=True)
class Replay:
    run: int


@dataclass(frozen=True)
class Dismiss:
    run: int


@dataclass(frozen=True)
class StartBackfill:
    start: str
    end: str


@dataclass(frozen=True)
class CancelBackfill:
    pass


Request = RunNow | Cancel | Replay | Dismiss | StartBackfill | CancelBackfill


def parse_request(value: str) -> Request:
    match value.split():
        case ["run"]:
            return RunNow()
        case ["cancel", "backfill"]:
            return CancelBackfill()
        case ["cancel", run]:
            return Cancel(_run_id(run))
        case ["replay", run]:
            return Replay(_run_id(run))
        case ["dismiss", run]:
            return Dismiss(_run_id(run))
        case ["backfill", start, end]:
            return StartBackfill(start, end)
    raise RefusedError(RefusalReason.INVALID_REQUEST, f"not a request; write {_FORMS}")


def _run_id(text: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise RefusedError(
            RefusalReason.INVALID_REQUEST, "a run id is a number, as the status lists it"
        )
    return int(text)


def backfill_slots(
    request: StartBackfill, trigger: Trigger | None, schedule: Schedule | None, now: datetime
) -> Span:
    """The slots that a backfill would run: both ends count, and none that is still to come."""
    if trigger is None or trigger.after_each_run:
        raise RefusedError(
            RefusalReason.NO_SLOTS, "this task's trigger names no past slots; request a run instead"
        )
    if schedule is None:
        raise RefusedError(RefusalReason.INVALID_TRIGGER, "the trigger is invalid; fix it first")
    try:
        start = parse_time(request.start, schedule.zone)
        end = parse_time(request.end, schedule.zone, end_of_day=True)
    except ValueError as error:
        raise RefusedError(RefusalReason.INVALID_RANGE, str(error)) from None
    if end < start:
        raise RefusedError(
            RefusalReason.INVALID_RANGE,
            "the range ends before it begins; put the earlier time first",
        )
    if start > now:
        raise RefusedError(
            RefusalReason.INVALID_RANGE,
            "the range is in the future; the schedule will run those slots",
        )
    end = min(end, now)
    if end - start > _LONGEST_BACKFILL:
        raise RefusedError(
            RefusalReason.INVALID_RANGE, "the range is longer than ten years; split it"
        )
    slots = schedule.span(start - timedelta(seconds=1), end)
    if slots is None:
        raise RefusedError(
            RefusalReason.NO_SLOTS,
            f"there is no slot from {format_instant(start)} to {format_instant(end)}",
        )
    return slots
