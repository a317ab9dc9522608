"""Queries on Activity. None reads more rows as the fleet grows."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, select

from ontick.api.model import Json
from ontick.api.reasons import RequestState
from ontick.console.storage.tables import ActivityKind, activities
from ontick.console.web.access.visibility import BEGINNING, Visible
from ontick.console.web.reading.history import StoredRun
from ontick.console.web.reading.tenancy import TaskName, newest, of_tenant

_EDITS = (ActivityKind.CREATED, ActivityKind.SPEC_CHANGED, ActivityKind.CRON_JOB_CHANGED)
_NEWEST_FIRST = (activities.c.time.desc(), activities.c.id.desc())
_MOST_FOR_A_RUN = 100
_CLOCK_MARGIN = timedelta(seconds=3)  # An entry has the console's time, and a run the operator's.


class Activity(NamedTuple):
    id: int
    namespace: str
    task: str
    task_uid: str
    time: datetime
    kind: str
    run_id: int | None
    body: Json


class PageEnd(NamedTuple):
    """Where a page ended. It has no row id, which would count other teams' rows."""

    time: datetime
    shown: int
    """How many with exactly that time have been listed."""


@dataclass(frozen=True, kw_only=True)
class ActivityFilter:
    namespace: str | None = None
    task: str | None = None
    kind: str | None = None
    since: datetime = BEGINNING
    until: datetime | None = None
    after: PageEnd | None = None


def find_activity(
    connection: Connection, visible: Visible, wanted: ActivityFilter, limit: int
) -> tuple[list[Activity], PageEnd | None]:
    """One page, newest first, and its end if more follow."""
    conditions: list[ColumnElement[bool]] = []
    if wanted.task:
        conditions.append(activities.c.task == wanted.task)
    if wanted.kind:  # With an expression for the kind, the task's far shorter index is used.
        kind = activities.c.kind + "" if wanted.task else activities.c.kind
        conditions.append(kind == wanted.kind)
    latest, shown = wanted.after or (None, 0)
    if latest := min(filter(None, [wanted.until, latest]), default=None):
        conditions.append(activities.c.time <= latest)
    places = newest(
        connection,
        activities,
        visible,
        *conditions,
        namespace=wanted.namespace,
        since=wanted.since,
        limit=shown + limit + 1,
    )
    shown = sum(place.time == latest for place in places[:shown])
    listed = places[: shown + limit]
    chosen = activities.c.id.in_([place.id for place in listed[shown:]])
    rows = connection.execute(select(activities).where(chosen).order_by(*_NEWEST_FIRST))
    page = [Activity(*row) for row in rows]
    if len(places) == len(listed):
        return page, None
    return page, PageEnd(listed[-1].time, sum(place.time == listed[-1].time for place in listed))


def edits_between(
    connection: Connection, task: TaskName, start: datetime, end: datetime, limit: int
) -> list[Activity]:
    """Changes of the task or of its CronJob, newest first."""
    query = select(activities).where(
        *of_tenant(activities, "start"),
        activities.c.task == bindparam("name"),
        activities.c.time <= end + _CLOCK_MARGIN,
        (activities.c.kind + "").in_(_EDITS),
    )
    values = task._asdict() | {"start": max(start + timedelta(milliseconds=1), task.since)}
    rows = connection.execute(query.order_by(*_NEWEST_FIRST).limit(limit), values)
    return [Activity(*row) for row in rows]


def accepted_request(connection: Connection, run: StoredRun, verb: str) -> Activity | None:
    """The first since the run began that has this verb, such as `dismiss`."""
    if run.former:  # A request with its id may be about a later run.
        return None
    query = select(activities).filter_by(task_uid=run.task_uid, run_id=run.run_id)
    rows = connection.execute(query.order_by(activities.c.id.desc()).limit(_MOST_FOR_A_RUN))
    since = (run.run.start_time or BEGINNING) - _CLOCK_MARGIN
    for each in reversed([Activity(*row) for row in rows]):
        is_accepted = each.body["state"] == RequestState.ACCEPTED
        if is_accepted and each.time >= since and each.body["value"].split()[0] == verb:
            return each
    return None
