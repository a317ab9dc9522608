"""Runs and attempts in words."""

from datetime import UTC, datetime

from ontick.api.scalars import format_instant
from ontick.api.status import Attempt, Run
from ontick.views.words import roughly

_LINE_LENGTH = 100


def stamp(instant: datetime) -> str:
    return format_instant(instant.astimezone(UTC).replace(microsecond=0))


def outcome(attempt: Attempt) -> str:
    code = f", exit code {attempt.exit_code}" if attempt.exit_code else ""
    return f"{attempt.reason or ('Running' if attempt.start_time else 'Staged')}{code}"


def took(work: Run | Attempt, now: datetime) -> str:
    return roughly((work.end_time or now) - work.start_time) if work.start_time else "-"


def last_line(message: str | None) -> str:
    """Where a program's message most often names the cause."""
    line = (message or "").strip().rpartition("\n")[2].strip()
    return line if len(line) <= _LINE_LENGTH else f"{line[: _LINE_LENGTH - 3]}..."
