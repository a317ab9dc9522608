"""Reading a task as the API server stores it, even if this operator cannot understand it all."""

from datetime import datetime

from pydantic import BaseModel, Field, ValidationError

from ontick.api.advances import Advances
from ontick.api.model import Json, first_fault
from ontick.api.reasons import ConditionType, Phase, ProblemType, StallReason, WaitingReason
from ontick.api.scalars import format_instant
from ontick.api.spec import TaskSpec
from ontick.api.status import UNSEEN, TaskStatus
from ontick.api.task import Metadata, ScheduledTask
from ontick.core.text import head, sentence
from ontick.core.workload.fields import time_of

_WAY_OUT = (
    "correct the status with `kubectl edit stask {name} --subresource=status`, "
    "or delete the task and create it again"
)


class UnreadableStatusError(ValueError):
    """Its text names the field."""


def read_task(metadata: Metadata, spec: bytes, status: bytes) -> tuple[ScheduledTask, str | None]:
    """The task from its parts, and why its spec is only a placeholder, if it is.

    An unknown field of the spec is a fault: to ignore it would do what the user did not ask for.
    One of the status is kept. Raises UnreadableStatusError.
    """
    try:
        known_status = TaskStatus.model_validate_json(status)
    except ValidationError as error:
        raise UnreadableStatusError(first_fault(error, "status")) from None
    try:
        known_spec, fault = TaskSpec.model_validate_json(spec, extra="forbid"), None
    except ValidationError as error:
        known_spec, fault = TaskSpec(image="unreadable"), first_fault(error, "spec")
    task = ScheduledTask.model_construct(metadata=metadata, spec=known_spec, status=known_status)
    return task, fault


class _Followed(BaseModel):
    advances: Advances = Field(default_factory=Advances)


def read_advances(status: bytes) -> Advances:
    """Only the part of a status that a follower needs, so that no other fault in it matters."""
    try:
        return _Followed.model_validate_json(status).advances
    except ValidationError:
        return Advances()


def still_follows(task: Json, uid: str, cron_job: str) -> bool:
    metadata, ref = task["metadata"], task["spec"].get("cronJobRef") or {}
    same = metadata["uid"] == uid and "deletionTimestamp" not in metadata
    return same and ref.get("name") == cron_job


def last_seen_job(status: Json) -> datetime | None:
    """When the newest Job of the followed CronJob that the task has dealt with was created."""
    seen = status.get("following", {}).get("seenJobs")
    return time_of(seen[-1], "created") if seen else None


def open_attempts(status: Json) -> list[Json]:
    attempts = (attempt for run in status.get("active", ()) for attempt in run.get("attempts", ()))
    return [attempt for attempt in attempts if "endTime" not in attempt]


def running_attempts(status: Json) -> list[Json]:
    """The attempts that take a place under the fleet's limits. A staged one takes none."""
    return [attempt for attempt in open_attempts(status) if "startTime" in attempt]


def stalled_by(error: Exception, metadata: Metadata, status: Json, now: datetime) -> Json:
    """`status`, changed only to say that no decision can be made because of `error`."""
    way_out = _WAY_OUT.format(name=metadata.name)
    if isinstance(error, UnreadableStatusError):
        reason = StallReason.INVALID_STATUS
        message = f"{head(str(error), 400)}; upgrade the operator to match the CRD, or {way_out}"
    else:  # The error's own text may quote the spec, and a spec may hold secrets.
        reason = StallReason.INTERNAL_ERROR
        message = f"The operator fails on this task ({type(error).__name__}); {way_out}"
    message = sentence(message)

    conditions = {condition["type"]: condition for condition in status.get("conditions", ())}
    for kind, value in ((ConditionType.READY, "False"), (ConditionType.STALLED, "True")):
        old, since = conditions.get(kind, {}), format_instant(now.replace(microsecond=0))
        conditions[kind] = {
            "type": kind,
            "status": value,
            "reason": reason,
            "message": message,
            "lastTransitionTime": old["lastTransitionTime"]
            if old.get("status") == value
            else since,
            "observedGeneration": metadata.generation,
        }
    problems = {problem["type"]: problem for problem in status.get("problems", ())}
    since = conditions[ConditionType.STALLED]["lastTransitionTime"]
    since = problems.pop(ProblemType.STALLED, {}).get("since", since)
    stalled = {"type": ProblemType.STALLED, "reason": reason, "since": since, "message": message}
    outdated = ("waitingRun", "nextUpdateTime")
    unseen = status.get("observedGeneration", UNSEEN) == UNSEEN
    return {
        **{name: value for name, value in status.items() if name not in outdated},
        **({"inheritedRequests": True} if unseen else {}),
        "observedGeneration": metadata.generation,
        "phase": Phase.STALLED,
        "waitingReason": WaitingReason.STALLED,
        "message": message,
        "problems": [stalled, *problems.values()],
        "conditions": list(conditions.values()),
    }
