"""What a task takes from a CronJob or a policy, and its freezes, in words."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby

from ontick.api.inheritance import Effect, Inherited
from ontick.api.names import POLICY_KIND
from ontick.api.status import Freeze
from ontick.views.run_words import stamp
from ontick.views.words import relative


def inherited_facts(values: Iterable[Inherited]) -> Iterator[tuple[str, str]]:
    for (source, effect), group in groupby(values, lambda each: (each.source, each.effect)):
        listed = ", ".join(
            f"{each.field} {each.value}" + (f" ({each.message})" if each.message else "")
            for each in group
        )
        way = "by" if effect in (Effect.CAPPED, Effect.ADDED) else "from"
        yield effect or "Inherited", f"{way} {source}: {listed}"


def freeze_facts(freezes: Iterable[Freeze], now: datetime) -> Iterator[tuple[str, str]]:
    for freeze in freezes:
        cause = f"by {POLICY_KIND}/{freeze.policy}" + (
            f": {freeze.reason}" if freeze.reason else ""
        )
        start, end = stamp(freeze.from_), stamp(freeze.until)
        if now < freeze.from_:
            yield "Freeze", f"from {start} ({relative(freeze.from_, now)}) until {end}, {cause}"
        elif now < freeze.until:
            yield "Frozen", f"until {end} ({relative(freeze.until, now)}), {cause}"
