"""The labelled facts about a task that `describe` and the console's task page both list."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from ontick.api.limits import MAX_REQUEST_VALUE
from ontick.api.reasons import RequestState
from ontick.api.scalars import format_duration
from ontick.api.spec import Expect
from ontick.api.task import ScheduledTask
from ontick.core.schedule import one_line
from ontick.core.text import head
from ontick.views.following import following_facts, trigger_in_force
from ontick.views.pauses import suspensions
from ontick.views.policies import freeze_facts, inherited_facts
from ontick.views.request_words import asked_for, declaration, with_requester
from ontick.views.run_words import stamp
from ontick.views.schedule_words import in_words
from ontick.views.task_words import policy, totals
from ontick.views.timeline import next_start
from ontick.views.words import counted, relative, some_of

Fact = tuple[str, str]


def declared(task: ScheduledTask, *, name_utc: bool = False) -> Iterator[Fact]:
    """What the spec asks for."""
    spec, trigger = task.spec, trigger_in_force(task)
    yield from following_facts(task)
    yield "Schedule", in_words(trigger, name_utc=name_utc)
    if trigger and trigger.cron:
        yield "Cron", one_line(trigger)
    if trigger and trigger.except_:
        yield "Except", ", ".join(text.strip() for text in trigger.except_)
    yield "Policy", policy(spec)
    if spec.ttl_after_finished is not None:
        yield "Deleted", f"{format_duration(spec.ttl_after_finished)} after it has finished"
    if expected := _expected(spec.expect or Expect()):
        yield "Expect", expected
    yield from inherited_facts(task.status.inherited or ())
    for parameter in spec.parameters or ():
        yield "Parameter", declaration(parameter)


def _expected(expect: Expect) -> str:
    limits = {"a success": expect.success_within, "each run to end": expect.finish_within}
    parts = [f"{what} within {format_duration(t)}" for what, t in limits.items() if t]
    if expect.failures_in_a_row:
        parts.append(f"Failing after {counted(expect.failures_in_a_row, 'failed run')} in a row")
    return "; ".join(parts)


def progress(task: ScheduledTask, now: datetime) -> Iterator[Fact]:
    """What has happened, and what is to come."""
    status = task.status

    def when(instant: datetime) -> str:
        return f"{stamp(instant)} ({relative(instant, now)})"

    for suspension in suspensions(task, now):
        yield "Suspended", suspension
    yield from freeze_facts(status.freezes or (), now)
    if status.skip:
        yield "Skip", with_requester("the next slot gets no run", status.skip)
    if start := next_start(task, now):
        yield "Next run", when(start)
    yield "Last success", when(last) if (last := status.last_successful_time) else "never"
    if skipped := status.last_skipped:
        yield "Not run", skipped.message or f"{stamp(skipped.scheduled_time)}: {skipped.reason}"
    if counts := totals(status):
        yield "Totals", counts
    for backfill in status.backfills:
        slots = f"slots from {stamp(backfill.next)} to {stamp(backfill.to)} are to come"
        yield "Backfill", "; ".join(filter(None, (slots, asked_for(backfill))))
    answers = {answer.token: answer for answer in status.requests}
    for token, value in task.metadata.requests.items():
        if (answer := answers.get(token)) is None:
            yield "Request", f"{token} ({head(value, MAX_REQUEST_VALUE)}) has no answer yet"
            continue
        if answer.state == RequestState.REFUSED:
            yield "Request", f"{token} ({answer.value}) was refused: {answer.message}"
        if answer.ignored_value is not None:
            ignored = f"{token} ({answer.ignored_value}) is ignored"
            yield "Request", f"{ignored}: that token asked for ({answer.value}); use a new token"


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
