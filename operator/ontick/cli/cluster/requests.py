"""Asking the operator for something, by annotation, and hearing its answer."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta

from ontick.api.model import Json
from ontick.api.names import REQUEST_PREFIX
from ontick.api.reasons import RequestState
from ontick.api.scalars import format_duration
from ontick.api.status import UNSEEN, Answer, TaskStatus
from ontick.api.task import ScheduledTask
from ontick.cli.cluster.session import Session, read_task
from ontick.cli.cluster.watching import until
from ontick.cli.errors import CommandError, ExitCode
from ontick.cli.terminal.lines import remark, say
from ontick.cli.terminal.structured import print_as
from ontick.kube.errors import ApiError, KubeError
from ontick.kube.resources import TASKS


@dataclass(frozen=True)
class Accepted:
    answer: Answer
    asked: Json
    """The task as it was when the request had just been put, before any effect of it."""
    status: TaskStatus
    """The status that holds the answer."""


def no_operator(patience: timedelta, consequence: str) -> CommandError:
    return CommandError(
        f"no operator answered within {format_duration(patience)}; {consequence}",
        ExitCode.NO_ANSWER,
    )


async def ask(session: Session, task: Json, value: str, patience: timedelta) -> Accepted:
    """Put a request, wait for the answer, and take the request off again whatever happens.

    Raises CommandError unless it was accepted.
    """
    if not await until(session, task, _takes_requests, patience):
        raise no_operator(patience, "none has seen this task yet, so nothing was requested")
    token = f"cli-{secrets.token_hex(6)}"
    async with _withdrawn_on_error(session, task, token):
        asked = await put_request(session, task, token, value)
        answered = await until(session, asked, lambda task: answer_to(task, token), patience)
    # The operator cannot answer a request that has gone, so this reply is its last word.
    withdrawn = await put_request(session, task, token, None)
    final = read_task(answered or withdrawn)
    answer = answer_to(final, token)
    if answer is None and final.status.waiting_requests:
        raise CommandError(
            f"the request was withdrawn, as too many are ahead of it: {final.status.message}",
            ExitCode.NO_ANSWER,
        )
    if answer is None:
        raise no_operator(patience, "the request was withdrawn")
    if answer.state == RequestState.REFUSED:
        raise CommandError(f"refused: {answer.message}")
    return Accepted(answer, asked, final.status)


async def put_request(session: Session, task: Json, token: str, value: str | None) -> Json:
    """Set a request annotation, or with None remove it."""
    annotations = {REQUEST_PREFIX + token: value}
    return await session.patch(TASKS, task, {"metadata": {"annotations": annotations}})


def answer_to(task: ScheduledTask, token: str) -> Answer | None:
    return next((answer for answer in task.status.requests if answer.token == token), None)


def report(name: str, answer: Answer, output: str | None) -> None:
    if output:
        print_as(output, answer.to_json())
    else:
        say((name, "bold"), f": {answer.message}")


def _takes_requests(task: ScheduledTask) -> bool:
    return task.status.observed_generation != UNSEEN and not task.status.inherited_requests


@asynccontextmanager
async def _withdrawn_on_error(session: Session, task: Json, token: str) -> AsyncIterator[None]:
    """A request left behind would take effect whenever an operator next looks."""
    try:
        yield
    except BaseException as error:
        try:
            await put_request(session, task, token, None)
        except KubeError:
            if not isinstance(error, CommandError | ApiError):  # Deleted, or never written.
                remark(f"The annotation {REQUEST_PREFIX}{token} may remain, and take effect.")
        raise
