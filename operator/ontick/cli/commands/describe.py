"""`ontick describe`."""

from collections.abc import Iterator
from datetime import datetime

import click

from ontick.api.reasons import Phase, RequestState, RunOrigin, RunState
from ontick.api.status import Run
from ontick.api.task import ScheduledTask
from ontick.cli import options
from ontick.cli.cluster import flags
from ontick.cli.cluster.requests import answer_to
from ontick.cli.cluster.session import Session, read_task
from ontick.cli.terminal.lines import Part, line, say, table
from ontick.cli.terminal.runs import styled
from ontick.cli.terminal.structured import print_as
from ontick.core.schedule import one_line
from ontick.views.advice import helpful_commands
from ontick.views.run_words import last_line, outcome, stamp, took
from ontick.views.schedule_words import in_words
from ontick.views.task_words import doubt, policy, totals
from ontick.views.words import relative

_HEADER = ("RUN", "SLOT", "STATE", "ATTEMPT", "STARTED", "TOOK", "OUTCOME", "MESSAGE")


@click.command("describe")
@flags.task_name()
@options.output()
@flags.on_cluster
async def command(session: Session, name: str, output: str | None) -> None:
    """Say what a task is doing, or why it is not running, and what would help."""
    raw = await session.task(name)
    if output:
        raw["metadata"].pop("managedFields", None)
        print_as(output, raw)
        return
    task, now = read_task(raw), session.clock.now()
    table((), [((f"{label}:", "bold"), value) for label, value in _facts(task, now)])
    if runs := sorted(task.status.runs(), key=lambda run: -run.id):
        say()
        table(_HEADER, (row for run in runs for row in _rows(run, now)))
    if task.status.dead_letters:
        _show_message(task.status.dead_letters[0])
    if advice := list(helpful_commands(task)):
        say()
        say(("What may help:", "bold"))
        rows = [
            (flags.hint(session, session.namespace, words), (why, "dim")) for words, why in advice
        ]
        table((), rows, indent="  ")


def _facts(task: ScheduledTask, now: datetime) -> Iterator[tuple[str, Part]]:
    spec, status = task.spec, task.status

    def when(instant: datetime) -> str:
        return f"{stamp(instant)} ({relative(instant, now)})"

    yield "Task", f"{task.metadata.namespace}/{task.metadata.name}"
    yield "Schedule", in_words(spec.trigger)
    if spec.trigger and spec.trigger.cron:
        yield "Cron", one_line(spec.trigger)
    yield "Policy", policy(spec)
    yield "Phase", line(styled(status.phase), f": {status.message}" if status.message else "")
    if warning := doubt(task, now):
        yield "Warning", (warning, "red")
    if status.next_run_time and status.phase != Phase.HELD:
        yield "Next run", when(status.next_run_time)
    yield "Last success", when(last) if (last := status.last_successful_time) else "never"
    if skipped := status.last_skipped:
        yield "Not run", skipped.message or f"{stamp(skipped.scheduled_time)}: {skipped.reason}"
    if counts := totals(status):
        yield "Totals", counts
    for backfill in status.backfills:
        yield "Backfill", f"slots from {stamp(backfill.next)} to {stamp(backfill.to)} are to come"
    for token, value in task.metadata.requests.items():
        if (answer := answer_to(task, token)) is None:
            yield "Request", f"{token} ({value}) has no answer yet"
        elif answer.state == RequestState.REFUSED:
            yield "Request", f"{token} ({value}) was refused: {answer.message}"


def _rows(run: Run, now: datetime) -> Iterator[list[Part]]:
    origin = "" if run.origin == RunOrigin.SCHEDULE else f" ({run.origin.lower()})"
    state = line(styled(run.state))
    if run.reason and run.reason.value != run.state:
        state = line(state, f" ({run.reason})")
    elif run.state == RunState.RETRYING and run.next_attempt_time:
        state = line(state, f" {relative(max(run.next_attempt_time, now), now)}")
    about: list[Part] = [str(run.id), stamp(run.scheduled_time) + origin, state]
    if not run.attempts:
        yield [*about, "-", "-", "-", "-", ""]
    for attempt in reversed(run.attempts):
        started = relative(min(attempt.start_time, now), now) if attempt.start_time else "-"
        facts = [str(attempt.number), started, took(attempt, now), outcome(attempt)]
        yield [*about, *facts, last_line(attempt.message)]
        about = ["", "", ""]


def _show_message(run: Run) -> None:
    """The newest dead letter's message in full, where the table had to cut it."""
    message = (run.attempts[-1].message or "").strip() if run.attempts else ""
    if message != last_line(message):
        say()
        say((f"The message of run {run.id}:", "bold"))
        for text in message.split("\n"):
            say("  ", text.rstrip().expandtabs())
