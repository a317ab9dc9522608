"""What containers wrote: their termination messages, and the ends of their logs."""

from collections.abc import Iterable
from dataclasses import replace

from sqlalchemy import Connection

from ontick.api.model import Json
from ontick.api.reasons import AttemptReason
from ontick.api.status import Attempt, Run
from ontick.console.storage.database import Database
from ontick.console.web.reading.history import StoredRun
from ontick.console.web.reading.stored_logs import compressed_log, end_of
from ontick.core.text import tail
from ontick.views.escaping import plain

_ENDS_BY_ITSELF = (AttemptReason.COMPLETED, AttemptReason.ERROR, AttemptReason.OOM_KILLED)
_LINES = 3
_CHARACTERS = 600
_SEARCHED = 8192
_CACHED = 2048


def quotes_container(attempt: Json) -> bool:
    """Whether the attempt's message may hold what a container wrote, and so needs pods/log."""
    exited = "exitCode" in attempt or attempt.get("reason") in _ENDS_BY_ITSELF
    return exited and "message" in attempt


def without_output(run: StoredRun) -> StoredRun:
    attempts = [
        {field: value for field, value in attempt.items() if field != "message"}
        if quotes_container(attempt)
        else attempt
        for attempt in run.body["attempts"]
    ]
    return replace(run, body=run.body | {"attempts": attempts})


def has_output(run: StoredRun) -> bool:
    return any(map(quotes_container, run.body.get("attempts", ())))


def last_failure(run: Run) -> Attempt | None:
    """The last attempt that has ended, unless it succeeded."""
    ended = next((attempt for attempt in reversed(run.attempts) if attempt.end_time), None)
    return ended if ended and ended.reason != AttemptReason.COMPLETED else None


def last_lines(text: str) -> str:
    lines = [line for line in plain(text).split("\n") if line.strip()]
    return tail("\n".join(lines[-_LINES:]), _CHARACTERS)


class LogEnds:
    """The last lines of stored logs. A log may be large and never changes, so they are kept."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: dict[tuple[int, str, str], str] = {}

    async def of(self, attempts: Iterable[tuple[StoredRun, Attempt]]) -> dict[int, str]:
        """By the row of each run whose log is stored."""
        wanted = {(run.id, run.task_uid, each.job): (run, each.number) for run, each in attempts}
        found = {key: self._known[key] for key in wanted.keys() & self._known.keys()}

        def read(connection: Connection) -> None:
            for key in wanted.keys() - found.keys():
                if (log := compressed_log(connection, *wanted[key])) is not None:
                    found[key] = last_lines(end_of(log, _SEARCHED)[0])

        if len(found) < len(wanted):
            await self._database.read(read)
            self._known = (self._known if len(self._known) < _CACHED else {}) | found
        return {row: lines for (row, _, _), lines in found.items()}
