"""Acting on one run: choosing it, asking for it, and perhaps waiting for its result."""

import asyncio
from datetime import timedelta
from typing import Any

import click

from ontick.api.model import Json
from ontick.api.reasons import Phase, RunState
from ontick.api.scalars import format_duration
from ontick.api.status import Run
from ontick.cli.cluster import flags
from ontick.cli.cluster.run_progress import show_progress
from ontick.cli.cluster.session import Session
from ontick.cli.errors import CommandError, ExitCode
from ontick.cli.options import Command
from ontick.cli.terminal.output import print_as, remark, report, say, styled
from ontick.client.connection import read_task
from ontick.client.errors import no_operator
from ontick.client.requests import ask
from ontick.client.watching import until
from ontick.views.run_words import took
from ontick.views.task_words import is_observed
from ontick.views.words import some_of


def waiting_flags(command: Command) -> Command:
    for option in (
        flags.asking,
        flags.duration("--timeout", help="Like --wait, but give up after this. The run continues."),
        click.option("-w", "--wait", is_flag=True, help="Show progress; exit 0 only on success."),
    ):
        command = option(command)
    return command


def refuse_to_wait(waiting: dict[str, Any]) -> None:
    if waiting["wait"] or waiting["timeout"]:
        raise click.UsageError("--wait and --timeout follow one run; for many, use `ontick runs`")


async def start(
    session: Session,
    task: Json,
    request: str,
    *,
    wait: bool,
    timeout: timedelta | None,  # noqa: ASYNC109 (the flag's name)
    patience: timedelta,
    reason: str | None,
    output: str | None,
) -> None:
    name = task["metadata"]["name"]
    if wait or timeout:
        await _refuse_if_stalled(session, task, patience)
    accepted = await ask(session, task, request, patience, reason)
    run_id = accepted.answer.run
    if run_id is None or not (wait or timeout):
        report(name, accepted.answer, output)
        if (status := accepted.status).phase == Phase.STALLED:
            remark(("warning: ", "yellow"), f"it waits while the task is Stalled: {status.message}")
        return
    remark((name, "bold"), f": {accepted.answer.message}")
    try:
        async with asyncio.timeout(timeout.total_seconds() if timeout else None):
            run = await show_progress(session, accepted.asked, run_id)
    except TimeoutError:
        cancel = flags.hint(session, session.namespace, f"ontick cancel {name} {run_id}")
        raise CommandError(
            f"run {run_id} has not ended within {format_duration(timeout or timedelta())}; "
            f"it continues, unless you `{cancel}`",
            ExitCode.NO_ANSWER,
        ) from None

    if output:
        print_as(output, run.to_json())
    else:
        duration = f" after {took(run, session.clock.now())}" if run.start_time else ""
        cause = f" ({run.reason})" if run.reason and run.reason.value != run.state else ""
        say((name, "bold"), f": run {run.id} ", styled(run.state), duration, cause)
    if run.state != RunState.SUCCEEDED:
        raise SystemExit(ExitCode.FAILED)


async def _refuse_if_stalled(session: Session, task: Json, patience: timedelta) -> None:
    """Its run would wait until somebody fixes the spec, and a pipeline with it."""
    if not (judged := await until(session, task, is_observed, patience)):
        raise no_operator(patience, "nothing was requested")
    if (status := read_task(judged).status).phase == Phase.STALLED:
        raise CommandError(f"the task is Stalled: {status.message}")


def only_run(name: str, runs: list[Run], noun: str) -> int:
    """The id of the one run in `runs`. Among several, it never guesses."""
    if not runs:
        raise CommandError(f"{name} has no {noun}")
    if len(runs) > 1:
        ids = some_of([str(run.id) for run in runs], 10)
        raise CommandError(f"{name} has {len(runs)} {noun}s; name one of {ids}")
    return runs[0].id
