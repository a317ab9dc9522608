"""The SchedulePolicies of an input: their own faults, and what they do to its tasks."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import NamedTuple

from ontick.api import names
from ontick.api.inheritance import Effect, Inherited
from ontick.api.policy import PolicySpec
from ontick.api.scalars import format_instant
from ontick.api.spec import TaskSpec
from ontick.api.status import Freeze
from ontick.core.policy.applying import (
    freeze_drops_slots,
    freezes_of,
    limit_exceeded,
    with_inherited,
)
from ontick.core.policy.rules import Policy, Rules, freeze_in_words
from ontick.core.schedule import TriggerError, schedule_of, source_of
from ontick.core.text import plural
from ontick.manifests import nested
from ontick.manifests.checks import schema
from ontick.manifests.checks.followed import FollowedCronJobs
from ontick.manifests.checks.job_fields import check_fields
from ontick.manifests.documents import Manifest
from ontick.manifests.faults import Fault, unknown_top_level

_SECOND = timedelta(seconds=1)
_DAYS_AHEAD = timedelta(days=90)


def is_policy(manifest: Manifest) -> bool:
    """Other projects have a kind of this name too."""
    return manifest.kind.lower() == names.POLICY_KIND.lower() and "ontick" in manifest.group


class Governed(NamedTuple):
    """A task under its policies."""

    spec: TaskSpec
    inherited: list[Inherited]
    rules: Rules
    follows_schedule: bool

    @property
    def freezes(self) -> list[Freeze]:
        return freezes_of(self.spec, self.rules)


class Policies:
    def __init__(self) -> None:
        self._by_name: dict[str, Policy] = {}

    def __len__(self) -> int:
        return len(self._by_name)

    def add(self, manifest: Manifest, now: datetime) -> list[Fault]:
        """Returns its faults. One with errors is applied to no task."""
        name, written = manifest.metadata("name"), manifest.data.get("spec")
        spec, faults = None, [Fault(("spec",), "is required")]
        if written is not None:
            spec, faults = schema.parse(PolicySpec, written, ("spec",))
        self._by_name[name] = Policy(name, spec or PolicySpec())
        return [*_check_envelope(manifest), *faults, *(_check_days(spec, now) if spec else ())]

    def govern(
        self, task: Manifest, own: TaskSpec, followed: FollowedCronJobs, namespace: str = "default"
    ) -> Governed:
        """`namespace` is for a task that names none."""
        namespace = task.metadata("namespace") or namespace
        labels = nested.get(task.data, ("metadata", "labels")) or {}
        by_name = (self._by_name[name] for name in sorted(self._by_name))
        rules = Rules(
            tuple(each for each in by_name if each.covers(namespace) and each.selects(labels))
        )
        spec = own.model_copy(update={"trigger": followed.trigger_of(task, own)})
        return Governed(*with_inherited(own, spec, [], rules), rules, own.follows_schedule)

    def faults_of(
        self, tasks: list[tuple[Manifest, TaskSpec]], followed: FollowedCronJobs, now: datetime
    ) -> Iterator[tuple[Manifest, Fault]]:
        for task, spec in tasks if self._by_name else ():
            governed = self.govern(task, spec, followed)
            yield from ((task, fault) for fault in _check_task(task, governed, now))


def _check_envelope(policy: Manifest) -> Iterator[Fault]:
    for field, value in (("apiVersion", names.API_VERSION), ("kind", names.POLICY_KIND)):
        if policy.data.get(field) != value:
            yield Fault((field,), f"must be {value}")
    yield from unknown_top_level(policy.data)
    yield from check_fields(policy.data.get("metadata") or {}, "ObjectMeta", ("metadata",))
    if not policy.metadata("name"):
        yield Fault(("metadata", "name"), "is required")
    if policy.metadata("namespace"):
        message = "has no effect, since a policy is for the whole cluster; use spec.namespaces"
        yield Fault(("metadata", "namespace"), message, warning=True)


def _check_days(spec: PolicySpec, now: datetime) -> Iterator[Fault]:
    last = max((days[-10:] for days in spec.except_ or ()), default=None)
    if last and date.fromisoformat(last) < now.date() + _DAYS_AHEAD:
        message = f"ends with {last}, under {_DAYS_AHEAD.days} days from now; add the next year's"
        yield Fault(("spec", "except"), message, warning=True)


def _check_task(manifest: Manifest, task: Governed, now: datetime) -> Iterator[Fault]:
    if exceeded := limit_exceeded(task.spec, task.rules):
        yield Fault(("spec", exceeded[0]), exceeded[1])
    for each in task.inherited:
        path = ("spec", *each.field.split("."))
        if each.effect == Effect.IGNORED:
            message = f"the default {each.value} of {each.source} is ignored: {each.message}"
            yield Fault(path, message, warning=True)
        elif each.effect == Effect.CAPPED and nested.get(manifest.data, path) is not None:
            yield Fault(path, f"{each.source} sets {each.value} {each.message}", warning=True)
    yield from _dropped_slots(task, now)


def _dropped_slots(task: Governed, now: datetime) -> Iterator[Fault]:
    trigger, source = task.spec.trigger, source_of(task.spec.trigger)
    if not (trigger and source.can_backfill) or not freeze_drops_slots(task.spec):
        return
    try:
        schedule = schedule_of(trigger, created=now)
    except TriggerError:
        return
    for freeze in task.freezes:
        if slots := schedule.span(max(freeze.from_ - _SECOND, now), freeze.until - _SECOND):
            first, last = (format_instant(each) for each in (slots.first, slots.last))
            which = f"{plural(slots.size, 'slot')} from {first} to {last}"
            which = f"the slot of {first}" if slots.size == 1 else which
            message = f"{freeze_in_words(freeze)} drops {which}; with catchUp: All none is dropped"
            yield Fault(("spec", "trigger"), message, warning=True)
