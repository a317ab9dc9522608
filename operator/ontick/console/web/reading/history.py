"""Queries on the recorded runs. None reads more rows as the fleet grows.

Each takes the tenant of a namespace that the viewer may see, and returns nothing of another's.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Row,
    Select,
    Table,
    bindparam,
    func,
    or_,
    select,
    type_coerce,
    union_all,
)

from ontick.api.model import Json
from ontick.api.reasons import RunState
from ontick.api.status import Attempt, Run
from ontick.console.storage.tables import LogState, attempts, gaps, runs, tasks
from ontick.console.web.access.reviews import Tenant
from ontick.console.web.access.visibility import BEGINNING, Visible

RESULTS = (RunState.SUCCEEDED, RunState.FAILED, RunState.CANCELLED)

_NEWEST_FIRST = (runs.c.time.desc(), runs.c.id.desc())
_STRIP = 14
_PERIODS = 90
_MOST_PLOTTED = 50_000  # A little over 30 days of a run each minute.


class TaskName(NamedTuple):
    """A name, and the tenant whose runs are visible. Several tasks may have had the name."""

    namespace: str
    name: str
    since: datetime
    tenant: str | None

    @classmethod
    def within(cls, visible: Visible, namespace: str, name: str) -> "TaskName":
        tenant = visible.tenant(namespace)
        assert tenant
        return cls(namespace, name, *tenant)

    @property
    def visible(self) -> Visible:
        return Visible({self.namespace: Tenant(self.since, self.tenant)})


class RunKey(NamedTuple):
    namespace: str
    task: str
    run_id: int
    task_uid: str


class Position(NamedTuple):
    """Where a page of runs ended. It has no row id, which would count other teams' runs."""

    time: datetime
    key: RunKey


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    namespace: str | None = None
    task: str | None = None
    state: str | None = None
    since: datetime = BEGINNING
    until: datetime | None = None
    after: Position | None = None


@dataclass(frozen=True)
class StoredRun:
    id: int
    namespace: str
    task: str
    task_uid: str
    run_id: int
    time: datetime
    state: str
    duration: float | None
    lateness: float | None
    body: Json
    former: int
    task_created: datetime | None
    namespace_uid: str | None

    def is_within(self, visible: Visible) -> bool:
        if not (tenant := visible.tenant(self.namespace)):
            return False
        return self.time >= tenant.since and tenant.owns(self.task_created, self.namespace_uid)

    @property
    def position(self) -> Position:
        return Position(self.time, RunKey(self.namespace, self.task, self.run_id, self.task_uid))

    @cached_property
    def run(self) -> Run:
        """The body as a model. Use `state` instead of its state: a model cannot be Unknown."""
        return Run.model_validate(self.body | {"state": RunState.DUE})


class RunName(NamedTuple):
    """Ids start again when a task is made again, and may repeat after it has lost its status."""

    run_id: int
    task_uid: str | None = None
    slot: datetime | None = None
    former: int | None = None

    def fits(self, run: StoredRun) -> bool:
        return (
            self.task_uid in (None, run.task_uid)
            and self.slot in (None, run.run.scheduled_time.replace(microsecond=0))
            and self.former in (None, run.former)
        )


class StoredAttempt(NamedTuple):
    attempt: Attempt
    log_state: LogState
    container: str | None


class ResultGroup(NamedTuple):
    """The runs with one result in a short period. Durations and lateness are in seconds."""

    state: str
    runs: int
    time: datetime
    mean_duration: float | None
    longest_duration: float | None
    mean_lateness: float | None
    worst_lateness: float | None


def of_tenant(table: Table) -> tuple[ColumnElement[bool], ...]:
    """`Tenant.owns` in SQL, with the parameters `namespace`, `since` and `tenant`.

    A row's time is not enough: the console may hear of a run after its namespace has gone.
    """
    here = select(tasks.c.uid).where(tasks.c.namespace == bindparam("namespace"))
    others = union_all(  # Each is a range of an index, and is usually empty.
        here.where(tasks.c.created < bindparam("since")),
        here.where(tasks.c.namespace_uid < bindparam("tenant")),
        here.where(tasks.c.namespace_uid > bindparam("tenant")),
    )
    return (
        table.c.namespace == bindparam("namespace"),
        table.c.time >= bindparam("since"),
        table.c.task_uid.not_in(others),
    )


def namespaces(connection: Connection) -> frozenset[str]:
    """Those with runs. It jumps from each to the next in the index, where DISTINCT reads all."""
    found = select(func.min(runs.c.namespace).label("name")).cte(recursive=True)
    following = select(func.min(runs.c.namespace)).where(runs.c.namespace > found.c.name)
    found = found.union_all(select(following.scalar_subquery()).where(found.c.name.is_not(None)))
    return frozenset(filter(None, connection.scalars(select(found.c.name))))


def find_runs(
    connection: Connection, visible: Visible, wanted: RunFilter, limit: int
) -> tuple[list[StoredRun], Position | None]:
    """One page, newest first, and its end if more follow."""
    query = (
        select(runs.c.time, runs.c.id)
        .where(runs.c.time >= bindparam("start"), *_conditions(connection, visible, wanted))
        .order_by(*_NEWEST_FIRST)
        .limit(limit + 1)
    )
    if visible.namespaces is None and not wanted.namespace:
        newest = list(connection.execute(query, {"start": wanted.since}))
    else:
        # One query for each namespace. A single one might read past every other team's runs.
        query, newest = query.where(*of_tenant(runs)), []
        for namespace in [wanted.namespace] if wanted.namespace else visible.namespaces or ():
            if tenant := visible.tenant(namespace):
                to_beat = newest[limit].time if len(newest) > limit else BEGINNING
                values = {"namespace": namespace, "since": tenant.since, "tenant": tenant.uid}
                values["start"] = max(wanted.since, to_beat)
                if found := connection.execute(query, values).all():
                    newest = sorted([*newest, *found], key=tuple, reverse=True)[: limit + 1]
    chosen = runs.c.id.in_([row.id for row in newest[:limit]])
    page = _stored(connection, select(runs).where(chosen).order_by(*_NEWEST_FIRST))
    return page, page[-1].position if page and len(newest) > limit else None


def _conditions(
    connection: Connection, visible: Visible, wanted: RunFilter
) -> Iterable[ColumnElement[bool]]:
    if wanted.task:
        yield runs.c.task == wanted.task
    if wanted.state:
        # An expression cannot use the index of states, so the task's far shorter one is used.
        yield (runs.c.state + "" if wanted.task else runs.c.state) == wanted.state
    if latest := min(
        filter(None, [wanted.until, wanted.after and wanted.after.time]), default=None
    ):
        yield runs.c.time <= latest
    if wanted.after:
        time, key = wanted.after
        same = (runs.c[name] == value for name, value in key._asdict().items())
        find_id = select(runs.c.id).where(runs.c.time == time, *same)
        last_id = connection.scalar(find_id) if visible.covers(key.namespace, time) else None
        yield or_(runs.c.time < time, runs.c.id < (last_id or 0))


def find_run(connection: Connection, task: TaskName, wanted: RunName) -> StoredRun | None:
    """The newest run that fits."""
    named = select(runs).where(runs.c.namespace == task.namespace, runs.c.task == task.name)
    found = _stored(connection, named.where(runs.c.run_id == wanted.run_id))
    allowed = (run for run in found if run.is_within(task.visible) and wanted.fits(run))
    return max(allowed, key=lambda run: (not run.former, run.time), default=None)


def attempts_of(connection: Connection, run: StoredRun) -> list[StoredAttempt]:
    """Oldest first."""
    query = select(attempts.c.body, attempts.c.log_state, attempts.c.container)
    rows = connection.execute(query.where(attempts.c.run == run.id).order_by(attempts.c.number))
    return [
        StoredAttempt(Attempt.model_validate(body), LogState(state), container)
        for body, state, container in rows
    ]


def stored_log(connection: Connection, run: StoredRun, number: int) -> str | None:
    query = select(attempts.c.log).where(attempts.c.run == run.id, attempts.c.number == number)
    log: str | None = connection.scalar(query)
    return log


_OF_TASK = (*of_tenant(runs), runs.c.task == bindparam("name"))
_RECENT = select(runs.c.state, runs.c.duration).where(*_OF_TASK).order_by(*_NEWEST_FIRST)
_RECENT = _RECENT.limit(_STRIP)


def recent_results(connection: Connection, task: TaskName) -> list[Row[Any]]:
    """The state and duration of the last runs that ended, oldest first."""
    newest = connection.execute(_RECENT, task._asdict()).all()
    return [row for row in reversed(newest) if row.state in RESULTS]


def result_groups(connection: Connection, task: TaskName, now: datetime) -> list[ResultGroup]:
    """A task's results, in few enough groups to plot."""
    newest = select(runs.c.time).where(*_OF_TASK).order_by(*_NEWEST_FIRST).limit(_MOST_PLOTTED)
    first = connection.scalar(select(func.min(newest.subquery().c.time)), task._asdict())
    if first is None:
        return []
    milliseconds = max(int((now - first).total_seconds() * 1000) // _PERIODS, 1)
    period = (type_coerce(runs.c.time, BigInteger) // milliseconds).label("period")
    measures = (runs.c.duration, runs.c.lateness)
    figures = (each(measure) for measure in measures for each in (func.avg, func.max))
    query = (
        select(period, runs.c.state, func.count(), func.min(runs.c.time), *figures)
        .where(*_OF_TASK, runs.c.time >= first)
        .group_by("period", runs.c.state)
    )
    rows = connection.execute(query, task._asdict())
    found = [ResultGroup(*row[1:]) for row in rows if row.state in RESULTS]
    return sorted(found, key=lambda group: group.time)


def gaps_of(connection: Connection, task: TaskName, limit: int) -> Sequence[Row[Any]]:
    """Newest first."""
    query = select(gaps).where(*of_tenant(gaps), gaps.c.task == task.name)
    return connection.execute(query.order_by(gaps.c.time.desc()).limit(limit), task._asdict()).all()


def _stored(connection: Connection, query: Select[Any]) -> list[StoredRun]:
    query = query.add_columns(tasks.c.created.label("task_created"), tasks.c.namespace_uid)
    query = query.outerjoin(tasks, tasks.c.uid == runs.c.task_uid)
    return [StoredRun(**row) for row in connection.execute(query).mappings()]
