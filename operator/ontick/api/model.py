"""The base of all API models, and rules that hold both in the API server and in Python."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticCustomError

Json = dict[str, Any]


@dataclass(frozen=True)
class Rule:
    """One constraint, stated in CEL for the CRD and in Python for offline checks."""

    cel: str
    holds: Callable[[Any], object]
    message: str

    def check(self, value: object) -> None:
        if not self.holds(value):
            raise PydanticCustomError("rule", "{message}", {"message": self.message})

    def schema(self) -> Json:
        return {"rule": self.cel, "message": self.message}


def _publish_rules(schema: Json, model: type["Model"]) -> None:
    if model.rules:
        schema["x-kubernetes-validations"] = [rule.schema() for rule in model.rules]


class Model(BaseModel):
    """snake_case in Python, camelCase on the wire."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        hide_input_in_errors=True,  # A spec may hold secrets, and errors reach logs.
        json_schema_extra=_publish_rules,
        defer_build=True,
        cache_strings=False,  # That cache would slowly fill with names and UIDs.
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json", exclude_none=True)

    rules: ClassVar[tuple[Rule, ...]] = ()


class OpenModel(Model):
    """A model that keeps the fields that it does not know, such as those of a newer operator."""

    model_config = ConfigDict(extra="allow")


class RuledModel(Model):
    """A model whose `rules` relate its fields to each other."""

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        for rule in self.rules:
            rule.check(self)
        return self


def first_fault(error: ValidationError, *within: str) -> str:
    """The first thing wrong, as `path.to.field: cause`. The path starts with `within`."""
    fault = error.errors()[0]
    cause = "unknown field" if fault["type"] == "extra_forbidden" else fault["msg"]
    return f"{'.'.join(map(str, (*within, *fault['loc'])))}: {cause}"
