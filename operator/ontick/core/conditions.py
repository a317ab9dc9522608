"""Setting a status condition by Kubernetes' conventions."""

from typing import Literal

from ontick.api.reasons import ConditionType
from ontick.api.status import Condition
from ontick.core.draft import Draft
from ontick.core.text import sentence


def set_condition(
    draft: Draft, kind: ConditionType, holds: bool | None, reason: str, message: str
) -> None:
    value: Literal["True", "False", "Unknown"] = (
        "Unknown" if holds is None else "True" if holds else "False"
    )
    old = draft.status.condition(kind)
    unchanged_since = old.last_transition_time if old and old.status == value else None
    new = Condition(
        type=kind,
        status=value,
        reason=reason,
        message=sentence(message),
        last_transition_time=unchanged_since or draft.now.replace(microsecond=0),
        observed_generation=draft.metadata.generation,
    )
    conditions = draft.status.conditions
    if old:
        conditions[conditions.index(old)] = new
    else:
        conditions.append(new)
