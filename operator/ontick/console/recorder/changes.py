"""What happened to a task between two looks at its status. No I/O and no clock.

The two looks may be a moment or a week apart. The status lists only a few runs, but its counts
cover everything, so the difference says exactly how much is no longer listed.
"""

import json
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel, Field

from ontick.api.model import Json
from ontick.api.names import digest
from ontick.api.reasons import ProblemType, RunOrigin, RunState, SkipReason
from ontick.console.storage.tables import UNKNOWN

RESULTS = {
    RunState.SUCCEEDED: "succeeded",
    RunState.FAILED: "failed",
    RunState.CANCELLED: "cancelled",
}
"""The states in which a run ends, and the field of status.counts for each."""

_COUNTS = (*RESULTS.values(), "skipped", "missed")
_DELIBERATE = frozenset(reason.value for reason in SkipReason if reason.deliberate)


class ListedRun(NamedTuple):
    fingerprint: str
    end_time: str | None


class Seen(BaseModel):
    """What is remembered of the last look. This is stored data: give each new field a default."""

    time: datetime
    counts: dict[str, int] = Field(default_factory=dict)
    runs: dict[int, ListedRun] = Field(default_factory=dict)
    active: list[Json] = Field(default_factory=list)
    last_skipped: Json | None = None
    problems: dict[ProblemType, str] = Field(default_factory=dict)
    """Those that are open, each with its reason."""
    # What 0.2.0 had announced.
    failing: bool = False
    stalled: str | None = None
    unmet_expectation: str | None = None
    overdue: datetime | None = None


@dataclass(frozen=True)
class SlotRange:
    """Slots in a row that got no run for one reason."""

    skipped: Json
    """As in status.lastSkipped."""
    deliberate: bool
    continues: Json | None
    """The shorter range that this one has grown from."""


@dataclass(frozen=True, kw_only=True)
class Changes:
    runs: list[Json]
    """The runs that are new or have changed, by id."""
    ended: list[Json]
    """Those of them that have ended since the last look."""
    slots: SlotRange | None
    missed: int
    unrecorded: dict[str, int]
    """The part of the growth of status.counts that neither `ended` nor `slots` explains."""
    seen: Seen


def compare(before: Seen, status: Json, now: datetime) -> Changes:
    active = [run for run in status.get("active", ()) if run["state"] != RunState.STAGED]
    listed = [*active, *status.get("deadLetters", ()), *status.get("history", ())]
    marks = {run["id"]: ListedRun(_fingerprint(run), run.get("endTime")) for run in listed}
    changed = [run for run in listed if marks[run["id"]] != before.runs.get(run["id"])]
    ended = [run for run in changed if _newly_ended(run, before)]

    counts = {name: status.get("counts", {}).get(name, 0) for name in _COUNTS}
    grown = Counter(counts) - Counter(before.counts)
    unexplained = grown - Counter(RESULTS[run["state"]] for run in ended)

    vanished = [run for run in before.active if run["id"] not in marks]
    if result := _only_result(unexplained, len(vanished)):
        closed = [_ended_as(run, result, _end_time(run, result, status, grown)) for run in vanished]
        ended += closed
        unexplained[RESULTS[result]] -= len(closed)
    else:
        closed = [run | {"state": UNKNOWN} for run in vanished]

    went_back = bool(Counter(before.counts) - Counter(counts))
    slots = _slot_range(before.last_skipped, status.get("lastSkipped"), grown, went_back)
    if slots:
        known = slots.continues["count"] if slots.continues else 0
        kind = "skipped" if slots.deliberate else "missed"
        unexplained[kind] -= slots.skipped["count"] - known

    look = {"time": now, "counts": counts, "runs": marks, "active": active}
    return Changes(
        runs=sorted(changed + closed, key=lambda run: run["id"]),
        ended=ended,
        slots=slots,
        missed=grown["missed"],
        unrecorded=dict(+unexplained),
        seen=before.model_copy(update=look | {"last_skipped": status.get("lastSkipped")}),
    )


def lose_sight(before: Seen) -> tuple[list[Json], Seen]:
    """For a task that has gone: its runs that had not ended, and what to remember of it.

    It may only have left the console's scope. If it comes back, those runs count as changed.
    """
    ended = {number: mark for number, mark in before.runs.items() if mark.end_time}
    unknown = [run | {"state": UNKNOWN} for run in before.active]
    return unknown, before.model_copy(update={"runs": ended})


def _fingerprint(run: Json) -> str:
    return digest(json.dumps(run, sort_keys=True), 16)


def _newly_ended(run: Json, before: Seen) -> bool:
    """A run that is replayed ends again, at another time."""
    mark = before.runs.get(run["id"])
    return run["state"] in RESULTS and (mark is None or mark.end_time != run.get("endTime"))


def _only_result(unexplained: Counter[str], runs: int) -> RunState | None:
    """How runs that left the status ended, if the counts allow only one answer.

    Under `historyLimit: 0` this is the only sign that a run has succeeded.
    """
    results = [result for result, name in RESULTS.items() if unexplained[name]]
    return results[0] if len(results) == 1 and unexplained[RESULTS[results[0]]] >= runs else None


def _end_time(run: Json, result: RunState, status: Json, grown: Counter[str]) -> str | None:
    """The status has the time only of the last run to end, so this must have been the only one."""
    if result == RunState.SUCCEEDED and grown["succeeded"] == 1:
        return status.get("lastSuccessfulTime")
    if sum(grown[name] for name in RESULTS.values()) == 1 and is_scheduled(run):
        return status.get("lastScheduledRunEndTime")
    return None


def is_scheduled(run: Json) -> bool:
    return bool(run.get("origin", RunOrigin.SCHEDULE) == RunOrigin.SCHEDULE)


def _ended_as(run: Json, result: RunState, end_time: str | None) -> Json:
    """Its last known attempt stays open. A retry that nobody saw may have come after it."""
    ended = {name: value for name, value in run.items() if name != "nextAttemptTime"}
    return ended | {"state": result.value} | ({"endTime": end_time} if end_time else {})


def _slot(skipped: Json) -> datetime:
    return datetime.fromisoformat(skipped["scheduledTime"])


def _slot_range(
    before: Json | None, last: Json | None, grown: Counter[str], went_back: bool
) -> SlotRange | None:
    if last is None or last == before:
        return None
    if before and went_back and _slot(last) <= _slot(before):  # These slots are already stored.
        return None
    deliberate = last["reason"] in _DELIBERATE
    # A range that is longer than all the slots skipped since the last look began before it.
    began_before = last["count"] > grown["skipped" if deliberate else "missed"]
    grew = before and before["reason"] == last["reason"] and before["count"] <= last["count"]
    return SlotRange(last, deliberate, before if began_before and grew else None)
