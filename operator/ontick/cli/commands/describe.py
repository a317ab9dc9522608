"""`ontick describe`."""

from collections.abc import Iterator
from datetime import datetime

import click

from ontick.api.model import Json
from ontick.api.reasons import AttemptReason, RunOrigin, RunState
from ontick.api.status import Attempt, Run
from ontick.api.task import ScheduledTask
from ontick.cli import options
from ontick.cli.cluster import flags
from ontick.cli.cluster.after_task import followers_of, upstream_of
from ontick.cli.cluster.log_tails import LogTails, Tail, read_tails
from ontick.cli.cluster.session import Session
from ontick.cli.terminal.output import Part, line, print_as, say, styled, table
from ontick.client.connection import read_task
from ontick.core.text import head
from ontick.views.about import about
from ontick.views.advice import helpful_commands
from ontick.views.facts import declared, order_facts, progress
from ontick.views.problems import Health
from ontick.views.request_words import asked_for
from ontick.views.run_words import last_line, outcome, stamp, took
from ontick.views.task_words import is_observed
from ontick.views.words import relative

_HEADER = ("RUN", "SLOT", "STATE", "ATTEMPT", "STARTED", "TOOK", "OUTCOME", "MESSAGE")
_LONGEST_LINE = 500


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
    order = order_facts(task, await upstream_of(session, task), await followers_of(session, task))
    facts = (*_facts(raw, task, now), *order)
    table((), [((f"{label}:", "bold"), value) for label, value in facts])
    attempts = (each for run in task.status.runs() for each in reversed(run.attempts))
    tails = await read_tails(session, ((task, attempt) for attempt in attempts))
    if runs := sorted(task.status.runs(), key=lambda run: -run.id):
        say()
        table(_HEADER, (row for run in runs for row in _rows(task, run, tails, now)))
    if requested := [(str(run.id), asked_for(run)) for run in runs if asked_for(run)]:
        say()
        table(("RUN", "REQUESTED"), requested)
    retrying = [run for run in task.status.active if run.state == RunState.RETRYING]
    for run in (*retrying[:1], *task.status.dead_letters[:1]):
        if run.attempts and (tail := tails.of(task, run.attempts[-1])):
            _show_failure(run, run.attempts[-1], tail)
    jobs_with_logs = {job for (_, job), tail in tails.by_job.items() if tail.exists}
    if advice := list(helpful_commands(task, now, jobs_with_logs)):
        say()
        say(("What may help:", "bold"))
        rows = [
            (flags.hint(session, session.namespace, words), (why, "dim")) for words, why in advice
        ]
        table((), rows, indent="  ")


def _facts(raw: Json, task: ScheduledTask, now: datetime) -> Iterator[tuple[str, Part]]:
    status = task.status
    yield "Task", f"{task.metadata.namespace}/{task.metadata.name}"
    found = about(raw)
    texts = {"Description": found.description, "Owner": found.owner, "Runbook": found.runbook}
    yield from ((label, text) for label, text in texts.items() if text)
    yield from declared(task)
    yield "Phase", line(styled(status.phase), f": {status.message}" if status.message else "")
    for problem in Health.of(raw).problems(now):
        since = f" since {stamp(problem.since)} ({relative(min(problem.since, now), now)})"
        yield "Problem", line((problem.type.value, "red"), since, f": {problem.message}")
    if not is_observed(task):
        what = "the latest edit" if status.phase else "this task"
        yield (
            "Warning",
            (f"no operator has seen {what}; check that one serves this namespace", "red"),
        )
    yield from progress(task, now)


def _rows(task: ScheduledTask, run: Run, tails: LogTails, now: datetime) -> Iterator[list[Part]]:
    origin = (
        ""
        if run.origin == RunOrigin.SCHEDULE
        else f" ({run.origin})"
        if run.origin == RunOrigin.CRON_JOB
        else f" ({run.origin.lower()})"
    )
    state = line(styled(run.state))
    if run.reason and run.reason.value != run.state:
        state = line(state, f" ({run.reason})")
    elif run.state == RunState.RETRYING and run.next_attempt_time:
        state = line(state, f" {relative(max(run.next_attempt_time, now), now)}")
    of_run: list[Part] = [str(run.id), stamp(run.scheduled_time) + origin, state]
    if not run.attempts:
        yield [*of_run, "-", "-", "-", "-", ""]
    for attempt in reversed(run.attempts):
        started = relative(min(attempt.start_time, now), now) if attempt.start_time else "-"
        facts = [str(attempt.number), started, took(attempt, now), outcome(attempt)]
        yield [*of_run, *facts, tails.cell(task, attempt)]
        of_run = ["", "", ""]


def _show_failure(run: Run, attempt: Attempt, tail: Tail) -> None:
    """The message in full, where the table had to cut it, and the end of the log."""
    message, log = (attempt.message or "").strip(), f"of run {run.id}, attempt {attempt.number}"
    if message != last_line(message) and not tail.text.endswith(message):
        _show_text(f"The message of run {run.id}:", message)
    if tail.text:
        _show_text(f"The end of the log {log}:", tail.text)
    elif attempt.reason != AttemptReason.NEVER_STARTED:
        say()
        say((f"No log {log}:", "bold"), f" {tail.why_none}")


def _show_text(title: str, text: str) -> None:
    say()
    say((title, "bold"))
    for each in text.split("\n"):
        say("  ", head(each.rstrip().expandtabs(), _LONGEST_LINE))
