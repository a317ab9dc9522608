"""What a run in a status has to do with a stored run of the same id. No I/O and no clock.

An id is usually one run. But a task whose status was deleted, or restored with etcd, shows old
runs a second time, and gives their ids to new ones. Neither may replace what is stored.
"""

from collections.abc import Mapping
from datetime import datetime
from enum import Enum, auto

from ontick.api.model import Json
from ontick.api.reasons import RunOrigin, RunState
from ontick.console.recorder.changes import RESULTS

# A status that was rebuilt from Jobs lacks these, or guesses them.
_HOW_IT_BEGAN = ("origin", "request", "requestedBy", "note", "parameters", "cancelledBy")
_time = datetime.fromisoformat


class Relation(Enum):
    LATER_STATE = auto()
    """The same run, which has gone on."""
    ECHO = auto()
    """The same run, whose end is already stored."""
    OTHER_RUN = auto()


def relation(run: Json, stored: Json, attempts: Mapping[int, Json]) -> Relation:
    """`attempts` are all that were seen of the stored run, by number."""
    listed = {attempt["number"]: attempt for attempt in run.get("attempts", ())}
    shared = listed.keys() & attempts.keys()
    if run["scheduledTime"] != stored["scheduledTime"] or any(
        _are_different(listed[number], attempts[number]) for number in shared
    ):
        return Relation.OTHER_RUN
    if stored["state"] not in RESULTS:
        return Relation.LATER_STATE

    last_listed, last_stored = max(listed, default=0), max(attempts, default=0)
    if stored["state"] == RunState.FAILED and run.get("origin") == RunOrigin.REPLAY:
        reopened = any("endTime" in attempts[n] and "endTime" not in listed[n] for n in shared)
        if last_listed >= last_stored and not reopened:
            return Relation.LATER_STATE
    if last_listed > last_stored:
        return Relation.OTHER_RUN
    same_end = all(run.get(field) == stored.get(field) for field in ("state", "endTime"))
    same_attempts = run.get("attempts") == stored.get("attempts")
    return Relation.LATER_STATE if same_end and same_attempts else Relation.ECHO


def is_new_replay(run: Json, stored: Json) -> bool:
    """For a later state of a run: whether it has been replayed since the stored one."""
    if run.get("origin") != RunOrigin.REPLAY:
        return False
    fixed = (field for field in ("startTime", "endTime") if field in stored)
    return stored.get("origin") != RunOrigin.REPLAY or any(run.get(f) != stored[f] for f in fixed)


def continued(stored: Json, run: Json) -> Json:
    """The later state of a run, with what its status may have forgotten."""
    if run.get("origin") == RunOrigin.REPLAY:
        return run
    return run | {field: stored[field] for field in _HOW_IT_BEGAN if field in stored}


def _are_different(attempt: Json, stored: Json) -> bool:
    """Until an attempt starts, its staged Job may be made again."""
    if "startTime" not in stored or "startTime" not in attempt:
        return False
    if "jobUID" in attempt and "jobUID" in stored:
        return bool(attempt["jobUID"] != stored["jobUID"])
    return "endTime" in stored and _time(attempt["startTime"]) > _time(stored["endTime"])
