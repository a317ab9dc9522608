"""Reading the parts that Jobs and pods have in common."""

from datetime import UTC, datetime

from ontick.api.model import Json
from ontick.api.names import API_VERSION, KIND, SCHEDULING_GATE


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


def owner_of(metadata: Json) -> Json:
    """An object's controller, or else the task that owns it without being its controller."""
    tasks = (owner for owner in metadata.get("ownerReferences") or () if owner.get("kind") == KIND)
    return controller_of(metadata) or next(tasks, {})


def owner_reference(task: str, uid: str, *, controller: bool) -> Json:
    owner = {"apiVersion": API_VERSION, "kind": KIND, "name": task, "uid": uid}
    return owner | {"blockOwnerDeletion": True} | ({"controller": True} if controller else {})


def is_gated(pod_spec: Json) -> bool:
    return {"name": SCHEDULING_GATE} in (pod_spec.get("schedulingGates") or ())
