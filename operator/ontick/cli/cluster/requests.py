"""Asking the operator for something, by annotation, and hearing its answer."""

import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta

from ontick.api.model import Json
from ontick.api.names import REASON_PREFIX, REQUEST_PREFIX, REQUESTED_BY_PREFIX, TOKEN_PREFIXES
from ontick.api.reasons import RequestState
from ontick.api.scalars import format_duration
from ontick.api.status import UNSEEN, Answer, TaskStatus
from ontick.api.task import ScheduledTask
from ontick.cli.cluster.session import Session, read_task
from ontick.cli.cluster.watching import until
from ontick.cli.errors import CommandError, ExitCode
from ontick.cli.terminal.output import print_as, remark, say
from ontick.kube.errors import ApiError, KubeError
from ontick.kube.resources import TASKS
from ontick.views.task_words import is_observed

Waiter = Callable[
    [Session, Json, Callable[[ScheduledTask], object], timedelta], Awaitable[Json | None]
]
"""A way to wait for a version of a task, such as `until`."""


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


async def ask(
    session: Session,
    task: Json,
    value: str,
    patience: timedelta,
    reason: str | None,
    *,
    wait: Waiter = until,
) -> Accepted:
    """Put a request, wait for the answer, and take the request off again whatever happens.

    Raises CommandError unless it was accepted.
    """
    if not await wait(session, task, _takes_requests, patience):
        raise no_operator(patience, "none has seen this task yet, so nothing was requested")
    token = _new_token()
    async with _withdrawn_on_error(session, task, token):
        asked = await put_request(session, task, token, value, reason)
        answered = await wait(session, asked, lambda task: answer_to(task, token), patience)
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


async def edit_and_ask(
    session: Session,
    task: Json,
    spec: Json,
    annotations: Json,
    value: str,
    patience: timedelta,
    reason: str | None,
    *,
    wait: Waiter,
) -> Json | None:
    """Edit the spec, with a request in the same write that only records who did it and why.

    Returns the task once an operator has seen the edit, or None. The edit stays in both cases.
    """
    if not _takes_requests(read_task(task)):
        edited = await session.patch(
            TASKS, task, {"metadata": {"annotations": annotations}, "spec": spec}
        )
        return await wait(session, edited, is_observed, patience)
    token = _new_token()
    metadata = await _metadata(session, token, value, reason)
    metadata["annotations"] |= annotations

    def is_dealt_with(task: ScheduledTask) -> object:
        return is_observed(task) and (answer_to(task, token) or task.status.waiting_requests)

    async with _withdrawn_on_error(session, task, token):
        edited = await session.patch(TASKS, task, {"metadata": metadata, "spec": spec})
        seen = await wait(session, edited, is_dealt_with, patience)
    await put_request(session, task, token, None)
    return seen


async def put_request(
    session: Session, task: Json, token: str, value: str | None, reason: str | None = None
) -> Json:
    """Set the annotations of a request, or with None remove them."""
    metadata = await _metadata(session, token, value, reason)
    return await session.patch(TASKS, task, {"metadata": metadata})


async def _metadata(session: Session, token: str, value: str | None, reason: str | None) -> Json:
    values: dict[str, str | None] = dict.fromkeys(TOKEN_PREFIXES)
    if value is not None:
        user = await session.username()
        values = {REQUEST_PREFIX: value, REQUESTED_BY_PREFIX: user or None, REASON_PREFIX: reason}
    return {"annotations": {prefix + token: text for prefix, text in values.items()}}


def _new_token() -> str:
    return f"cli-{secrets.token_hex(6)}"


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
