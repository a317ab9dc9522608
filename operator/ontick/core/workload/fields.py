"""Reading the parts that Jobs and pods have in common."""

from datetime import UTC, datetime
from typing import NamedTuple

from ontick.api import names
from ontick.api.model import Json

_PLACE_ANNOTATIONS = (names.POOL_ANNOTATION, names.MUTEX_ANNOTATION, names.SHARD_ANNOTATION)


class Place(NamedTuple):
    """What an attempt holds. Its pod carries this too, since a pod can outlive the status."""

    pool: str | None
    mutex: str | None
    shard: str | None = None
    """The --selector of the operator that gave it out."""

    def annotations(self) -> Json:
        pairs = zip(_PLACE_ANNOTATIONS, self, strict=True)
        return {name: value for name, value in pairs if value} if self.pool or self.mutex else {}


def place_of(pod: Json) -> Place | None:
    annotations = (pod.get("metadata") or {}).get("annotations") or {}
    place = Place(*map(annotations.get, _PLACE_ANNOTATIONS))
    return place if place.pool or place.mutex else None


def time_of(section: Json, field: str) -> datetime | None:
    """The time in a field or an annotation, unless it is none that could be meant.

    Kubernetes writes the epoch for a time that it does not know, and a grace period can put one
    past the year 9999. An annotation may hold anything.
    """
    try:
        instant = datetime.fromisoformat(section.get(field) or "")
    except ValueError:
        return None
    return instant.astimezone(UTC) if instant.tzinfo and 1970 < instant.year < 9000 else None


def controller_of(metadata: Json) -> Json:
    owners = metadata.get("ownerReferences") or ()
    return next((owner for owner in owners if owner.get("controller")), {})


def cron_job_of(metadata: Json) -> Json:
    owner = controller_of(metadata)
    return owner if owner.get("kind") == "CronJob" else {}


def owner_of(metadata: Json) -> Json:
    """An object's controller, or else the task that owns it without being its controller."""
    tasks = (
        owner for owner in metadata.get("ownerReferences") or () if owner.get("kind") == names.KIND
    )
    return controller_of(metadata) or next(tasks, {})


def owner_reference(task: str, uid: str, *, controller: bool) -> Json:
    owner = {"apiVersion": names.API_VERSION, "kind": names.KIND, "name": task, "uid": uid}
    return owner | {"blockOwnerDeletion": True} | ({"controller": True} if controller else {})


def is_gated(pod_spec: Json) -> bool:
    return {"name": names.SCHEDULING_GATE} in (pod_spec.get("schedulingGates") or ())
