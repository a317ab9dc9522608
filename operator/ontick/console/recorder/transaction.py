"""Recording a batch of sightings, in one transaction.

A task's row says what was last seen of it. That row, the runs, the gaps and the outbox change
together or not at all. So a sighting counts once, however often and by however many replicas it
is recorded, and wherever a process is killed.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, assert_never

from pydantic import ValidationError
from sqlalchemy import Connection, Row, bindparam, insert, select, update

from ontick.api.model import Json
from ontick.api.spec import Trigger
from ontick.console.current import CurrentTask
from ontick.console.notify.outbox import add_end, add_news
from ontick.console.notify.routes import Route
from ontick.console.recorder.activity import Entry, Look
from ontick.console.recorder.activity_log import ActivityWriter
from ontick.console.recorder.backlog import Changed, Followed, Listed, Overdue, Removed, Sighting
from ontick.console.recorder.changes import Seen, compare, lose_sight
from ontick.console.recorder.history import HistoryWriter
from ontick.console.recorder.news import deletion, news_of, overdue_news
from ontick.console.recorder.upgrade import with_problems
from ontick.console.storage.tables import ActivityKind, tasks
from ontick.core.schedule import jitter_offset

_FIND_TASK = select(tasks).where(tasks.c.uid == bindparam("key"))
_INSERT_TASK = insert(tasks)
_UPDATE_TASK = update(tasks).where(tasks.c.uid == bindparam("key"))

# Replicas know the API server's time to within about a second each.
_CLOCK_MARGIN = timedelta(seconds=3)


@dataclass(frozen=True, kw_only=True)
class Policy:
    routes: Callable[[], Sequence[Route]]
    keeps_logs: bool
    watched_since: Mapping[str | None, datetime]
    """For each namespace, or None for all: when a console first watched it."""

    def is_new(self, task: CurrentTask) -> bool:
        since = self.watched_since.get(task.namespace) or self.watched_since[None]
        return task.created >= since.replace(microsecond=0)


class Transaction:
    def __init__(self, connection: Connection, policy: Policy) -> None:
        self._connection, self._policy = connection, policy
        self.ended_runs = 0
        self.unrecorded = 0

    def record(self, sightings: Sequence[Sighting]) -> "Transaction":
        for sighting in sightings:
            match sighting:
                case Changed():
                    self._record_change(sighting)
                case Removed():
                    if (row := self._find(sighting.uid)) and not row.gone:
                        self._record_loss(row, sighting.time)
                case Listed():
                    self._record_list(sighting)
                case Overdue():
                    self._record_overdue(sighting)
                case Followed():
                    self._record_cron_job(sighting)
                case _:
                    assert_never(sighting)
        return self

    def _find(self, uid: str) -> Row[Any] | None:
        return self._connection.execute(_FIND_TASK, {"key": uid}).first()

    def _record_change(self, sighting: Changed) -> None:
        task, now = sighting.task, sighting.time
        row = self._find(task.uid)
        if not row and sighting.previous and not self._policy.is_new(task):
            # The database has lost the task. With the version before, this change is still news.
            self._record_change(Changed(now, sighting.previous))
            row = self._find(task.uid)
        activity = ActivityWriter(self._connection, task.namespace, task.name, task.uid)
        if row and row.known is None:  # Version 0.2 stored neither of these.
            known = activity.of_task(None, task, task.json(), Look(now), is_new=False)
            added = {"key": task.uid, "created": task.created, "known": known}
            self._connection.execute(_UPDATE_TASK, added)
            row = self._find(task.uid)
        before = Seen.model_validate(row.seen) if row else Seen(time=task.created)
        if row and not _is_newer(sighting, row, before):
            return
        source = task.json()
        changes = compare(before, source["status"], now)

        history = HistoryWriter(
            connection=self._connection,
            namespace=task.namespace,
            name=task.name,
            uid=task.uid,
            now=now,
            keeps_logs=self._policy.keeps_logs,
            main_container=source["spec"].get("mainContainer"),
            due_after=_due_after(task, source["spec"].get("trigger") or {}),
        )
        written = {run["id"] for run in changes.runs if history.write_run(run)}
        changes = replace(changes, ended=[run for run in changes.ended if run["id"] in written])
        if changes.slots:
            history.write_slots(changes.slots)
        if changes.unrecorded:
            history.write_unrecorded(changes.unrecorded, since=before.time)
        news, seen = news_of(task, source, changes, announce=bool(row) or self._policy.is_new(task))
        add_news(self._connection, self._policy.routes(), task, news)

        values = {"version": task.version, "seen": seen.model_dump(mode="json"), "gone": None}
        look = Look(now, None if row and _follows(sighting, row) else before.time)
        values["known"] = activity.of_task(
            row.known if row else None, task, source, look, is_new=self._policy.is_new(task)
        )
        if row:
            self._connection.execute(_UPDATE_TASK, {"key": task.uid} | values)
        else:
            identity = {"uid": task.uid, "namespace": task.namespace, "name": task.name}
            self._connection.execute(_INSERT_TASK, identity | values | {"created": task.created})
        self.ended_runs += len(changes.ended)
        self.unrecorded += sum(changes.unrecorded.values())

    def _record_cron_job(self, followed: Followed) -> None:
        if (row := self._find(followed.uid)) and row.known:
            activity = ActivityWriter(self._connection, row.namespace, row.name, row.uid)
            known = activity.of_cron_job(row.known, followed.cron_job, followed.time)
            self._connection.execute(_UPDATE_TASK, {"key": row.uid, "known": known})

    def _record_list(self, listed: Listed) -> None:
        """Find the tasks that were deleted unseen. Another replica may have seen newer ones."""
        query = select(tasks.c.uid).where(tasks.c.gone.is_(None))
        if listed.namespace:
            query = query.where(tasks.c.namespace == listed.namespace)
        for uid in set(self._connection.scalars(query)) - listed.uids:
            if (row := self._find(uid)) and (
                row.version <= listed.version
                or _seen_before(Seen.model_validate(row.seen), listed.listed)
            ):
                self._record_loss(row, listed.time)

    def _record_loss(self, row: Row[Any], now: datetime) -> None:
        unknown, seen = lose_sight(Seen.model_validate(row.seen))
        history = HistoryWriter(
            connection=self._connection,
            namespace=row.namespace,
            name=row.name,
            uid=row.uid,
            now=now,
            keeps_logs=self._policy.keeps_logs,
        )
        for run in unknown:
            history.write_run(run)
        if seen.problems:
            add_end(self._connection, row.namespace, row.name, deletion(row.uid, now))
        seen = with_problems(seen, {})
        activity = ActivityWriter(self._connection, row.namespace, row.name, row.uid)
        activity.write([Entry(ActivityKind.DELETED, now, {})])
        values = {"key": row.uid, "seen": seen.model_dump(mode="json"), "gone": now}
        self._connection.execute(_UPDATE_TASK, values)

    def _record_overdue(self, overdue: Overdue) -> None:
        task = overdue.task
        row = self._find(task.uid)
        if row is None or row.gone or row.version != task.version:
            return
        news, seen = overdue_news(task, Seen.model_validate(row.seen), overdue.time)
        if news:
            add_news(self._connection, self._policy.routes(), task, news)
            values = {"key": task.uid, "seen": seen.model_dump(mode="json")}
            self._connection.execute(_UPDATE_TASK, values)


def _is_newer(sighting: Changed, row: Row[Any], before: Seen) -> bool:
    """A lower version is from a replica that is behind, or else from a restore of etcd."""
    if sighting.task.version == row.version:  # It is back if it was listed after it had gone.
        return bool(row.gone and sighting.listed and sighting.listed >= row.gone)
    is_higher = bool(sighting.task.version > row.version)
    return is_higher or _follows(sighting, row) or _seen_before(before, sighting.listed)


def _follows(sighting: Changed, row: Row[Any]) -> bool:
    return sighting.previous is not None and sighting.previous.version == row.version


def _seen_before(seen: Seen, time: datetime | None) -> bool:
    return time is not None and seen.time < time - _CLOCK_MARGIN


def _due_after(task: CurrentTask, trigger: Json) -> timedelta | None:
    if trigger.get("afterTask"):  # Its slot is the other task's, and says nothing of its due time.
        return None
    if "jitter" not in trigger:
        return timedelta(0)
    try:
        return jitter_offset(Trigger.model_validate(trigger), task.namespace, task.name)
    except ValidationError:
        return None
