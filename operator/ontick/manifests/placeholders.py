"""Values such as `${SCHEDULE}`, which envsubst, Flux or an OpenShift Template fills in later."""

import re
from typing import Any

from ontick.api.model import Json
from ontick.manifests import nested
from ontick.manifests.faults import About, Fault

# ${{NAME}} is OpenShift's way to fill in a number or a boolean.
_PLACEHOLDER = re.compile(r"\$\{\{(\w+)\}\}|\$\{([^{}]+)\}|\$([A-Z_][A-Z0-9_]*)")


def has_placeholder(value: Any) -> bool:
    return isinstance(value, str) and bool(_PLACEHOLDER.search(value))


def as_seconds(number: str) -> str:
    """The duration for a number of seconds that has a placeholder."""
    return _PLACEHOLDER.sub(lambda found: f"${{{found[found.lastindex or 0]}}}", number) + "s"


def is_excused(fault: Fault, data: Json) -> bool:
    """Whether the fault may go away when the placeholders in `data` are filled in."""
    value = nested.get(data, fault.path)
    if fault.about == About.TYPE:
        return isinstance(value, str) and bool(_PLACEHOLDER.fullmatch(value))
    return fault.about == About.VALUE and has_placeholder(value)
