"""Phases, runs and attempts, as every command shows them."""

from datetime import UTC, datetime

from ontick.api.reasons import Phase, RunState
from ontick.api.scalars import format_instant
from ontick.api.status import Attempt, Run
from ontick.cli.terminal.lines import Part
from ontick.views.words import roughly

# Phases and run states that are spelt alike are coloured alike.
_STYLES: dict[str, str] = {
    Phase.SCHEDULED: "green",
    Phase.COMPLETED: "green",
    RunState.SUCCEEDED: "green",
    Phase.RUNNING: "cyan",
    Phase.DUE: "yellow",
    Phase.RETRYING: "yellow",
    Phase.SUSPENDED: "yellow",
    RunState.STOPPING: "yellow",
    Phase.HELD: "red",
    Phase.FAILED: "red",
    Phase.MISSED: "red",
    Phase.STALLED: "red",
}
_LINE_LENGTH = 100


def styled(state: Phase | RunState | None, text: str | None = None) -> Part:
    """`text`, by default the state's own name, in the state's colour."""
    if state is None:
        return ("Unseen", "red")
    return (text or state.value, _STYLES.get(state, "dim"))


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
