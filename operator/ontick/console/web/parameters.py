"""Reading the parameters of a request. A wrong one gets a 400 that names it."""

import base64
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import TypeVar
from zoneinfo import ZoneInfo

from aiohttp import web

from ontick.api.reasons import RunState
from ontick.api.scalars import IS_DURATION, IS_TIME, format_instant, parse_duration
from ontick.console.storage.tables import UNKNOWN, ActivityKind
from ontick.console.web.access.visibility import BEGINNING
from ontick.console.web.errors import wrong_parameter
from ontick.console.web.reading.activity import ActivityFilter, PageEnd
from ontick.console.web.reading.history import Position, RunFilter, RunKey, RunName
from ontick.core.schedule.zones import load_zone, parse_time
from ontick.core.text import head

T = TypeVar("T")

RUN_STATES = (*(state for state in RunState if state != RunState.STAGED), UNKNOWN)
RUN_FILTERS = ("namespace", "task", "state", "since", "until", "next")
RUN_NAME = ("uid", "slot", "former")

_LONGEST_VALUE = 1024
_LOCAL_TIME = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}(.[0-9:.]+)?")
_MILLISECOND = timedelta(milliseconds=1)


class Parameters:
    """Those in the path and in the query. An empty value counts as none, as a form sends it."""

    def __init__(self, request: web.Request, *known: str) -> None:
        for name in request.query:
            if name in known:
                if len(request.query.getall(name)) > 1:
                    self.refuse(name, "is given more than once")
            elif request.path.startswith("/api/"):  # Mail and chat programs add to a page's link.
                self.refuse(head(name, 64), f"unknown parameter; use {', '.join(known)}")
        given = {name: request.query.get(name, "").strip() for name in known}
        self.query = {name: text for name, text in given.items() if text}
        self._values = self.query | dict(request.match_info)

    def refuse(self, name: str, cause: str) -> None:
        raise wrong_parameter(name, cause)

    def get(self, name: str, parse: Callable[[str], T]) -> T | None:
        try:
            return self._parse(name, parse) if name in self._values else None
        except ValueError as error:
            self.refuse(name, str(error))
            return None

    def require(self, name: str, parse: Callable[[str], T]) -> T:
        try:
            return self._parse(name, parse)
        except ValueError as error:
            raise wrong_parameter(name, str(error)) from None

    def _parse(self, name: str, parse: Callable[[str], T]) -> T:
        if len(text := self._values[name]) > _LONGEST_VALUE:
            raise ValueError(f"is longer than {_LONGEST_VALUE} characters")
        return parse(text)


class Filters(Parameters):
    """The fields of a page's form. A wrong one is left out, and the page says so at the field."""

    def __init__(self, request: web.Request, *known: str) -> None:
        self.mistakes: dict[str, str] = {}
        super().__init__(request, *known)

    def refuse(self, name: str, cause: str) -> None:
        self.mistakes[name] = cause

    @property
    def status(self) -> HTTPStatus:
        return HTTPStatus.BAD_REQUEST if self.mistakes else HTTPStatus.OK


def object_name(text: str) -> str:
    if not re.fullmatch("[a-z0-9][-a-z0-9.]{0,252}", text):
        raise ValueError("must be a name in lower-case letters, digits, - and .")
    return text


def one_of(choices: Iterable[T]) -> Callable[[str], T]:
    """In upper or lower case."""
    by_text = {str(choice).lower(): choice for choice in choices}

    def parse(text: str) -> T:
        if text.lower() not in by_text:
            raise ValueError(f"must be one of {', '.join(map(str, by_text.values()))}")
        return by_text[text.lower()]

    return parse


def flag(text: str) -> bool:
    return one_of(["true", "false"])(text) == "true"


def number(most: int = 2**63 - 1) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (re.fullmatch("[0-9]+", text) and 1 <= int(text) <= most):
            raise ValueError(f"must be a whole number from 1 to {most}")
        return int(text)

    return parse


def instant(text: str) -> datetime:
    if not IS_TIME.holds(text):
        raise ValueError("must be a time such as 2027-03-01T09:00:00Z")
    return parse_time(text, load_zone("UTC"))


def run_name(given: Parameters) -> RunName:
    return RunName(
        given.require("id", number()),
        given.get("uid", object_name),
        given.get("slot", instant),
        given.get("former", number()),
    )


def period_of(
    given: Parameters, now: datetime, zone: ZoneInfo, period: str | None
) -> tuple[datetime, datetime | None]:
    """`since` and `until`. `period` is the default of `since`."""
    until = given.get("until", lambda text: _time(text, now, zone, end_of_day=True))
    since = given.get("since", lambda text: _time(text, until or now, zone))
    if since and until and until < since:
        given.refuse("until", "is earlier than since")
        until = None
    if period and not since:
        since = _time(period, until or now, zone)
    return since or BEGINNING, until


def activity_filter(
    given: Parameters, now: datetime, zone: ZoneInfo, period: str | None
) -> ActivityFilter:
    since, until = period_of(given, now, zone, period)
    return ActivityFilter(
        namespace=given.get("namespace", object_name),
        task=given.get("task", object_name),
        kind=given.get("kind", one_of(ActivityKind)),
        since=since,
        until=until,
        after=given.get("next", _page_end),
    )


def run_filter(given: Parameters, now: datetime, zone: ZoneInfo, period: str | None) -> RunFilter:
    since, until = period_of(given, now, zone, period)
    return RunFilter(
        namespace=given.get("namespace", object_name),
        task=given.get("task", object_name),
        state=given.get("state", one_of(RUN_STATES)),
        since=since,
        until=until,
        after=given.get("next", _position),
    )


def exact_times(given: Filters, wanted: RunFilter | ActivityFilter) -> dict[str, str]:
    """In UTC, the ends of the period that were given with no offset."""
    return {
        name: format_instant(time.astimezone(UTC))
        for name, time in (("since", wanted.since), ("until", wanted.until))
        if time and name not in given.mistakes and _LOCAL_TIME.fullmatch(given.query.get(name, ""))
    }


def position_text(position: Position) -> str:
    """The value of `next` that leads to the runs after `position`."""
    words = ((position.time - BEGINNING) // _MILLISECOND, *position.key)
    return base64.urlsafe_b64encode(" ".join(map(str, words)).encode()).decode().rstrip("=")


def _position(text: str) -> Position:
    try:
        time, namespace, task, run, uid = base64.urlsafe_b64decode(f"{text}==").decode().split()
        key = RunKey(object_name(namespace), object_name(task), number()(run), object_name(uid))
        return Position(BEGINNING + int(time) * _MILLISECOND, key)
    except (ValueError, OverflowError):
        raise ValueError("must be the value of next in an earlier answer") from None


def page_end_text(end: PageEnd) -> str:
    return f"{(end.time - BEGINNING) // _MILLISECOND}-{end.shown}"


def _page_end(text: str) -> PageEnd:
    if not (found := re.fullmatch("([0-9]{1,13})-([0-9]{1,5})", text)):
        raise ValueError("must be the value of next in an earlier answer")
    return PageEnd(BEGINNING + int(found[1]) * _MILLISECOND, int(found[2]))


def _time(text: str, end: datetime, zone: ZoneInfo, *, end_of_day: bool = False) -> datetime:
    if IS_DURATION.holds(text):
        return end - parse_duration(text)
    if IS_TIME.holds(text):
        return parse_time(text, zone, end_of_day=end_of_day)
    raise ValueError(
        "must be a duration such as 24h or 7d, or a time such as 2027-03-01T09:00:00Z; "
        "write + as %2B"
    )
