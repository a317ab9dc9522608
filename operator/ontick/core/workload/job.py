"""The few facts about a Job that decisions rest on."""

import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from ontick.api import names
from ontick.api.model import Json
from ontick.api.status import Values
from ontick.core.text import head
from ontick.core.workload.fields import (
    Place,
    controller_of,
    cron_job_of,
    is_gated,
    owner_of,
    place_of,
    time_of,
)
from ontick.core.workload.template import (
    Images,
    images_of,
    is_delegated,
    is_queued,
    is_simple,
    is_single_pod,
)

_VALUES: TypeAdapter[dict[str, str]] = TypeAdapter(Values)
_LONGEST_DEADLINE = 100 * 365 * 86400  # Kubernetes allows more seconds than a date can hold.


@dataclass(frozen=True, slots=True, kw_only=True)
class Ending:
    succeeded: bool
    reason: str
    message: str
    time: datetime | None


class Purpose(NamedTuple):
    """The attempt that a Job says it is."""

    run: int
    attempt: int
    slot: datetime
    request: str | None
    parameters: dict[str, str] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    name: str
    uid: str
    resource_version: str
    created: datetime
    owner_uid: str | None = None
    """The task that made it, or else its controller."""
    controlled: bool = True
    """Whether it has a controller."""
    cron_job_uid: str | None = None
    """Its controller, if that is a CronJob."""
    slot: datetime | None = None
    """Set if it has the name that this CronJob gives the Job of a slot."""
    purpose: Purpose | None = None
    place: Place | None = None
    images: Images = ()
    labelled: bool = True
    """Whether it has the task's label. Without that, no watch shows it."""
    deleting: bool = False
    ended_first: bool = False
    """Whether it ended before anybody deleted it."""
    delegated: bool = False
    """Whether another controller manages it, so that its pods may be in another cluster."""
    direct: bool = False
    """Whether the operator creates its pod and writes its status."""
    simple: bool = True
    """Whether it is one ordinary pod that is tried once."""
    queued: bool = False
    """Whether it has a Kueue queue."""
    started_at: datetime | None = None
    deadline: datetime | None = None
    """When its activeDeadlineSeconds pass."""
    has_failure_policy: bool = False
    restarts_in_place: bool = False
    replaces_terminating: bool = False
    """Whether it replaces a deleted pod without waiting for that pod to end."""
    single_pod: bool = True
    gated: bool = False
    touched: bool = False
    """Whether the Job controller has looked at it."""
    active: int = 0
    """Pods that the Job controller believes to be live."""
    suspended: bool = False
    resumed_at: datetime | None = None
    halted: bool = False
    """Whether it has been given a deadline of 0, so that it will make no more pods."""
    conclusion: Ending | None = None
    """Its result, once that is certain. Pods may still have to end."""
    ending: Ending | None = None
    lease_holder: str | None = None
    lease_expiry: datetime | None = None
    ttl: int | None = None
    held_ttl: int | None = None
    """The template's ttlSecondsAfterFinished, while that is still held back."""

    @property
    def concluding(self) -> bool:
        return self.conclusion is not None

    @property
    def is_under_way(self) -> bool:
        """Whether there is nothing to do about it but wait."""
        return not (self.ending or self.deleting or self.suspended or self.halted)

    @property
    def wants_pod(self) -> bool:
        """Whether it is the operator's to give it a pod, if it never had one."""
        held_back = self.suspended or self.halted or self.deleting or self.ending
        return self.direct and self.simple and not held_back

    def after(self, earlier: "Job") -> "Job":
        """Times are in whole seconds, so only an earlier version can tell the order within one."""
        return replace(self, ended_first=True) if earlier.ended_first else self


def read_job(raw: Json) -> Job:
    metadata, spec, status = raw["metadata"], raw["spec"], raw.get("status") or {}
    annotations = metadata.get("annotations") or {}
    conditions = {condition["type"]: condition for condition in status.get("conditions") or ()}
    true = {kind: found for kind, found in conditions.items() if found["status"] == "True"}
    ending = _read_ending(true.get("Complete") or true.get("Failed"))
    deleted_at = time_of(metadata, "deletionTimestamp")
    started_at, seconds = time_of(status, "startTime"), spec.get("activeDeadlineSeconds")
    direct = spec.get("managedBy") == names.MANAGED_BY
    limit = timedelta(seconds=min(seconds or 0, _LONGEST_DEADLINE))
    resumed_at = time_of(conditions.get("Suspended", {}), "lastTransitionTime")
    labels, cron_job = metadata.get("labels") or {}, cron_job_of(metadata)
    slot = time_of(annotations, names.CRONJOB_SLOT_ANNOTATION) if cron_job else None
    named = slot and metadata["name"] == names.slot_job_name(cron_job["name"], slot)
    return Job(
        name=metadata["name"],
        uid=metadata["uid"],
        resource_version=metadata.get("resourceVersion", ""),
        created=datetime.fromisoformat(metadata["creationTimestamp"]),
        owner_uid=labels.get(names.TASK_UID_LABEL) or owner_of(metadata).get("uid"),
        cron_job_uid=cron_job.get("uid"),
        slot=slot if named else None,
        controlled=bool(controller_of(metadata)),
        purpose=_read_purpose(labels, annotations),
        place=place_of(spec["template"]),
        images=images_of(spec),
        deleting="deletionTimestamp" in metadata,
        labelled=names.TASK_LABEL in labels,
        ended_first=bool(ending and (not deleted_at or (ending.time or deleted_at) < deleted_at)),
        delegated=is_delegated(spec),
        direct=direct,
        simple=is_simple(spec),
        queued=is_queued(raw),
        started_at=started_at,
        deadline=started_at + limit if started_at and limit else None,
        has_failure_policy="podFailurePolicy" in spec,
        restarts_in_place=spec["template"]["spec"].get("restartPolicy") == "OnFailure",
        replaces_terminating=spec.get("podReplacementPolicy") == "TerminatingOrFailed",
        single_pod=is_single_pod(spec),
        gated=is_gated(spec["template"]["spec"]),
        touched=bool(conditions or status.get("startTime")),
        active=status.get("active", 0),
        suspended=spec.get("suspend", False) or "Suspended" in true,
        resumed_at=started_at if direct else resumed_at,
        halted=seconds == 0,
        conclusion=_read_ending(true.get("SuccessCriteriaMet") or true.get("FailureTarget")),
        ending=ending,
        lease_holder=annotations.get(names.LEASE_HOLDER_ANNOTATION),
        lease_expiry=time_of(annotations, names.LEASE_EXPIRY_ANNOTATION),
        ttl=spec.get("ttlSecondsAfterFinished"),
        held_ttl=_read_held_ttl(annotations, spec.get("ttlSecondsAfterFinished")),
    )


def _read_held_ttl(annotations: Json, current: int | None) -> int | None:
    text = re.fullmatch("[0-9]{1,10}", annotations.get(names.HELD_TTL_ANNOTATION, ""))
    held = int(text[0]) if text else None
    return held if current != held else None


def _read_purpose(labels: Json, annotations: Json) -> Purpose | None:
    run, attempt = labels.get(names.RUN_LABEL, ""), labels.get(names.ATTEMPT_LABEL, "")
    slot = time_of(annotations, names.SCHEDULED_TIME_ANNOTATION)
    if not (slot and run.isdecimal() and attempt.isdecimal()):
        return None
    written = annotations.get(names.PARAMETERS_ANNOTATION)
    try:
        values = _VALUES.validate_json(written) if written else None
    except ValidationError:  # It must not pass for a run with the defaults.
        return None
    return Purpose(int(run), int(attempt), slot, annotations.get(names.REQUEST_ANNOTATION), values)


def _read_ending(condition: Json | None) -> Ending | None:
    if condition is None:
        return None
    succeeded = condition["type"] in ("Complete", "SuccessCriteriaMet")
    return Ending(
        succeeded=succeeded,
        reason="" if succeeded else condition.get("reason", ""),
        message="" if succeeded else head(condition.get("message", "")),
        time=time_of(condition, "lastTransitionTime"),
    )
