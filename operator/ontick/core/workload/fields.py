"""Reading the parts that Jobs and pods have in common."""

from datetime import UTC, datetime

from ontick.api.model import Json
from ontick.api.names import SCHEDULING_GATE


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


def is_gated(pod_spec: Json) -> bool:
    return {"name": SCHEDULING_GATE} in (pod_spec.get("schedulingGates") or ())
