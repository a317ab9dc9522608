"""Asking the operator for something, by annotation, and hearing its answer."""

import re
import secrets
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from ontick.api.model import Json
from ontick.api.names import (
    REASON_PREFIX,
    REQUEST_PREFIX,
    REQUESTED_BY_PREFIX,
    TOKEN_PREFIXES,
    digest,
)
from ontick.api.reasons import RequestState
from ontick.api.spec import TaskSpec
from ontick.api.status import UNSEEN, Answer, TaskStatus
from ontick.api.task import ScheduledTask
from ontick.client.connection import Connection, may_pass, read_task
from ontick.client.errors import NoAnswerError, RefusedError, no_operator
from ontick.client.watching import until
from ontick.core.requests import request_syntax
from ontick.kube.errors import ApiError, ConflictError, KubeError
from ontick.kube.resources import TASKS
from ontick.views.task_words import is_observed

Waiter = Callable[
    [Connection, Json, Callable[[ScheduledTask], object], timedelta], Awaitable[Json | None]
]
"""A way to wait for a version of a task, such as `until`."""


@dataclass(frozen=True)
class Accepted:
    answer: Answer
    asked: Json
    """The task as it was when the request had just been put, before any effect of it."""
    status: TaskStatus
    """The status that holds the answer."""


async def ask(
    connection: Connection,
    task: Json,
    value: str,
    patience: timedelta,
    reason: str | None,
    *,
    key: str | None = None,
    wait: Waiter = until,
) -> Accepted:
    """Put a request, wait for the answer, and take the request off again whatever happens.

    Requests with the same `key` start one run, for as long as the status lists that run.
    Raises RefusedError or NoAnswerError unless it was accepted.
    """
    if not (seen := await wait(connection, task, _takes_requests, patience)):
        raise no_operator(patience, "none has seen this task yet, so nothing was requested")
    token = _token(connection, key)
    async with _withdrawn_on_error(connection, task, token):
        put = _put_once if key else put_request
        asked = await put(connection, seen, token, value, reason)
        if REQUEST_PREFIX + token not in asked["metadata"].get("annotations", {}):
            return _accepted_earlier(asked, token, value)
        answered = await wait(connection, asked, lambda task: answer_to(task, token), patience)
        # The operator cannot answer a request that has gone, so this reply is its last word.
        final = read_task(answered or await put_request(connection, task, token, None))
    if answered:
        await _tidy_up(connection, task, [token])
    answer = answer_to(final, token)
    if answer is None and final.status.waiting_requests:
        await _tidy_up(connection, task, _left_behind(connection, read_task(asked), final))
        raise NoAnswerError(
            f"the request was withdrawn, as too many are ahead of it: {final.status.message}"
        )
    if answer is None:
        raise no_operator(patience, "the request was withdrawn")
    if answer.state == RequestState.REFUSED:
        raise RefusedError(answer.reason, answer.message)
    return Accepted(answer, asked, final.status)


async def _put_once(
    connection: Connection, task: Json, token: str, value: str, reason: str | None
) -> Json:
    """Like `put_request`, unless the task has that request, or a run for it."""
    metadata = await _metadata(connection, token, value, reason)
    while True:
        known = read_task(task)
        if token in known.metadata.requests or _run_for(known.status, token):
            return task
        metadata["resourceVersion"] = known.metadata.resource_version
        with suppress(ConflictError):
            return await connection.patch(TASKS, task, {"metadata": metadata})
        task = await connection.reread(task)


def _run_for(status: TaskStatus, token: str) -> int | None:
    return next((run.id for run in status.runs() if run.request == token), None)


def _accepted_earlier(task: Json, token: str, value: str) -> Accepted:
    status = read_task(task).status
    if (run := _run_for(status, token)) is None:
        raise KubeError(f"a webhook removed the annotation {REQUEST_PREFIX}{token}")
    message = f"run {run} was requested already"
    answer = Answer(token=token, value=value, state=RequestState.ACCEPTED, message=message, run=run)
    return Accepted(answer, task, status)


def _left_behind(connection: Connection, before: ScheduledTask, after: ScheduledTask) -> list[str]:
    """Our requests that stayed on the task although answered. Their programs were killed."""
    tokens = (answer.token for answer in before.status.requests if answer in after.status.requests)
    return [token for token in tokens if re.fullmatch(f"{connection.agent}-[0-9a-f]{{12,}}", token)]


async def _tidy_up(connection: Connection, task: Json, tokens: list[str]) -> None:
    """Remove answered requests. A failure here must not make the caller ask again."""
    gone = {prefix + token: None for token in tokens for prefix in TOKEN_PREFIXES}
    try:
        if gone:
            await connection.patch(TASKS, task, {"metadata": {"annotations": gone}})
    except KubeError as error:
        connection.warn(f"the annotation {REQUEST_PREFIX}{tokens[0]} remains: {error}")


async def edit_and_ask(
    connection: Connection,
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
        edited = await connection.patch(
            TASKS, task, {"metadata": {"annotations": annotations}, "spec": spec}
        )
        return await wait(connection, edited, is_observed, patience)
    token = _token(connection, None)
    metadata = await _metadata(connection, token, value, reason)
    metadata["annotations"] |= annotations

    def is_dealt_with(task: ScheduledTask) -> object:
        return is_observed(task) and (answer_to(task, token) or task.status.waiting_requests)

    async with _withdrawn_on_error(connection, task, token):
        edited = await connection.patch(TASKS, task, {"metadata": metadata, "spec": spec})
        seen = await wait(connection, edited, is_dealt_with, patience)
    await put_request(connection, task, token, None)
    return seen


async def put_request(
    connection: Connection, task: Json, token: str, value: str | None, reason: str | None = None
) -> Json:
    """Set the annotations of a request, or with None remove them."""
    metadata = await _metadata(connection, token, value, reason)
    return await connection.patch(TASKS, task, {"metadata": metadata})


async def _metadata(
    connection: Connection, token: str, value: str | None, reason: str | None
) -> Json:
    values: dict[str, str | None] = dict.fromkeys(TOKEN_PREFIXES)
    if value is not None:
        user = await connection.username()
        values = {REQUEST_PREFIX: value, REQUESTED_BY_PREFIX: user or None, REASON_PREFIX: reason}
    return {"annotations": {prefix + token: text for prefix, text in values.items()}}


def _token(connection: Connection, key: str | None) -> str:
    return f"{connection.agent}-{digest(key, 32) if key else secrets.token_hex(6)}"


def answer_to(task: ScheduledTask, token: str) -> Answer | None:
    return next((answer for answer in task.status.requests if answer.token == token), None)


def _takes_requests(task: ScheduledTask) -> bool:
    return task.status.observed_generation != UNSEEN and not task.status.inherited_requests


@asynccontextmanager
async def _withdrawn_on_error(
    connection: Connection, task: Json, token: str
) -> AsyncIterator[None]:
    """A request left behind would take effect whenever an operator next looks."""
    try:
        yield
    except BaseException as error:
        try:
            await put_request(connection, task, token, None)
        except KubeError:
            if not isinstance(error, ApiError) or may_pass(error):  # Else deleted, or not written.
                connection.warn(
                    f"the annotation {REQUEST_PREFIX}{token} may remain, and take effect"
                )
        raise


def with_values(request: str, spec: TaskSpec, values: Sequence[str]) -> str:
    """`request` and each NAME=value, quoted. Raises RefusedError if the operator would."""
    try:
        request_syntax.accepted_values(spec, request_syntax.parse_values(values))
    except request_syntax.RefusedError as refusal:
        raise RefusedError(refusal.reason, str(refusal)) from None
    return " ".join([request, *map(shlex.quote, values)])
