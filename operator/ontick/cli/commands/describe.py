"""`ontick describe`."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import click

from ontick.api.reasons import Phase, RequestState, RunOrigin, RunState
from ontick.api.scalars import format_duration
from ontick.api.spec import Backoff, TaskSpec
from ontick.api.status import Run, TaskStatus
from ontick.api.task import ScheduledTask
from ontick.cli import options
from ontick.cli.cluster import flags
from ontick.cli.cluster.requests import answer_to
from ontick.cli.cluster.session import Session, read_task
from ontick.cli.cluster.watching import is_observed
from ontick.cli.terminal.lines import Part, line, say, table
from ontick.cli.terminal.runs import last_line, outcome, stamp, styled, took
from ontick.cli.terminal.structured import print_as
from ontick.core.schedule import one_line
from ontick.views.schedule_words import in_words
from ontick.views.words import counted, relative, roughly

_HEADER = ("RUN", "SLOT", "STATE", "ATTEMPT", "STARTED", "TOOK", "OUTCOME", "MESSAGE")
_OVERDUE = timedelta(seconds=30)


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
    if advice := list(_advice(task)):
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
    yield "Policy", _policy(spec)
    yield "Phase", line(styled(status.phase), f": {status.message}" if status.message else "")
    if doubt := _doubt(task, now):
        yield "Warning", (doubt, "red")
    if status.next_run_time and status.phase != Phase.HELD:
        yield "Next run", when(status.next_run_time)
    yield "Last success", when(last) if (last := status.last_successful_time) else "never"
    if skipped := status.last_skipped:
        yield "Not run", skipped.message or f"{stamp(skipped.scheduled_time)}: {skipped.reason}"
    if totals := _totals(status):
        yield "Totals", totals
    for backfill in status.backfills:
        yield "Backfill", f"slots from {stamp(backfill.next)} to {stamp(backfill.to)} are to come"
    for token, value in task.metadata.requests.items():
        if (answer := answer_to(task, token)) is None:
            yield "Request", f"{token} ({value}) has no answer yet"
        elif answer.state == RequestState.REFUSED:
            yield "Request", f"{token} ({value}) was refused: {answer.message}"


def _policy(spec: TaskSpec) -> str:
    retry = spec.retry
    attempts = counted(retry.max_attempts, "attempt")
    if retry.max_attempts > 1:
        growth = " and doubling" if retry.backoff == Backoff.EXPONENTIAL else ""
        attempts += f", {format_duration(retry.delay)} apart{growth}"
    parts = [spec.concurrency_policy.value, attempts]
    if spec.attempt_timeout:
        parts.append(f"at most {format_duration(spec.attempt_timeout)} each")
    if spec.pool:
        parts.append(f"pool {spec.pool}")
    return "; ".join(parts)


def _doubt(task: ScheduledTask, now: datetime) -> str | None:
    """Signs that the status is out of date, which the operator cannot report itself."""
    status = task.status
    if not is_observed(task):
        what = "the latest edit" if status.phase else "this task"
        return f"no operator has seen {what}; check that one serves this namespace"
    due = status.next_run_time
    if status.phase == Phase.SCHEDULED and due and now - due > _OVERDUE:
        return f"the next run is {roughly(now - due)} late; check that the operator is running"
    return None


def _totals(status: TaskStatus) -> str:
    counts = ((name.replace("_", " "), count) for name, count in status.counts if count)
    return ", ".join(f"{count:,} {name}" for name, count in counts)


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


def _advice(task: ScheduledTask) -> Iterator[tuple[str, str]]:
    name, spec, status = task.metadata.name, task.spec, task.status
    if status.phase == Phase.STALLED:
        yield f"kubectl edit stask {name}", "mend the spec, here or in Git"
    elif spec.cancel:
        yield f"kubectl edit stask {name}", "unset spec.cancel"
    elif spec.suspend:
        yield f"ontick resume {name}", "start scheduled runs again"
    started = [run for run in status.active if run.state in (RunState.RUNNING, RunState.RETRYING)]
    for run in started[:1]:
        yield f"ontick logs {name} --run {run.id} -f", "follow its output"
        yield f"ontick cancel {name} {run.id}", "stop it"
    for run in status.dead_letters[:1]:
        yield f"ontick logs {name} --run {run.id}", "read the output of its last attempt"
        yield f"ontick replay {name} {run.id}", "try it again"
        yield f"ontick dismiss {name} {run.id}", "give it up"
    if status.backfills:
        yield f"ontick cancel {name} backfill", "backfill no further slot"
    skipped = status.last_skipped
    if (
        skipped
        and not skipped.reason.deliberate
        and skipped.scheduled_time == status.last_schedule_time
    ):
        slot = stamp(skipped.scheduled_time)
        yield f"ontick backfill {name} {slot} {slot}", "run the slot that was missed"
    if status.phase == Phase.IDLE:
        yield f"ontick run {name}", "run it now"
