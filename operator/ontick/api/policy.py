"""The SchedulePolicy resource: rules that a platform team sets for many tasks."""

import re
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator, Field, create_model

from ontick.api.inheritance import Inheriting
from ontick.api.limits import (
    MAX_CONCURRENT,
    MAX_EXCEPT,
    MAX_FREEZES,
    MAX_NOTE,
    MAX_POLICY_NAMESPACES,
)
from ontick.api.model import Model, Rule, RuledModel
from ontick.api.scalars import PositiveDuration, string_schema
from ontick.api.spec import NAME_PATTERN, TaskSpec, Trigger

# A pattern for the days that exist, so that the API server refuses 2027-02-30 as `validate` does.
_DAY = (
    "(2[0-9]{3}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    "|2([0-9](0[48]|[2468][048]|[13579][26])|[048]00)-02-29)"
)
_HOUR, _SIXTY = "([01][0-9]|2[0-3])", "[0-5][0-9]"
_TIME = f"{_DAY}T{_HOUR}:{_SIXTY}:{_SIXTY}(Z|[+-]{_HOUR}:{_SIXTY})"


def _matches(pattern: str, message: str) -> Rule:
    return Rule(f"self.matches('^{pattern}$')", lambda text: re.fullmatch(pattern, text), message)


def _text_with(*rules: Rule) -> tuple[Any, ...]:
    def check(text: str) -> str:
        for rule in rules:
            rule.check(text)
        return text

    return Field(max_length=63), AfterValidator(check), string_schema(*rules, longest=63)


_ARE_DAYS = _matches(
    f"{_DAY}(/{_DAY})?",
    "write a day that exists, such as 2027-12-25, or a range such as 2027-12-24/2027-12-26",
)
_ARE_IN_ORDER = Rule(
    "self.size() != 21 || self.substring(0, 10) <= self.substring(11)",
    lambda text: text[:10] <= text[-10:],
    "the range ends before it starts; put the earlier day first",
)
_IS_TIME = _matches(
    _TIME, "write a time that exists, with its offset, such as 2027-12-20T00:00:00Z"
)
_IS_NAMESPACE = _matches("[-a-z0-9*]+", "write a namespace's name, or a pattern such as team-*")

Days = Annotated[str, *_text_with(_ARE_DAYS, _ARE_IN_ORDER)]
Time = Annotated[str, *_text_with(_IS_TIME)]
LabelKey = Annotated[str, Field(min_length=1, max_length=317)]
LabelValue = Annotated[str, Field(max_length=63)]


class Operator(StrEnum):
    IN = "In"
    NOT_IN = "NotIn"
    EXISTS = "Exists"
    DOES_NOT_EXIST = "DoesNotExist"


class LabelRequirement(RuledModel):
    key: LabelKey = Field(description="The label's key.")
    operator: Operator = Field(description="In, NotIn, Exists or DoesNotExist.")
    values: list[LabelValue] | None = Field(
        default=None, max_length=64, description="With In and NotIn: the values."
    )

    rules = (
        Rule(
            "(self.operator in ['In', 'NotIn']) == (has(self.values) && self.values.size() > 0)",
            lambda each: (each.operator in (Operator.IN, Operator.NOT_IN)) == bool(each.values),
            "In and NotIn need values, and the other operators take none",
        ),
    )


class LabelSelector(Model):
    match_labels: dict[str, LabelValue] | None = Field(
        default=None, max_length=16, description="Labels that the task must have."
    )
    match_expressions: list[LabelRequirement] | None = Field(
        default=None, max_length=16, description="Further tests of its labels. All must hold."
    )


def _fields_of(model: type[Model], names: str) -> dict[str, Any]:
    fields = model.model_fields
    return {name: (fields[name].annotation, fields[name]) for name in names.split()}


_TriggerDefaults = create_model(
    "TriggerDefaults", __base__=Inheriting, **_fields_of(Trigger, "jitter")
)
_TaskFields: Any = create_model(
    "TaskFields",
    __base__=Inheriting,
    trigger=(_TriggerDefaults | None, Field(default=None, description="Only its jitter.")),
    **_fields_of(
        TaskSpec,
        "retry attempt_timeout pending_timeout max_lateness lease expect catch_up prepare_ahead "
        "history_limit dead_letter_limit keep_failed_jobs",
    ),
)


class Defaults(_TaskFields):
    """The fields of a task that say how it runs. None of them says what runs."""


class Limits(Model):
    max_priority: int | None = Field(
        default=None, ge=-100, le=100, description="A higher priority is lowered to this."
    )
    max_attempts: int | None = Field(
        default=None, ge=1, le=1000, description="A higher retry.maxAttempts is lowered to this."
    )
    max_concurrent: int | None = Field(
        default=None,
        ge=1,
        le=MAX_CONCURRENT,
        description="A higher maxConcurrent is lowered to this.",
    )
    min_interval: PositiveDuration | None = Field(
        default=None, description="A task whose slots are closer together than this is Stalled."
    )
    pools: list[Annotated[str, Field(max_length=63, pattern=NAME_PATTERN)]] | None = Field(
        default=None, max_length=64, description="A task that names another pool is Stalled."
    )


class PlannedFreeze(RuledModel):
    from_: Time = Field(alias="from", description="When it begins.")
    until: Time = Field(description="When it ends. A slot at this time runs.")
    reason: str | None = Field(
        default=None, max_length=MAX_NOTE, description="Why. Each frozen task shows this."
    )

    rules = (
        Rule(
            f"![self.from, self.until].all(t, t.matches('^{_TIME}$')) || "
            "timestamp(self.from) < timestamp(self.until)",
            lambda each: datetime.fromisoformat(each.from_) < datetime.fromisoformat(each.until),
            "the freeze ends before it starts; until must be later than from",
        ),
    )


class PolicySpec(Model):
    namespaces: list[Annotated[str, *_text_with(_IS_NAMESPACE)]] | None = Field(
        default=None,
        min_length=1,
        max_length=MAX_POLICY_NAMESPACES,
        description="The namespaces whose tasks it applies to: names, or patterns such as team-*. "
        "By default all.",
    )
    selector: LabelSelector | None = Field(
        default=None,
        description="Only tasks with these labels. Whoever may patch a task can change its labels, "
        "so use this for rules that teams opt into. By default all.",
    )
    defaults: Defaults | None = Field(
        default=None,
        description="Values for the fields that a task does not set. Of two policies, the first by "
        "name wins.",
    )
    limits: Limits | None = Field(
        default=None, description="The most that a task may ask for. The tightest policy wins."
    )
    except_: list[Days] | None = Field(
        default=None,
        alias="except",
        max_length=MAX_EXCEPT,
        description="Days with no slots, in each task's own zone: 2027-12-25, or a range such as "
        "2027-12-24/2027-12-26. They add to the task's trigger.except.",
    )
    freezes: list[PlannedFreeze] | None = Field(
        default=None,
        max_length=MAX_FREEZES,
        description="Times in which no scheduled run starts. No request can end a freeze.",
    )
