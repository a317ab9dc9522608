"""The outbox. News goes in with the change that caused it, and is counted out once it is sent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, insert, or_, select, update

from ontick.api.reasons import ProblemType
from ontick.console.current import CurrentTask
from ontick.console.notify import pacing
from ontick.console.notify.events import (
    Began,
    Detail,
    Event,
    News,
    asks_for_end,
    closing_event,
    opening_event,
)
from ontick.console.notify.incident import Incident, Update, Wishes
from ontick.console.notify.routes import Route
from ontick.console.storage.tables import destinations, outbox

CLAIM = timedelta(seconds=25)
"""If a replica dies while it sends, another one takes over after this long."""


class _Key(NamedTuple):
    destination: str
    namespace: str
    task: str
    problem: str


_THIS = [outbox.c[name] == bindparam(f"its_{name}") for name in _Key._fields]
_FIND = select(outbox.c.state).where(*_THIS)
_UPDATE = update(outbox).where(*_THIS)


class Unsent(NamedTuple):
    namespace: str
    task: str
    problem: ProblemType
    update: Update
    with_output: bool

    @property
    def event(self) -> Event:
        return (closing_event if self.update.ends else opening_event)(self.problem)


def add_news(
    connection: Connection, routes: Sequence[Route], task: CurrentTask, news: Iterable[News]
) -> None:
    for item in news:
        if not isinstance(item, Began):
            add_end(connection, task.namespace, task.name, item.detail, item.problem)
            continue
        for destination, wishes in _wishes(routes, task, item).items():
            key = _Key(destination, task.namespace, task.name, item.problem)
            detail = item.detail.model_copy(update={} if wishes.output else {"output": None})
            incident = _find(connection, key) or Incident(wishes=wishes, detail=detail)
            incident.wishes = wishes
            incident.begin(detail, item.times)
            _store(connection, key, incident)


def add_end(
    connection: Connection,
    namespace: str,
    task: str,
    end: Detail,
    problem: ProblemType | None = None,
) -> None:
    """End one problem or all, wherever they were opened, whatever the routes say by now."""
    query = select(outbox).filter_by(namespace=namespace, task=task, over_since=None)
    for row in connection.execute(query.filter_by(problem=problem) if problem else query).all():
        incident = Incident.model_validate(row.state)
        if incident.detail.task_uid == end.task_uid:  # Else a new task of this name has it too.
            incident.finish(
                end if problem else end.model_copy(update={"about": incident.detail.about})
            )
            _store(connection, _Key(row.destination, namespace, task, row.problem), incident)


def _wishes(routes: Sequence[Route], task: CurrentTask, news: Began) -> dict[str, Wishes]:
    """By destination, for those that want to hear of this problem."""
    found: dict[str, Wishes] = {}
    for destination, choice in routes:
        if not choice.covers(task) or (destination.pages and not news.detail.listed):
            continue
        start = opening_event(news.problem) in choice.events
        end = start if destination.pages else asks_for_end(choice.events, news.problem)
        if start or end:
            others = found.get(destination.key) or Wishes(start=False, end=False)
            found[destination.key] = Wishes(
                start=start or others.start,
                end=end or others.end,
                output=(start and choice.output) or others.output,
                pages=destination.pages,
            )
    return found


def due_destinations(connection: Connection, now: datetime) -> list[str]:
    """Those that have something to send, and may be sent to."""
    waiting = select(destinations.c.destination).where(destinations.c.not_before > now)
    query = select(outbox.c.destination).where(
        outbox.c.due <= now, outbox.c.destination.not_in(waiting)
    )
    return list(connection.scalars(query.distinct()))


def troubled_destinations(connection: Connection, since: datetime) -> Sequence[Row[Any]]:
    """Those whose last try failed, or that have refused a message since then."""
    troubled = or_(destinations.c.failures > 0, destinations.c.refused_at > since)
    return connection.execute(select(destinations).where(troubled)).all()


@dataclass(frozen=True)
class Outbox:
    """One destination's part of the outbox, within a transaction."""

    connection: Connection
    destination: str
    holder: str
    """Who sends. Only the holder of the claim may."""
    now: datetime

    def claim(self) -> bool:
        """Take the right to send. No other replica has it until it ends."""
        if not (row := self._row()):
            new = {"not_before": self.now, "failures": 0, "load": 0, "sent": self.now}
            self.connection.execute(insert(destinations), {"destination": self.destination} | new)
        elif row.not_before > self.now:
            return False
        self._set(holder=self.holder)
        return self.extend_claim()

    def extend_claim(self) -> bool:
        """False if another replica has taken over, so that what this one read is out of date."""
        own = update(destinations).filter_by(destination=self.destination, holder=self.holder)
        return bool(self.connection.execute(own.values(not_before=self.now + CLAIM)).rowcount)

    def release(self, *, paced: bool) -> None:
        if (row := self._row()) and row.holder == self.holder:
            pause = pacing.pause_at(row.load) if paced else timedelta(0)
            self._set(holder=None, not_before=min(row.sent, self.now) + pause)

    def due(self, limit: int | None) -> list[Unsent]:
        """What to send now, the oldest first."""
        query = select(outbox).filter_by(destination=self.destination)
        query = query.where(outbox.c.due <= self.now).order_by(outbox.c.due, *outbox.primary_key)
        found = []
        for row in self.connection.execute(query.limit(limit)):
            incident, problem = Incident.model_validate(row.state), ProblemType(row.problem)
            if said := incident.next_update():
                found.append(Unsent(row.namespace, row.task, problem, said, incident.wishes.output))
        return found

    def record_answer(self, sent: Sequence[Unsent], refusal: str | None) -> None:
        """Count out what one message said. One that was refused is not tried again."""
        for item in sent:
            if incident := _find(self.connection, self._key(item)):
                incident.count_sent(item.update, self.now)
                _store(self.connection, self._key(item), incident)
        if row := self._row():
            load = pacing.load_after(row.load, self.now - row.sent, 0 if refusal else len(sent))
            self._set(failures=0, failure=None, load=load, sent=self.now)
            if refusal:
                recent = row.refused_at and self.now - row.refused_at < pacing.REFUSAL_SHOWN_FOR
                refused = 1 + (row.refused if recent else 0)
                self._set(refused=refused, refused_at=self.now, refusal=refusal)

    def record_failure(self, tried: Sequence[Unsent], cause: str, at_least: timedelta) -> timedelta:
        """End the claim, and return the time until the next try.

        The message goes behind all others, in case it is the message that the receiver fails on.
        """
        failures = 1 + (row.failures if (row := self._row()) else 0)
        wait = max(pacing.retry_after(failures), at_least)
        again = [_parameters(self._key(item)) for item in tried]
        last = _UPDATE.where(outbox.c.due <= self.now).values(due=self.now + wait)
        self.connection.execute(last, again)
        self._set(failures=failures, failure=cause)
        if row and row.holder == self.holder:
            self._set(holder=None, not_before=self.now + wait)
        return wait

    def _key(self, item: Unsent) -> _Key:
        return _Key(self.destination, item.namespace, item.task, item.problem)

    def _row(self) -> Row[Any] | None:
        query = select(destinations).filter_by(destination=self.destination)
        return self.connection.execute(query).first()

    def _set(self, **values: object) -> None:
        self.connection.execute(
            update(destinations).filter_by(destination=self.destination), values
        )


def _parameters(key: _Key) -> dict[str, str]:
    return {f"its_{name}": value for name, value in key._asdict().items()}


def _find(connection: Connection, key: _Key) -> Incident | None:
    state = connection.scalar(_FIND, _parameters(key))
    return Incident.model_validate(state) if state else None


def _store(connection: Connection, key: _Key, incident: Incident) -> None:
    coming = incident.next_update()
    values = {
        "state": incident.model_dump(mode="json", exclude_defaults=True),
        "due": coming.due if coming else None,
        "over_since": incident.over_since,
    }
    if not connection.execute(_UPDATE, _parameters(key) | values).rowcount:
        connection.execute(insert(outbox), key._asdict() | values)
