"""Reading only those rows of the history that are a viewer's to see."""

from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Select,
    Table,
    bindparam,
    select,
    union_all,
)

from ontick.console.storage.tables import tasks
from ontick.console.web.access.reviews import Tenant
from ontick.console.web.access.visibility import BEGINNING, Visible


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


class Place(NamedTuple):
    """Where a row stands in a list. The newest has the highest."""

    time: datetime
    id: int


def of_tenant(table: Table, start: str = "since") -> tuple[ColumnElement[bool], ...]:
    """`may_see` in SQL, with the parameters `namespace`, `since` and `tenant`.

    `start` may name a further parameter, which must not be earlier than `since`.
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
        table.c.time >= bindparam(start),
        table.c.task_uid.not_in(others),
    )


def with_owner(query: Select[*tuple[Any, ...]], table: FromClause) -> Select[*tuple[Any, ...]]:
    """Adds the columns `task_created` and `namespace_uid`, which `may_see` needs."""
    query = query.add_columns(tasks.c.created.label("task_created"), tasks.c.namespace_uid)
    return query.outerjoin(tasks, tasks.c.uid == table.c.task_uid)


def may_see(visible: Visible, row: Any) -> bool:
    """For a row with `namespace`, `time` and the columns of `with_owner`."""
    if not (tenant := visible.tenant(row.namespace)):
        return False
    return bool(row.time >= tenant.since) and tenant.owns(row.task_created, row.namespace_uid)


def newest(
    connection: Connection,
    table: Table,
    visible: Visible,
    *conditions: ColumnElement[bool],
    namespace: str | None,
    since: datetime,
    limit: int,
) -> list[Place]:
    """The newest visible rows that meet the conditions, in one namespace or in all."""
    query = (
        select(table.c.time, table.c.id)
        .where(*conditions)
        .order_by(table.c.time.desc(), table.c.id.desc())
        .limit(limit)
    )
    if visible.namespaces is None and not namespace:
        return [Place(*row) for row in connection.execute(query.where(table.c.time >= since))]
    # One query for each namespace. A single one might read past every other team's rows.
    query, places = query.where(*of_tenant(table, "start")), list[Place]()
    for each in [namespace] if namespace else visible.namespaces or ():
        if tenant := visible.tenant(each):
            to_beat = places[-1].time if len(places) == limit else BEGINNING
            values = {"namespace": each, "since": tenant.since, "tenant": tenant.uid}
            rows = connection.execute(query, values | {"start": max(since, to_beat, tenant.since)})
            places = sorted([*places, *(Place(*row) for row in rows)], reverse=True)[:limit]
    return places
