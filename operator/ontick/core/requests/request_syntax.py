"""What the value of a request annotation may say."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from ontick.api.limits import MAX_REQUESTER
from ontick.api.reasons import RefusalReason
from ontick.api.scalars import IS_DURATION, IS_TIME, format_instant, parse_duration
from ontick.api.spec import TaskSpec, Trigger
from ontick.core.schedule import Schedule, Span, source_of
from ontick.core.schedule.sources import JUST_PAST
from ontick.core.schedule.zones import load_zone, parse_time
from ontick.core.text import fits, head
from ontick.core.workload.parameters import ParameterError, accept_values

_LONGEST_BACKFILL = timedelta(days=3660)
_LONGEST_REQUEST = 4096
_QUOTING = str.maketrans("", "", "'\"\\")
_FORMS = (
    "run, run-at <time>, cancel <run id>, replay <run id>, dismiss [run id], backfill <from> <to>, "
    "cancel backfill, suspend <duration or time> [name], resume [name], skip or cancel skip"
)


class RefusedError(ValueError):
    """A request that cannot be carried out. Its text is the answer."""

    def __init__(self, reason: RefusalReason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class RunNow:
    values: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class RunAt:
    time: str
    """A time, or a duration from the answer."""
    values: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Cancel:
    run: int


@dataclass(frozen=True)
class Replay:
    run: int


@dataclass(frozen=True)
class Dismiss:
    run: int | None = None
    """None for the problems that have no dead letter."""


@dataclass(frozen=True)
class StartBackfill:
    start: str
    end: str
    values: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class CancelBackfill:
    pass


@dataclass(frozen=True)
class Suspend:
    end: str | None
    """A duration or a time. Without one, the request only says who set spec.suspend."""
    name: str | None = None


@dataclass(frozen=True)
class Resume:
    name: str | None = None
    """Without a name, every pause ends."""


@dataclass(frozen=True)
class Skip:
    pass


@dataclass(frozen=True)
class CancelSkip:
    pass


Request = (
    RunNow
    | RunAt
    | Cancel
    | Replay
    | Dismiss
    | StartBackfill
    | CancelBackfill
    | Suspend
    | Resume
    | Skip
    | CancelSkip
)


def verb_of(value: str) -> str:
    """The first word of a valid request, found much faster than by parsing it."""
    return next(iter(value.translate(_QUOTING).split(maxsplit=1)), "")


def parse_request(value: str) -> Request:
    match _words(value):
        case ["run", *words]:
            return RunNow(parse_values(words))
        case ["run-at", time, *words]:
            return RunAt(time, parse_values(words))
        case ["suspend"]:
            return Suspend(None)
        case ["suspend", end]:
            return Suspend(end)
        case ["suspend", end, name]:
            return Suspend(end, _new_pause_name(name))
        case ["resume"]:
            return Resume()
        case ["resume", name]:
            return Resume(_pause_name(name))
        case ["skip"]:
            return Skip()
        case ["cancel", "skip"]:
            return CancelSkip()
        case ["cancel", "backfill"]:
            return CancelBackfill()
        case ["cancel", run]:
            return Cancel(_run_id(run))
        case ["replay", run]:
            return Replay(_run_id(run))
        case ["dismiss"]:
            return Dismiss()
        case ["dismiss", run]:
            return Dismiss(_run_id(run))
        case ["backfill", start, end, *words]:
            return StartBackfill(start, end, parse_values(words))
    raise RefusedError(RefusalReason.INVALID_REQUEST, f"not a request; write {_FORMS}")


def _words(value: str) -> list[str]:
    if len(value) > _LONGEST_REQUEST:
        raise RefusedError(
            RefusalReason.INVALID_REQUEST,
            f"not a request; one has at most {_LONGEST_REQUEST} characters",
        )
    try:
        return shlex.split(value)
    except ValueError:
        raise RefusedError(
            RefusalReason.INVALID_REQUEST,
            "a quote is not closed, or a backslash comes last; quote words as in a shell",
        ) from None


def parse_values(words: Sequence[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not (name and equals):
            cause = f'not a request: "{head(word, 70)}" is not NAME=value; quote any spaces'
            raise RefusedError(RefusalReason.INVALID_REQUEST, cause)
        if name in values:
            raise RefusedError(RefusalReason.INVALID_REQUEST, f"{head(name, 70)} is given twice")
        values[name] = value
    return values


def accepted_values(spec: TaskSpec, given: Mapping[str, str]) -> dict[str, str] | None:
    """The values for a run's `parameters`. None if all are the defaults."""
    try:
        return accept_values(spec, given) or None
    except ParameterError as error:
        raise RefusedError(RefusalReason.INVALID_PARAMETER, str(error)) from None


def suspension_end(text: str, zone: ZoneInfo | None, now: datetime) -> datetime:
    """When `suspend <text>` would end. `zone` is None while the task's trigger is invalid."""
    if (end := _time_named(text, zone, now)) <= now:
        raise RefusedError(
            RefusalReason.INVALID_TIME,
            f"it would end at {format_instant(end)}, which is in the past; give a later time",
        )
    return end


def delayed_start(text: str, zone: ZoneInfo | None, now: datetime) -> datetime:
    """When the run of `run-at <text>` would be due."""
    if (start := _time_named(text, zone, now)) < now.replace(microsecond=0) - JUST_PAST:
        raise RefusedError(
            RefusalReason.INVALID_TIME,
            f"{format_instant(start)} is in the past; give a later time, or ask for a run now",
        )
    return start


def _time_named(text: str, zone: ZoneInfo | None, now: datetime) -> datetime:
    if IS_DURATION.holds(text):
        return now.replace(microsecond=0) + parse_duration(text)
    if not IS_TIME.holds(text):
        raise RefusedError(
            RefusalReason.INVALID_TIME,
            "write a duration such as 2h, or a time such as 2027-03-01T09:00:00Z",
        )
    if zone is None and not re.search("([Zz]|[+-]..:..)$", text):
        raise RefusedError(
            RefusalReason.INVALID_TRIGGER,
            "the trigger is invalid, so its zone is unknown; write the time with an offset",
        )
    try:
        return parse_time(text, zone or load_zone("UTC"))
    except ValueError as error:
        raise RefusedError(RefusalReason.INVALID_TIME, str(error)) from None


def _pause_name(text: str) -> str:
    if not (text and fits(text, MAX_REQUESTER)):
        cause = f"the name of a pause has 1 to {MAX_REQUESTER} bytes"
        raise RefusedError(RefusalReason.INVALID_REQUEST, cause)
    return text


def _new_pause_name(text: str) -> str:
    """In `suspend 1h 30m` or `suspend 2027-03-01 09:00`, the last word is not meant as a name."""
    if IS_DURATION.holds(text) or re.match("[0-9]+:[0-9]", text):
        raise RefusedError(
            RefusalReason.INVALID_REQUEST,
            f'"{head(text, 70)}" looks like part of the time, and not like a name; write the time '
            "as one word, such as 1h30m or 2027-03-01T09:00",
        )
    return _pause_name(text)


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
    if not source_of(trigger).can_backfill:
        raise RefusedError(
            RefusalReason.NO_SLOTS, "this task's trigger has no past slots; request a run instead"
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
