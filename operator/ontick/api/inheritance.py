"""Fields that a task takes from a CronJob or a policy when it does not set them itself."""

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


class Inherited(OpenModel):
    field: str = Field(max_length=63, description="Its path in the spec, such as retry.delay.")
    value: str = Field(max_length=1280, description="The value in use. A list is in JSON.")
    source: str = Field(
        max_length=300, description="Where the value comes from, such as CronJob/billing."
    )
