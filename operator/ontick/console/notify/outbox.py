"""The outbox. News goes in with the change that caused it, and is counted out once it is sent."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, Update, and_, case, insert, select, update

from ontick.console.current import CurrentTask
from ontick.console.notify import pacing
from ontick.console.notify.delivery import TIMEOUT_SECONDS
from ontick.console.notify.events import Detail, Event, News
from ontick.console.notify.routes import Route
from ontick.console.storage.tables import destinations, outbox

# If a replica dies while it sends, another one takes over after this long.
CLAIM = timedelta(seconds=TIMEOUT_SECONDS + 5)


@dataclass(frozen=True, kw_only=True)
class Unsent:
    """An event that has happened to a task `count` times since it was last sent."""

    namespace: str
    task: str
    event: Event
    count: int
    time: datetime
    detail: Detail
    repeats: int = 0


def add_news(
    connection: Connection,
    routes: Sequence[Route],
    task: CurrentTask,
    news: Sequence[News],
    now: datetime,
) -> None:
    for item in news:
        with_output: dict[str, bool] = {}
        for route in routes:
            if route.wants(task, item.event):
                key = route.destination.key
                with_output[key] = route.output or with_output.get(key, False)
        for key, output in with_output.items():
            detail = item.detail if output else item.detail.model_copy(update={"output": None})
            Outbox(connection, key, now).add(task, News(item.event, detail, item.count))


@dataclass(frozen=True)
class Outbox:
    """One destination's part of the outbox, within a transaction."""

    connection: Connection
    destination: str
    now: datetime

    def add(self, task: CurrentTask, news: News) -> None:
        this = self._row(task.namespace, task.name, news.event)
        values = {"time": self.now, "detail": news.detail.model_dump(exclude_none=True)}
        fresh = {"quiet_until": self.now, "repeats": 0}
        if row := self.connection.execute(select(outbox).where(this)).first():
            values |= fresh if self.now - row.time > pacing.FORGET_AFTER else {}
            self._execute(update(outbox).where(this), unsent=row.unsent + news.count, **values)
        else:
            key = {"namespace": task.namespace, "task": task.name, "event": news.event}
            new = {"destination": self.destination, "unsent": news.count}
            self.connection.execute(insert(outbox), key | new | values | fresh)
        if news.event == Event.FAILED:  # A recovery that has not been sent is no longer true.
            recovery = self._row(task.namespace, task.name, Event.RECOVERED)
            self._execute(update(outbox).where(recovery), unsent=0)

    def is_due(self) -> bool:
        not_before = self.connection.scalar(select(destinations.c.not_before).where(self._own))
        if not_before and not_before > self.now:
            return False
        due = select(outbox.c.event).where(self._unsent, outbox.c.quiet_until <= self.now)
        return self.connection.scalar(due.limit(1)) is not None

    def claim(self) -> list[Unsent]:
        """What to send now. No other replica sends to this destination until the claim ends."""
        if not self.is_due():
            return []
        if not self._set(not_before=self.now + CLAIM):
            new = {"not_before": self.now + CLAIM, "failures": 0, "load": 0, "sent": self.now}
            self.connection.execute(insert(destinations), {"destination": self.destination} | new)
        rows = self.connection.execute(select(outbox).where(self._unsent)).all()
        due = {(row.namespace, row.task, row.event) for row in rows if row.quiet_until <= self.now}
        # Failures that were held back go out before the recovery that ends them.
        due |= {
            (space, task, Event.FAILED) for space, task, event in due if event == Event.RECOVERED
        }
        return [
            Unsent(
                namespace=row.namespace,
                task=row.task,
                event=Event(row.event),
                count=row.unsent,
                time=row.time,
                detail=Detail.model_validate(row.detail),
                repeats=row.repeats,
            )
            for row in rows
            if (row.namespace, row.task, row.event) in due
        ]

    def record_sent(self, sent: Sequence[Unsent], *, last: bool) -> None:
        """Count out what one message said. After the `last` message, the claim ends."""
        for item in sent:
            left = outbox.c.unsent - item.count  # More may have come in meanwhile.
            self._execute(
                update(outbox).where(self._row(item.namespace, item.task, item.event)),
                unsent=case((left > 0, left), else_=0),
                repeats=item.repeats + 1,
                quiet_until=self.now + pacing.quiet_after(item.repeats + 1),
            )
            if item.event == Event.RECOVERED:  # The reader now believes that all is well.
                failure = self._row(item.namespace, item.task, Event.FAILED)
                self._execute(update(outbox).where(failure), repeats=0, quiet_until=self.now)
        row = self.connection.execute(select(destinations).where(self._own)).one()
        load = pacing.load_after(row.load, self.now - row.sent, len(sent))
        wait = pacing.pause_at(load) if last else CLAIM
        self._set(not_before=self.now + wait, failures=0, load=load, sent=self.now)

    def record_failure(self) -> timedelta:
        """End the claim, and return the time until the next try."""
        row = self.connection.execute(select(destinations).where(self._own)).one()
        wait = pacing.retry_after(row.failures + 1)
        self._set(not_before=self.now + wait, failures=row.failures + 1)
        return wait

    @property
    def _own(self) -> ColumnElement[bool]:
        return destinations.c.destination == self.destination

    @property
    def _unsent(self) -> ColumnElement[bool]:
        return and_(outbox.c.destination == self.destination, outbox.c.unsent > 0)

    def _row(self, namespace: str, task: str, event: Event) -> ColumnElement[bool]:
        return and_(
            outbox.c.destination == self.destination,
            outbox.c.namespace == namespace,
            outbox.c.task == task,
            outbox.c.event == event,
        )

    def _set(self, **values: object) -> int:
        return self._execute(update(destinations).where(self._own), **values)

    def _execute(self, statement: Update, **values: object) -> int:
        return self.connection.execute(statement.values(**values)).rowcount
