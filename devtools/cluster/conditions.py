"""Reading an object's status conditions."""

from devtools.cluster.transport import Object


def condition(obj: Object, kind: str) -> Object:
    """Return the condition of this type, or an empty dict."""
    conditions = obj.get("status", {}).get("conditions") or ()
    return next((each for each in conditions if each["type"] == kind), {})


def is_ready(obj: Object) -> bool:
    return condition(obj, "Ready").get("status") == "True"
