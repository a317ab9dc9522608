"""Which policies select a task, and what they say together."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from ontick.api.names import POLICY_KIND
from ontick.api.policy import LabelRequirement, Limits, Operator, PolicySpec
from ontick.api.scalars import format_instant
from ontick.api.status import Freeze
from ontick.core.inheritance import Layer

T = TypeVar("T", int, timedelta)


@dataclass(frozen=True, eq=False)
class Policy:
    name: str
    spec: PolicySpec

    @property
    def source(self) -> str:
        return f"{POLICY_KIND}/{self.name}"

    def covers(self, namespace: str) -> bool:
        return any(fnmatchcase(namespace, each) for each in self.spec.namespaces or ["*"])

    def selects(self, labels: Mapping[str, str]) -> bool:
        if not (selector := self.spec.selector):
            return True
        tests = selector.match_expressions or ()
        has_labels = (selector.match_labels or {}).items() <= labels.items()
        return has_labels and all(_holds(test, labels) for test in tests)


def _holds(test: LabelRequirement, labels: Mapping[str, str]) -> bool:
    found = test.key in labels and (not test.values or labels[test.key] in test.values)
    return found == (test.operator in (Operator.IN, Operator.EXISTS))


class Limit(NamedTuple, Generic[T]):
    value: T
    source: str


@dataclass(frozen=True)
class Rules:
    """The policies of one task, in the order of their names. Many tasks share one."""

    policies: tuple[Policy, ...] = ()

    @cached_property
    def defaults(self) -> list[Layer]:
        return [
            Layer(each.source, defaults.model_dump(mode="json", exclude_unset=True))
            for each in self.policies
            if (defaults := each.spec.defaults)
        ]

    @cached_property
    def limits(self) -> list[tuple[Limits, str]]:
        """Each with its source."""
        return [(each.spec.limits, each.source) for each in self.policies if each.spec.limits]

    @cached_property
    def caps(self) -> dict[str, Limit[int]]:
        """The lowest limit for each field of a task that has one."""
        found: dict[str, Limit[int]] = {}
        for limits, source in self.limits:
            for field, most in (
                ("priority", limits.max_priority),
                ("retry.maxAttempts", limits.max_attempts),
                ("maxConcurrent", limits.max_concurrent),
            ):
                if most is not None and (field not in found or most < found[field].value):
                    found[field] = Limit(most, source)
        return found

    @cached_property
    def min_interval(self) -> Limit[timedelta] | None:
        given = (Limit(each.min_interval, name) for each, name in self.limits if each.min_interval)
        return max(given, key=lambda limit: limit.value, default=None)

    @cached_property
    def days_off(self) -> dict[str, Policy]:
        """Each entry of an `except`, in order, with a policy that has it."""
        found = {days: each for each in self.policies for days in each.spec.except_ or ()}
        return dict(sorted(found.items(), key=lambda pair: pair[0]))

    @cached_property
    def freezes(self) -> list[Freeze]:
        return [
            Freeze(
                policy=policy.name,
                from_=datetime.fromisoformat(each.from_),
                until=datetime.fromisoformat(each.until),
                reason=each.reason,
            )
            for policy in self.policies
            for each in policy.spec.freezes or ()
        ]


def freeze_in_words(freeze: Freeze) -> str:
    until, why = format_instant(freeze.until.astimezone(UTC)), freeze.reason
    return f"the freeze of {POLICY_KIND}/{freeze.policy} until {until}" + (
        f" ({why})" if why else ""
    )
