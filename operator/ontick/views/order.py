"""Which tasks follow which with `trigger.afterTask`."""

from collections.abc import Iterator, Sequence

from ontick.api.task import ScheduledTask
from ontick.views.facts import Fact
from ontick.views.run_words import stamp
from ontick.views.words import counted, some_of

_NAMES_SHOWN = 20


def order_facts(
    task: ScheduledTask, upstream: ScheduledTask | None, followers: Sequence[str]
) -> Iterator[Fact]:
    if upstream:
        status, slot = upstream.status, upstream.status.last_successful_slot
        last = f"its last successful slot is {stamp(slot)}" if slot else "no slot has succeeded yet"
        yield "Follows", f"{upstream.metadata.name}, which is {status.phase or 'new'}; {last}"
    if task.status.upstream and (waiting := task.status.upstream.waiting):
        yield "Waiting", f"{counted(len(waiting), 'slot')}, from {stamp(waiting[0].slot)}"
    if followers:
        yield "Followed by", some_of(sorted(followers), _NAMES_SHOWN)
