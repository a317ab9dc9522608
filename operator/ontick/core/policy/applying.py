"""What a task's policies make of its spec."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from operator import attrgetter

from pydantic.alias_generators import to_snake

from ontick.api.inheritance import Effect, Inherited
from ontick.api.scalars import format_duration, parse_duration
from ontick.api.spec import CatchUp, OnFailure, TaskSpec
from ontick.api.status import Freeze
from ontick.core.inheritance import Layer, inherited_from, with_values
from ontick.core.policy.rules import Rules
from ontick.core.schedule import source_of
from ontick.core.schedule.exclusions import Gap, parse_exclusion
from ontick.core.schedule.zones import load_zone
from ontick.core.text import head

# In Watch, the CronJob starts, retries and stops its Jobs. The task only judges and lists them.
_WATCHED = ("expect.", "historyLimit", "deadLetterLimit")
_DAYS_SHOWN = 3


def with_inherited(
    own: TaskSpec, spec: TaskSpec, layers: list[Layer], rules: Rules
) -> tuple[TaskSpec, list[Inherited]]:
    """`spec` with all that it takes from `layers` and then from its policies, and a list of that.

    `own` is the spec as written, and `spec` has any CronJob's schedule in it.
    """
    inherited = inherited_from(layers, own)
    if not rules.policies:
        return with_values(spec, inherited), inherited
    defaults = inherited_from([*layers, *rules.defaults], own)[len(inherited) :]
    inherited += _usable(spec, defaults)
    return _within_limits(with_values(spec, inherited), inherited, rules)


def _usable(spec: TaskSpec, defaults: list[Inherited]) -> list[Inherited]:
    """Without those that mean nothing to this task. One that would harm it is marked as ignored."""
    usable = []
    for each in defaults:
        if spec.only_watches and not each.field.startswith(_WATCHED):
            continue
        if spec.trigger or not each.field.startswith("trigger."):
            harm = _harm_of(each, spec)
            update = {"effect": Effect.IGNORED, "message": harm}
            usable.append(each.model_copy(update=update) if harm else each)
    return usable


def _harm_of(default: Inherited, spec: TaskSpec) -> str | None:
    field, value = default.field, default.value
    if (field, value, spec.on_failure) == ("deadLetterLimit", "0", OnFailure.HOLD):
        return "onFailure: Hold needs a dead letter"
    if (field, value) == ("catchUp", CatchUp.ALL) and spec.shares_slots:
        return "it needs cronJobRef.mode: Exclusive"
    if field == "expect.successWithin":
        source = source_of(spec.trigger)
        if source.runs_once or not spec.trigger:
            return "the task does not recur"
        if (gaps := source.intervals) and gaps.longest >= parse_duration(value):
            return f"its slots can be {format_duration(gaps.longest)} apart"
    return None


def _within_limits(
    spec: TaskSpec, inherited: list[Inherited], rules: Rules
) -> tuple[TaskSpec, list[Inherited]]:
    """`spec`, which has its defaults, within the limits and without the days off."""
    if spec.only_watches:
        return spec, inherited
    capped = list(_capped(spec, rules))
    fields = {each.field for each in capped}
    inherited = [each for each in inherited if each.field not in fields] + capped
    spec = with_values(spec, capped)
    if not (rules.days_off and spec.trigger) or source_of(spec.trigger).runs_once:
        return spec, inherited
    days = list(dict.fromkeys([*(spec.trigger.except_ or ()), *rules.days_off]))
    trigger = spec.trigger.model_copy(update={"except_": days})
    return spec.model_copy(update={"trigger": trigger}), [*inherited, _days_added(rules)]


def _capped(spec: TaskSpec, rules: Rules) -> Iterator[Inherited]:
    for field, (most, source) in rules.caps.items():
        if (asked := attrgetter(to_snake(field))(spec)) > most:
            yield Inherited(
                field=field,
                value=str(most),
                source=source,
                effect=Effect.CAPPED,
                message=f"in place of {asked}",
            )


def _days_added(rules: Rules) -> Inherited:
    days, sources = list(rules.days_off), sorted({each.source for each in rules.days_off.values()})
    more = f" and {len(days) - _DAYS_SHOWN} more" if len(days) > _DAYS_SHOWN else ""
    return Inherited(
        field="trigger.except",
        value=", ".join(days[:_DAYS_SHOWN]) + more,
        source=head(", ".join(sources), 300),
        effect=Effect.ADDED,
    )


def limit_exceeded(spec: TaskSpec, rules: Rules) -> tuple[str, str] | None:
    """The field that a limit does not allow, and why."""
    if spec.only_watches:
        return None
    limit = rules.min_interval
    if limit and (gaps := source_of(spec.trigger).intervals) and gaps.shortest < limit.value:
        return "trigger", (
            f"its slots can be {format_duration(gaps.shortest)} apart, and {limit.source} asks for "
            f"at least {format_duration(limit.value)}; run it less often"
        )
    for limits, source in rules.limits:
        if spec.pool and limits.pools is not None and spec.pool not in limits.pools:
            others = f", or use one of {head(', '.join(limits.pools), 400)}" if limits.pools else ""
            return "pool", f'{source} does not allow the pool "{spec.pool}"; remove it{others}'
    return None


def freezes_of(spec: TaskSpec, rules: Rules) -> list[Freeze]:
    """The times in which none of the task's slots starts, in order."""
    if not (rules.policies and spec.trigger) or spec.only_watches:
        return []
    freezes = list(rules.freezes)
    if source_of(spec.trigger).runs_once:
        with suppress(ValueError):  # With an unknown zone, the task is stalled.
            freezes += _days_as_freezes(rules, spec.trigger.time_zone)
    return sorted(freezes, key=lambda each: (each.from_, each.until))


def freeze_drops_slots(spec: TaskSpec) -> bool:
    """If not, it delays them."""
    return spec.catch_up != CatchUp.ALL and not source_of(spec.trigger).runs_once


def _days_as_freezes(rules: Rules, zone: str) -> Iterator[Freeze]:
    """To leave out a task's only slot would lose its work, so a day off delays that slot."""
    for days, policy in rules.days_off.items():
        gap = parse_exclusion(days, load_zone(zone))
        assert isinstance(gap, Gap)
        start, end = (datetime.fromtimestamp(each, UTC) for each in gap)
        yield Freeze(policy=policy.name, from_=start, until=end, reason=f"except {days}")
