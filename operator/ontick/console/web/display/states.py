"""The colour and the icon of each state. Its name is always written beside them."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup


class Look(NamedTuple):
    tone: str
    icon: str


# Phases, problems, and the states of runs and attempts that are spelt alike look alike.
_NAMES = {
    Look("good", "check"): "Succeeded Completed",
    Look("quiet", "clock"): "Scheduled Staged",
    Look("quiet", "dash"): "Idle Cancelled Replaced JobDeleted Skipped Deleted",
    Look("quiet", "pause"): "Suspended PauseBegan",
    Look("quiet", "play"): "PauseEnded",
    Look("quiet", "chevron"): "Request",
    Look("busy", "list"): "Created SpecChanged CronJobChanged",
    Look("busy", "play"): "Running",
    Look("warn", "clock"): "Due Stopping Late RunTooLong",
    Look("warn", "retry"): "Retrying Disrupted Lost",
    Look("warn", "alert"): "Missed MissingSlots NoRecentSuccess Bypassed Refused",
    Look("bad", "cross"): "Failed Failing Error OOMKilled TimedOut NeverStarted",
    Look("bad", "pause"): "Held",
    Look("bad", "alert"): "Stalled CannotStart",
    Look("bad", "clock"): "Overdue",
}
_LOOKS = {name: look for look, names in _NAMES.items() for name in names.split()}
_UNKNOWN = Look("warn", "question")


def look_of(state: str) -> Look:
    return _LOOKS.get(state, _UNKNOWN)


@lru_cache(maxsize=1024)
def strip(results: tuple[str, ...]) -> Markup:
    """A mark for each result, oldest first. As a macro, this took half the overview's time."""
    if not results:
        return Markup('<span class="muted">No results yet</span>')
    tally = ", ".join(f"{count} {state}" for state, count in Counter(results).items())
    label = f"{tally}; the last {results[-1]}".lower()
    mark = Markup('<i class="{}" title="{}"></i>')
    marks = Markup().join(mark.format(look_of(state).tone, state) for state in results)
    return Markup('<span class="strip" role="img" aria-label="{}">{}</span>').format(label, marks)
