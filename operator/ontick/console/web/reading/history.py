"""Queries on the recorded runs. None reads more rows as the fleet grows.

Each takes the tenant of a namespace that the viewer may see, and returns nothing of another's.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Row,
    Select,
    bindparam,
    func,
    or_,
    select,
    type_coerce,
    union_all,
)

from ontick.api.model import Json
from ontick.api.reasons import RunOrigin, RunState
from ontick.api.status import Attempt, Run
from ontick.console.pod_logs.reading import Placement
from ontick.console.storage.tables import LONG_RUN, LogState, attempts, gaps, placements, runs
from ontick.console.web.access.visibility import BEGINNING, Visible
from ontick.console.web.reading.tenancy import (
    Place,
    TaskName,
    may_see,
    newest,
    of_tenant,
    with_owner,
)

RESULTS = (RunState.SUCCEEDED, RunState.FAILED, RunState.CANCELLED)

_NEWEST_FIRST = (runs.c.time.desc(), runs.c.id.desc())
_STRIP = 14
_LONG_RUN = timedelta(hours=1)  # As in the index of long runs.
_UNDER_WAY = (RunState.DUE, RunState.RUNNING, RunState.RETRYING, RunState.STOPPING)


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
    before_replays: bool = False
    """Whether a run that was replayed is also listed as it stood before each replay."""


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
    replayed: int
    """Above 0, this is the run as it stood before that replay."""
    waited: float | None
    task_created: datetime | None
    namespace_uid: str | None

    def is_within(self, visible: Visible) -> bool:
        return may_see(visible, self)

    @property
    def worked(self) -> float | None:
        """Its duration, without the waits between attempts."""
        return None if self.duration is None else max(self.duration - (self.waited or 0), 0)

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


def namespaces(connection: Connection) -> frozenset[str]:
    """Those with runs. It jumps from each to the next in the index, where DISTINCT reads all."""
    found = select(func.min(runs.c.namespace).label("name")).cte(recursive=True)
    following = select(func.min(runs.c.namespace)).where(runs.c.namespace > found.c.name)
    found = found.union_all(select(following.scalar_subquery()).where(found.c.name.is_not(None)))
    return frozenset(filter(None, connection.scalars(select(found.c.name))))


def find_runs(
    connection: Connection, visible: Visible, wanted: RunFilter, limit: int
) -> tuple[list[StoredRun], Position | None]:
    """One page of the runs that were under way in the period, and its end if more follow.

    The newest start comes first.
    """
    after = wanted.after and _place_of(connection, visible, wanted.after)
    places = newest(
        connection,
        runs,
        visible,
        *_conditions(wanted, after),
        namespace=wanted.namespace,
        since=wanted.since,
        limit=limit + 1,
    )
    if len(places) <= limit and wanted.since > BEGINNING:
        earlier = _begun_earlier(connection, visible, wanted)
        places += sorted((each for each in earlier if not after or each < after), reverse=True)
    chosen = runs.c.id.in_([place.id for place in places[:limit]])
    page = _stored(connection, select(runs).where(chosen).order_by(*_NEWEST_FIRST))
    return page, page[-1].position if page and len(places) > limit else None


def _place_of(connection: Connection, visible: Visible, position: Position) -> Place:
    time, key = position
    query = select(runs.c.id).filter_by(time=time, **key._asdict())
    found = connection.scalar(query) if visible.covers(key.namespace, time) else None
    return Place(time, found or 0)


def _conditions(wanted: RunFilter, after: Place | None) -> Iterable[ColumnElement[bool]]:
    if wanted.task:
        yield runs.c.task == wanted.task
    if wanted.state:
        # An expression cannot use the index of states, so the task's far shorter one is used.
        yield (runs.c.state + "" if wanted.task else runs.c.state) == wanted.state
    if not wanted.before_replays:
        yield runs.c.replayed == 0
    if latest := min(filter(None, [wanted.until, after and after.time]), default=None):
        yield runs.c.time <= latest
    if after:
        yield or_(runs.c.time < after.time, runs.c.id < after.id)


def _begun_earlier(connection: Connection, visible: Visible, wanted: RunFilter) -> Iterable[Place]:
    """The runs that were under way when the period began. They are few, so Python filters them."""
    begun = select(runs.c.id).where(runs.c.time < wanted.since)
    end = type_coerce(runs.c.time, BigInteger) + 1000 * runs.c.duration
    ended_later = begun.where(end >= wanted.since.timestamp() * 1000)
    under_way = union_all(
        ended_later.where(runs.c.time >= wanted.since - _LONG_RUN),
        ended_later.where(LONG_RUN),
        begun.where(runs.c.state.in_(_UNDER_WAY)),
    )
    columns = (runs.c[name] for name in ("id", "time", "namespace", "task", "state", "replayed"))
    for row in connection.execute(
        with_owner(select(*columns), runs).where(runs.c.id.in_(under_way))
    ):
        if (
            wanted.namespace in (None, row.namespace)
            and wanted.task in (None, row.task)
            and wanted.state in (None, row.state)
            and (wanted.before_replays or not row.replayed)
            and may_see(visible, row)
        ):
            yield Place(row.time, row.id)


def find_run(connection: Connection, task: TaskName, wanted: RunName) -> StoredRun | None:
    """The newest run that fits."""
    named = select(runs).where(runs.c.namespace == task.namespace, runs.c.task == task.name)
    found = _stored(connection, named.where(runs.c.run_id == wanted.run_id, runs.c.replayed == 0))
    allowed = (run for run in found if run.is_within(task.visible) and wanted.fits(run))
    return max(allowed, key=lambda run: (not run.former, run.time), default=None)


def before_replays(connection: Connection, run: StoredRun) -> list[StoredRun]:
    """The run as it stood before each replay, oldest first."""
    if run.body.get("origin") != RunOrigin.REPLAY:
        return []
    same = select(runs).filter_by(former=run.former, **run.position.key._asdict())
    return _stored(connection, same.where(runs.c.replayed > 0).order_by(runs.c.replayed))


def last_success(connection: Connection, task: TaskName, before: datetime) -> StoredRun | None:
    query = select(runs.c.id).where(*_OF_TASK, runs.c.time < before)
    query = query.where(runs.c.state + "" == RunState.SUCCEEDED).order_by(*_NEWEST_FIRST)
    row = connection.scalar(query.limit(1), task._asdict())
    return _stored(connection, select(runs).filter_by(id=row))[0] if row else None


def placements_of(connection: Connection, rows: Iterable[int]) -> dict[tuple[int, int], Placement]:
    """By the row of the run, and the number of the attempt."""
    found = connection.execute(select(placements).where(placements.c.run.in_(list(rows))))
    return {(row.run, row.number): Placement(row.node, row.digest) for row in found}


def attempts_of(connection: Connection, run: StoredRun) -> list[StoredAttempt]:
    """Oldest first."""
    query = select(attempts.c.body, attempts.c.log_state, attempts.c.container)
    rows = connection.execute(query.where(attempts.c.run == run.id).order_by(attempts.c.number))
    return [
        StoredAttempt(Attempt.model_validate(body), LogState(state), container)
        for body, state, container in rows
    ]


_OF_TASK = (*of_tenant(runs), runs.c.task == bindparam("name"))
WORKED = runs.c.duration - func.coalesce(runs.c.waited, 0)
_RECENT = select(runs.c.state, WORKED.label("duration")).where(*_OF_TASK)
_RECENT = _RECENT.order_by(*_NEWEST_FIRST).limit(_STRIP)


def recent_results(connection: Connection, task: TaskName) -> list[Row[Any]]:
    """The state and duration of the last runs that ended, oldest first."""
    rows = connection.execute(_RECENT, task._asdict()).all()
    return [row for row in reversed(rows) if row.state in RESULTS]


def gaps_of(connection: Connection, task: TaskName, limit: int) -> Sequence[Row[Any]]:
    """Newest first."""
    query = select(gaps).where(*of_tenant(gaps), gaps.c.task == task.name)
    return connection.execute(query.order_by(gaps.c.time.desc()).limit(limit), task._asdict()).all()


def _stored(connection: Connection, query: Select[Any]) -> list[StoredRun]:
    return [StoredRun(**row) for row in connection.execute(with_owner(query, runs)).mappings()]
