"""`ontick describe`."""

from collections.abc import Iterator
from datetime import datetime

import click

from ontick.api.names import TASK_LABEL, task_label
from ontick.api.reasons import RunOrigin, RunState
from ontick.api.status import Run
from ontick.api.task import ScheduledTask
from ontick.cli import options
from ontick.cli.cluster import flags
from ontick.cli.cluster.after_task import followers_of, upstream_of
from ontick.cli.cluster.session import Session, read_task
from ontick.cli.terminal.output import Part, line, print_as, say, styled, table
from ontick.core.workload.pod import read_pod
from ontick.kube.errors import ApiError
from ontick.kube.resources import PODS
from ontick.views.advice import helpful_commands
from ontick.views.facts import declared, order_facts, progress
from ontick.views.request_words import asked_for
from ontick.views.run_words import last_line, outcome, stamp, took
from ontick.views.task_words import doubt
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
    order = order_facts(task, await upstream_of(session, task), await followers_of(session, task))
    table((), [((f"{label}:", "bold"), value) for label, value in (*_facts(task, now), *order)])
    if runs := sorted(task.status.runs(), key=lambda run: -run.id):
        say()
        table(_HEADER, (row for run in runs for row in _rows(run, now)))
    if requested := [(str(run.id), asked_for(run)) for run in runs if asked_for(run)]:
        say()
        table(("RUN", "REQUESTED"), requested)
    if task.status.dead_letters:
        _show_message(task.status.dead_letters[0])
    if advice := list(helpful_commands(task, now, await _jobs_with_logs(session, name))):
        say()
        say(("What may help:", "bold"))
        rows = [
            (flags.hint(session, session.namespace, words), (why, "dim")) for words, why in advice
        ]
        table((), rows, indent="  ")


async def _jobs_with_logs(session: Session, name: str) -> set[str]:
    selector = {"labelSelector": f"{TASK_LABEL}={task_label(name)}"}
    try:
        pods = await session.client.items(PODS.path(session.namespace), selector)
    except ApiError:  # `ontick logs` would fail in the same way.
        return set()
    return {pod.job for pod in map(read_pod, pods) if pod.has_logs}


def _facts(task: ScheduledTask, now: datetime) -> Iterator[tuple[str, Part]]:
    status = task.status
    yield "Task", f"{task.metadata.namespace}/{task.metadata.name}"
    yield from declared(task)
    yield "Phase", line(styled(status.phase), f": {status.message}" if status.message else "")
    if warning := doubt(task, now):
        yield "Warning", (warning, "red")
    yield from progress(task, now)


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
