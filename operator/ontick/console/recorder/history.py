"""Writing one task's runs, attempts and gaps."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, func, insert, select, update

from ontick.api.model import Json
from ontick.api.reasons import RunState
from ontick.api.status import Run
from ontick.console.recorder.changes import RESULTS, SlotRange, is_scheduled
from ontick.console.recorder.identity import Relation, continued, is_new_replay, relation
from ontick.console.storage.tables import UNKNOWN, GapKind, LogState, attempts, gaps, runs

# These run for every change of every task, so each is built once.
_FIND_RUNS = select(runs.c.id, runs.c.former, runs.c.body).where(
    *(runs.c[name] == bindparam(name) for name in ("namespace", "task", "run_id", "task_uid")),
    runs.c.replayed == 0,
)
_INSERT_RUN = insert(runs).returning(runs.c.id)
_UPDATE_RUN = update(runs).where(runs.c.id == bindparam("row"))
_FIND_ATTEMPTS = select(attempts.c.number, attempts.c.body, attempts.c.log_state).where(
    attempts.c.run == bindparam("row")
)
_INSERT_ATTEMPT = insert(attempts)
_UPDATE_ATTEMPT = update(attempts).where(
    attempts.c.run == bindparam("row"), attempts.c.number == bindparam("attempt")
)


class _Stored(NamedTuple):
    row: int
    body: Json
    attempts: dict[int, tuple[Json, str]]
    """By number: the attempt, and the state of its log."""


@dataclass(frozen=True, kw_only=True)
class HistoryWriter:
    connection: Connection
    namespace: str
    name: str
    uid: str
    now: datetime
    keeps_logs: bool
    main_container: str | None = None
    due_after: timedelta | None = None
    """How long after its slot a run is due. None if that is not known."""

    @property
    def _task(self) -> Json:
        return {"namespace": self.namespace, "task": self.name, "task_uid": self.uid}

    def write_run(self, run: Json) -> bool:
        """Returns False for an echo of a run whose end is already stored.

        Raises ValidationError for a run that the pages could not read.
        """
        found, stored = self._find(run)
        if found is Relation.ECHO:
            return False
        if stored:
            if is_new_replay(run, stored.body):
                self._keep_before_replay(stored)
            run = continued(stored.body, run)
            columns = self._columns(run, [body for body, _ in stored.attempts.values()])
            self.connection.execute(_UPDATE_RUN, {"row": stored.row} | columns)
            self._write_attempts(stored.row, run, stored.attempts)
        else:
            new = self._task | {"run_id": run["id"], "time": self.now} | self._columns(run, [])
            self._write_attempts(self.connection.execute(_INSERT_RUN, new).scalar_one(), run, {})
        return True

    def _keep_before_replay(self, stored: _Stored) -> None:
        """Copy the row, so that the result and who asked for it stay."""
        row = self.connection.execute(select(runs).filter_by(id=stored.row)).mappings().one()
        same = self._task | {"run_id": row["run_id"], "former": 0}
        copies = self.connection.scalar(select(func.max(runs.c.replayed)).filter_by(**same)) or 0
        copy = {name: value for name, value in row.items() if name != "id"}
        if row["state"] not in RESULTS:  # Its failure was not seen, so a gap counts it.
            copy |= {"state": UNKNOWN, "body": stored.body | {"state": UNKNOWN}}
        self.connection.execute(insert(runs), copy | {"replayed": copies + 1})
        again = {"row": stored.row, "time": self.now, "lateness": None}
        self.connection.execute(_UPDATE_RUN, again)

    def _columns(self, run: Json, stored_attempts: list[Json]) -> Json:
        parsed = Run.model_validate(
            run | {"state": RunState.DUE} if run["state"] == UNKNOWN else run
        )
        start, end = parsed.start_time, parsed.end_time
        values: Json = {
            "state": run["state"],
            "duration": max((end - start).total_seconds(), 0) if start and end else None,
            "waited": _waited([*stored_attempts, *run.get("attempts", ())], start),
            "body": run,
        }
        if start or end:  # Else it keeps the time when it was first seen.
            values["time"] = start or end
        if start and self.due_after is not None and is_scheduled(run):
            due = parsed.scheduled_time + self.due_after
            values["lateness"] = max((start - due).total_seconds(), 0)

        return values

    def _find(self, run: Json) -> tuple[Relation, _Stored | None]:
        """The stored run that this one is, if any. If others have its id, they make way."""
        identity = self._task | {"run_id": run["id"]}
        rows = self.connection.execute(_FIND_RUNS, identity).all()
        for row in sorted(rows, key=lambda row: (row.former != 0, -row.former)):
            stored = self._with_attempts(row)
            bodies = {number: body for number, (body, _) in stored.attempts.items()}
            found = relation(run, stored.body, bodies)
            if found is Relation.ECHO or (found is Relation.LATER_STATE and not row.former):
                return found, stored
        for row in rows:
            if not row.former:
                self._make_former(self._with_attempts(row), max(r.former for r in rows) + 1)
        return Relation.OTHER_RUN, None

    def _with_attempts(self, row: Row[*tuple[Any, ...]]) -> _Stored:
        found = self.connection.execute(_FIND_ATTEMPTS, {"row": row.id})
        return _Stored(row.id, row.body, {number: (body, log) for number, body, log in found})

    def _make_former(self, stored: _Stored, number: int) -> None:
        same = self._task | {"run_id": stored.body["id"], "former": 0}
        self.connection.execute(update(runs).filter_by(**same).values(former=number))
        if stored.body["state"] not in RESULTS:  # Nothing more will be heard of it.
            body = stored.body | {"state": UNKNOWN}
            self._write_attempts(stored.row, body, stored.attempts)
            values = {"row": stored.row, "state": UNKNOWN, "body": body}
            self.connection.execute(_UPDATE_RUN, values)

    def _write_attempts(self, row: int, run: Json, stored: dict[int, tuple[Json, str]]) -> None:
        listed = {attempt["number"]: attempt for attempt in run.get("attempts", ())}
        run_is_over = run["state"] in (*RESULTS, UNKNOWN)
        for number in sorted(listed.keys() | stored.keys()):
            before, log_state = stored.get(number, (None, LogState.OPEN))
            if before and "endTime" in before:
                continue
            attempt = listed.get(number) or stored[number][0]
            values: Json = {} if attempt == before else {"body": attempt}
            is_over = run_is_over or "endTime" in attempt or number not in listed
            # A task that left the console's scope and came back may have run on meanwhile.
            ran_on = before is not None and "endTime" in attempt
            if is_over and (log_state == LogState.OPEN or ran_on):
                values |= self._want_log(attempt)
            if before is None:
                new = {"run": row, "number": number, "log_state": LogState.OPEN}
                self.connection.execute(_INSERT_ATTEMPT, new | values)
            elif values:
                self.connection.execute(_UPDATE_ATTEMPT, {"row": row, "attempt": number} | values)

    def _want_log(self, attempt: Json) -> Json:
        if not self.keeps_logs:
            return {"log_state": LogState.NOT_KEPT}
        due = min(_time(attempt, "endTime") or self.now, self.now)
        wanted = {"log_state": LogState.WANTED, "container": self.main_container}
        return wanted | {"log_due": due, "log_time": due}

    def write_slots(self, slots: SlotRange) -> None:
        skipped = slots.skipped
        values = {
            "time": _time(skipped, "scheduledTime"),
            "count": skipped["count"],
            "message": skipped.get("message"),
        }
        if slots.continues:
            shorter = self._task | {
                "time": _time(slots.continues, "scheduledTime"),
                "reason": skipped["reason"],
            }
            grow = update(gaps).filter_by(**shorter).values(values)
            if self.connection.execute(grow).rowcount:
                return
        kind = GapKind.SKIPPED if slots.deliberate else GapKind.MISSED
        values |= {"kind": kind, "reason": skipped["reason"]}
        self.connection.execute(insert(gaps), self._task | values)

    def write_unrecorded(self, counts: dict[str, int], since: datetime) -> None:
        values = {"time": self.now, "since": since, "count": sum(counts.values()), "counts": counts}
        self.connection.execute(insert(gaps), self._task | values | {"kind": GapKind.UNRECORDED})


def _waited(attempts: list[Json], start: datetime | None) -> float | None:
    """The seconds between the attempts since `start`. Those before it belong to before a replay."""
    by_number = {attempt["number"]: attempt for attempt in attempts}
    seconds = 0.0
    for (number, earlier), (following, later) in pairwise(sorted(by_number.items())):
        ended, began = _time(earlier, "endTime"), _time(later, "startTime")
        is_own = start and (_time(earlier, "startTime") or start) >= start
        if is_own and ended and began and following == number + 1:
            seconds += max((began - ended).total_seconds(), 0)
    return seconds or None


def _time(source: Json, field: str) -> datetime | None:
    return datetime.fromisoformat(source[field]) if field in source else None
