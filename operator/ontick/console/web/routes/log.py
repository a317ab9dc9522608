"""`/api/v1/tasks/{namespace}/{name}/runs/{id}/log`: the stored log, or else the pod's."""

import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from http import HTTPStatus

from aiohttp import web

from ontick.console.errors import ConsoleError
from ontick.console.storage.tables import LogState
from ontick.console.web.access.reviews import Permission
from ontick.console.web.errors import RequestError
from ontick.console.web.parameters import RUN_NAME, Parameters, flag, number
from ontick.console.web.reading import history
from ontick.console.web.reading.fleet import model_of
from ontick.console.web.reading.history import StoredAttempt, StoredRun
from ontick.console.web.visit import Visit
from ontick.kube.errors import ApiError, KubeError
from ontick.views.escaping import plain

_RECHECK_SECONDS = 5
_MISSING = {
    LogState.OPEN: "No container has started yet.",
    LogState.NOT_KEPT: "The pod is gone, and its log was not kept, because --log-bytes was 0.",
}
_GONE = "No container started, or the pod was gone before its log could be read."


async def log_text(visit: Visit) -> web.StreamResponse:
    given = Parameters(visit.request, "attempt", "follow", "raw", *RUN_NAME)
    wanted, follow = given.get("attempt", number()), given.get("follow", flag)
    clean = str if given.get("raw", flag) else plain
    run = await _permitted_run(visit, given)
    database, pod_logs = visit.backend.database, visit.backend.pod_logs
    stored = _choose(await database.read(lambda c: history.attempts_of(c, run)), wanted, run)

    text = await database.read(lambda c: history.stored_log(c, run, stored.attempt.number))
    if text is not None:
        return web.Response(text=clean(text))
    if not visit.backend.settings.log_bytes:  # The console then has no right on pods.
        raise RequestError(HTTPStatus.NOT_FOUND, "This console reads no logs: --log-bytes is 0.")
    task = visit.backend.tasks.get(run.namespace, run.task)
    main = stored.container or (model_of(task).spec.main_container if task else None)
    if source := await pod_logs.find(run.namespace, stored.attempt.job, main):
        viewer = visit.user.name if visit.user else None
        pieces = pod_logs.read(run.namespace, *source, follow=bool(follow), viewer=viewer)
        async with aclosing(pieces):
            if await _opens(pieces):
                return await _stream(visit, given, pieces, clean)
    raise RequestError(HTTPStatus.NOT_FOUND, _MISSING.get(stored.log_state, _GONE))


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


async def _opens(pieces: AsyncGenerator[str]) -> bool:
    """False if the pod has just gone, or its container never ran."""
    try:
        await anext(pieces)
    except ApiError as error:
        if error.code in (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND):
            return False
        raise
    return True


async def _stream(
    visit: Visit, given: Parameters, pieces: AsyncGenerator[str], clean: Callable[[str], str]
) -> web.StreamResponse:
    request, checked = visit.request, time.monotonic()
    # Without the second header, NGINX holds the lines back.
    headers = {"Content-Type": "text/plain; charset=utf-8", "X-Accel-Buffering": "no"}
    response = web.StreamResponse(headers=headers)
    await response.prepare(request)
    with suppress(KubeError, RequestError, ConsoleError, ConnectionError):
        async for piece in pieces:
            # A log can be followed for days, and a token or a right may end before it does.
            if time.monotonic() - checked > _RECHECK_SECONDS:
                user = await visit.backend.identity.user_of(request)
                await _permitted_run(replace(visit, user=user), given)
                checked = time.monotonic()
            await response.write(clean(piece).encode())
        return response
    # It is too late for an error status. A broken connection tells the reader that more is due.
    if request.transport:
        request.transport.close()
    return response
