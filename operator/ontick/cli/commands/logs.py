"""`ontick logs`."""

import asyncio
import codecs

import click

from ontick.api.reasons import RunState
from ontick.api.status import Attempt, Run
from ontick.api.task import ScheduledTask
from ontick.cli.cluster import flags
from ontick.cli.cluster.log_tails import pods_by_job
from ontick.cli.cluster.session import Session
from ontick.cli.errors import CommandError
from ontick.cli.terminal.output import remark
from ontick.client.connection import read_task
from ontick.kube.resources import PODS
from ontick.views.escaping import printable
from ontick.views.log_container import awaits_start, container_to_show
from ontick.views.run_words import last_line, outcome
from ontick.views.words import some_of

_POLL_SECONDS = 0.5


@click.command("logs")
@flags.task_name()
@click.option("--run", "run_id", type=int, metavar="ID", help="By default, the last to start.")
@click.option("--attempt", "number", type=int, metavar="N", help="By default, the run's last.")
@click.option(
    "-c", "--container", metavar="NAME", help="By default, one that failed, or the main one."
)
@click.option("-f", "--follow", is_flag=True, help="Wait for the pod, and stream until it ends.")
@click.option("--tail", type=click.IntRange(min=0), metavar="N", help="Only the last N lines.")
@click.option("--raw", is_flag=True, help="Pass control characters through, such as colours.")
@flags.on_cluster
async def command(
    session: Session,
    name: str,
    run_id: int | None,
    number: int | None,
    container: str | None,
    follow: bool,
    tail: int | None,
    raw: bool,
) -> None:
    """Print the output of an attempt.

    \b
      ontick logs report -f
      ontick logs report --run 12 --attempt 1
    """
    run, attempt, outputs = await _find(session, name, run_id, number, container, wait=follow)
    for pod_name, shown in outputs.items():
        remark(
            (f"run {run.id}, attempt {attempt.number}: pod {pod_name}, container {shown}", "dim")
        )
        query = {"container": shown, "follow": "true" if follow else None, "tailLines": tail}
        path = PODS.path(session.namespace, pod_name, "log")
        decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        async with session.client.stream(path, query, lasting=None) as body:
            async for chunk in body.iter_any():
                click.echo(chunk if raw else _safe(decoder.decode(chunk)), nl=False)


def _safe(text: str) -> bytes:
    return printable(text.replace("\r\n", "\n"), keep="\n\t").encode()


async def _find(
    session: Session,
    name: str,
    run_id: int | None,
    number: int | None,
    container: str | None,
    *,
    wait: bool,
) -> tuple[Run, Attempt, dict[str, str]]:
    """The attempt, and by pod the container to show, for the pods in which that has started."""
    told = None
    while True:
        task = read_task(await session.task(name))
        run = _run(task, run_id, waiting_too=wait)
        run_id, attempt = run.id, _attempt(run, number)
        if attempt:
            outputs, can_wait = {}, wait and not attempt.end_time
            pods = (await pods_by_job(session, session.namespace, [attempt.job]))[attempt.job]
            for pod in pods:
                shown = container or container_to_show(
                    pod, task.spec.main_container, can_wait=can_wait
                )
                if not awaits_start(pod, shown):
                    outputs[pod["metadata"]["name"]] = shown
            if outputs:
                return run, attempt, outputs
            if attempt.end_time:
                said, gone = last_line(attempt.message), attempt.exit_code is not None and not pods
                fate = "has no pod any more, so only a console can have its log" if gone else None
                raise CommandError(
                    f"attempt {attempt.number} of run {run.id} {fate or 'left no logs'}; "
                    f"it ended with {outcome(attempt)}{said and f': {said}'}"
                )
        if not wait or run.end_time:
            raise CommandError(f"run {run.id} has no output: {task.status.message}")
        if told != (told := task.status.message):
            remark((f"waiting: {told}", "dim"))
        await asyncio.sleep(_POLL_SECONDS)


def _run(task: ScheduledTask, run_id: int | None, *, waiting_too: bool) -> Run:
    runs, name = list(task.status.runs()), task.metadata.name
    if run_id is not None:
        if run := next((run for run in runs if run.id == run_id), None):
            return run
        listed = some_of([str(run.id) for run in runs], 10) or "none"
        raise CommandError(f"{name} lists no run {run_id}; it lists {listed}")
    due = [run for run in runs if run.state == RunState.DUE]
    started = [run for run in runs if run.start_time]
    if due and waiting_too and all(run.end_time for run in started):
        return due[0]
    if not started:
        raise CommandError(f"{name} lists no run that has started")
    return max(started, key=lambda run: (run.start_time, run.id))


def _attempt(run: Run, number: int | None) -> Attempt | None:
    if number is None:
        return run.attempts[-1] if run.attempts else None
    if attempt := next((each for each in run.attempts if each.number == number), None):
        return attempt
    listed = ", ".join(str(each.number) for each in run.attempts) or "none"
    raise CommandError(f"run {run.id} lists no attempt {number}; it lists {listed}")
