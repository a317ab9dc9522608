"""Fields that a task takes from a CronJob or a policy when it does not set them itself."""

from enum import StrEnum
from typing import Any

from pydantic import Field, model_validator

from ontick.api.model import Model, OpenModel

INHERITABLE = "x-inheritable"
"""Marks a field whose default the CRD must not store. A stored value would be the task's own."""


def inheritable(**arguments: Any) -> Any:
    """Like `Field`. In Python the field has its default, and `model_fields_set` omits it."""
    return Field(json_schema_extra={INHERITABLE: True}, **arguments)


class Inheriting(Model):
    @model_validator(mode="before")
    @classmethod
    def _null_means_unset(cls, given: Any) -> Any:
        if isinstance(given, dict) and None in given.values():
            return {name: value for name, value in given.items() if value is not None}
        return given


class Effect(StrEnum):
    """What a value does, where it is more than a default for a field that the task left unset."""

    CAPPED = "Capped"
    ADDED = "Added"
    IGNORED = "Ignored"


class Inherited(OpenModel):
    field: str = Field(max_length=63, description="Its path in the spec, such as retry.delay.")
    value: str = Field(max_length=1280, description="The value. A list of numbers is in JSON.")
    source: str = Field(
        max_length=300, description="Where the value comes from, such as CronJob/billing."
    )
    effect: Effect | None = Field(
        default=None,
        description="Capped: it replaces a higher value. Added: it adds to the task's own list. "
        "Ignored: it cannot work with this task. Unset: it fills in a field that is not set.",
    )
    message: str | None = Field(
        default=None, max_length=256, description="What it replaces, or why it is ignored."
    )
