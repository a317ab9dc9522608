"""Phases and the states of runs, in the colours that every command gives them."""

from ontick.api.reasons import Phase, RunState
from ontick.cli.terminal.lines import Part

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


def styled(state: Phase | RunState | None, text: str | None = None) -> Part:
    """`text`, by default the state's own name, in the state's colour."""
    if state is None:
        return ("Unseen", "red")
    return (text or state.value, _STYLES.get(state, "dim"))
