"""`/api/v1/tasks/{namespace}/{name}/runs/{id}/log`: the stored log, or else the pod's."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial
from http import HTTPStatus

from aiohttp import web

from ontick.console.errors import ConsoleError
from ontick.console.storage.tables import LogState
from ontick.console.web.access.reviews import Permission
from ontick.console.web.display.log_formats import Events, LogFormat, Place, Text
from ontick.console.web.errors import RequestError
from ontick.console.web.parameters import RUN_NAME, Parameters, flag, number, one_of
from ontick.console.web.reading import history
from ontick.console.web.reading.fleet import model_of
from ontick.console.web.reading.history import StoredAttempt, StoredRun
from ontick.console.web.reading.pod_logs import NoLogError, Source
from ontick.console.web.reading.stored_logs import compressed_log
from ontick.console.web.visit import Visit
from ontick.kube.errors import KubeError

_RECHECK_SECONDS = 5
_MISSING = {
    LogState.OPEN: "No container has started yet.",
    LogState.NOT_KEPT: "The pod is gone, and its log was not kept, because --log-bytes was 0.",
    LogState.DROPPED: "The pod is gone, and its log was dropped, because the database was full.",
}
_GONE = "No container started, or the pod was gone before its log could be read."


async def log_text(visit: Visit) -> web.StreamResponse:
    given = Parameters(visit.request, "attempt", "follow", "raw", "format", "after", *RUN_NAME)
    wanted, after = given.get("attempt", number()), given.get("after", Place.parse)
    follow, form = bool(given.get("follow", flag)), _format(given)
    run, database = await _permitted_run(visit, given), visit.backend.database
    attempt = _choose(await database.read(lambda c: history.attempts_of(c, run)), wanted, run)
    stored = await database.read(lambda c: compressed_log(c, run, attempt.attempt.number))

    reads_pods = visit.backend.settings.log_bytes  # Else the console has no right on pods.
    # Only the pod's log can go on exactly where a reader left it.
    if reads_pods and (stored is None or after):
        with suppress(NoLogError, *([KubeError] if stored else [])):
            return await _from_pod(visit, given, run, attempt, form, after, follow=follow)
    if stored is None:
        cause = _MISSING.get(attempt.log_state, _GONE)
        off = "This console reads no logs: --log-bytes is 0."
        raise RequestError(HTTPStatus.NOT_FOUND, cause if reads_pods else off)
    response = await _begin(visit.request, form)
    with suppress(ConnectionError):
        for text in form.stored(attempt, stored):
            await response.write(text.encode())
    return response


def _format(given: Parameters) -> LogFormat:
    raw = bool(given.get("raw", flag))
    return Events() if given.get("format", one_of(["text", "jsonl"])) == "jsonl" else Text(raw)


async def _permitted_run(visit: Visit, given: Parameters) -> StoredRun:
    named, _ = await visit.named_task(given)
    readable = await visit.visible_in(named.namespace, Permission.LOGS)
    run = await visit.named_run(given, named)
    if not run.is_within(readable):
        message = "This run is older than its namespace, so its log needs pods/log cluster-wide."
        raise RequestError(HTTPStatus.FORBIDDEN, message)
    return run


def _choose(attempts: list[StoredAttempt], wanted: int | None, run: StoredRun) -> StoredAttempt:
    for stored in reversed(attempts):
        if wanted in (None, stored.attempt.number):
            return stored
    which = f"no attempt {wanted}" if wanted else "no attempt yet"
    raise RequestError(HTTPStatus.NOT_FOUND, f"Run {run.run_id} has {which}.")


async def _find_source(visit: Visit, run: StoredRun, attempt: StoredAttempt) -> Source | None:
    task = visit.backend.tasks.get(run.namespace, run.task)
    main = attempt.container or (model_of(task).spec.main_container if task else None)
    return await visit.backend.pod_logs.find(run.namespace, attempt.attempt.job, main)


async def _from_pod(
    visit: Visit,
    given: Parameters,
    run: StoredRun,
    attempt: StoredAttempt,
    form: LogFormat,
    after: Place | None,
    *,
    follow: bool,
) -> web.StreamResponse:
    """Raises only before the response has begun."""
    find = partial(_find_source, visit, run, attempt)
    # A run whose id was given out again has lost its Job's name to the new run, too.
    if run.former or not (source := await find()):
        raise NoLogError
    offset = after.offset if after and after.source == source.name else None
    viewer = visit.user.name if visit.user else None
    pieces = visit.backend.pod_logs.read(source, offset, follow=follow, viewer=viewer)

    async def send() -> None:
        await response.write(form.live(source, first).encode())
        async for piece in pieces:
            await response.write(form.live(source, piece).encode())

    async def watch() -> None:
        """A log can be followed for days. A right may end, or another container fail, meanwhile."""
        may_switch = isinstance(form, Events) and len(source.pod["spec"]["containers"]) > 1
        while True:
            await asyncio.sleep(_RECHECK_SECONDS)
            user = await visit.backend.identity.user_of(visit.request)
            await _permitted_run(replace(visit, user=user), given)
            if may_switch and (await find() or source).name != source.name:
                return

    async with aclosing(pieces):
        first = await anext(pieces)
        response = await _begin(visit.request, form)
        with suppress(KubeError, NoLogError, RequestError, ConsoleError, ConnectionError):
            await _until_one_ends(send, watch)
            return response
    # It is too late for an error status. A broken connection tells the reader that more is due.
    if visit.request.transport:
        visit.request.transport.close()
    return response


async def _until_one_ends(*works: Callable[[], Awaitable[None]]) -> None:
    running = [asyncio.ensure_future(work()) for work in works]
    try:
        done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for each in running:
            each.cancel()
        await asyncio.gather(*running, return_exceptions=True)
    done.pop().result()


async def _begin(request: web.Request, form: LogFormat) -> web.StreamResponse:
    # Without the second header, NGINX holds the lines back.
    headers = {"Content-Type": form.content_type, "X-Accel-Buffering": "no"}
    response = web.StreamResponse(headers=headers)
    await response.prepare(request)
    return response
