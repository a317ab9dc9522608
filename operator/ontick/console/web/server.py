"""The web server: its routes, and what holds for every request."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from prometheus_client import CollectorRegistry, Histogram

from ontick.console.errors import ConsoleError
from ontick.console.settings import Auth
from ontick.console.web.backend import BACKEND, Backend
from ontick.console.web.display.rendering import ASSETS
from ontick.console.web.routes.actions import press_button, replay_many, replay_plan
from ontick.console.web.routes.activity import activity_json, activity_page
from ontick.console.web.routes.failures import failure
from ontick.console.web.routes.log import log_text
from ontick.console.web.routes.overview import overview
from ontick.console.web.routes.run import run_page
from ontick.console.web.routes.runs import runs_json, runs_page
from ontick.console.web.routes.sign_in import sign_in, sign_in_form, sign_out
from ontick.console.web.routes.task import task_page
from ontick.console.web.visit import Visit

_View = Callable[[Visit], Awaitable[web.StreamResponse]]

_VIEWS: dict[str, _View] = {
    "/": overview,
    "/runs": runs_page,
    "/replay": replay_plan,
    "/activity": activity_page,
    "/tasks/{namespace}/{name}": task_page,
    "/tasks/{namespace}/{name}/runs/{id}": run_page,
    "/api/v1/runs": runs_json,
    "/api/v1/activity": activity_json,
    "/api/v1/tasks/{namespace}/{name}/runs/{id}/log": log_text,
}
_FORMS: dict[str, _View] = {
    "/tasks/{namespace}/{name}/requests": press_button,
    "/replay": replay_many,
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_ASSET_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_LARGEST_FORM = 64 * 1024
_LONGEST_HEADER = 32 * 1024  # Tokens and lists of groups can be long.


@asynccontextmanager
async def serve(
    backend: Backend, probes: Iterable[web.RouteDef], registry: CollectorRegistry
) -> AsyncIterator[None]:
    """Answer requests on `--listen` for as long as the block lasts. Raises ConsoleError."""
    runner = web.AppRunner(
        _application(backend, probes, registry),
        access_log=None,
        shutdown_timeout=1,
        handler_cancellation=True,  # Ends the reading of a live log when its reader leaves.
        max_field_size=_LONGEST_HEADER,
    )
    await runner.setup()
    host, port = backend.settings.listen
    try:
        try:
            await web.TCPSite(runner, host or None, port).start()
        except OSError as error:
            cause = error.strerror or error
            raise ConsoleError(f"cannot listen on {host}:{port}: {cause}; see --listen") from None
        yield
    finally:
        await runner.cleanup()


def _application(
    backend: Backend, probes: Iterable[web.RouteDef], registry: CollectorRegistry
) -> web.Application:
    app = web.Application(
        middlewares=[_measuring(registry), _answer_failures], client_max_size=_LARGEST_FORM
    )
    app[BACKEND] = backend
    app.on_response_prepare.append(_add_headers)
    app.add_routes(web.get(path, _for_viewers(view)) for path, view in _VIEWS.items())
    app.add_routes(web.post(path, _for_viewers(view)) for path, view in _FORMS.items())
    app.add_routes(web.get(f"/static/{name}", _asset) for name in ASSETS)
    pages = (path for path in _VIEWS if path != "/" and not path.startswith("/api/"))
    app.add_routes(web.get(f"{path}/", _without_slash) for path in pages)
    app.add_routes(probes)
    if backend.settings.auth == Auth.TOKEN:
        app.router.add_get("/sign-in", sign_in_form)
        app.add_routes([web.post("/sign-in", sign_in), web.post("/sign-out", sign_out)])
    return app


def _for_viewers(view: _View) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        backend = request.app[BACKEND]
        user = await backend.identity.user_of(request)
        try:
            return await view(Visit(request, backend, user))
        except Exception as error:
            return failure(request, user, error)

    return handle


@web.middleware
async def _answer_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Exception as error:
        return failure(request, None, error)


def _measuring(registry: CollectorRegistry) -> Middleware:
    seconds = Histogram(
        "ontick_console_request_duration_seconds",
        "How long requests took, by the pattern of their route.",
        ["route", "code"],
        buckets=(0.03, 0.1, 0.3, 1, 3),
        registry=registry,
    )

    @web.middleware
    async def measure(request: web.Request, handler: Handler) -> web.StreamResponse:
        started, resource = time.monotonic(), request.match_info.route.resource
        response = await handler(request)
        timed = request.method == "GET" and "follow" not in request.query
        if timed and resource and resource.canonical in _VIEWS:
            seconds.labels(resource.canonical, response.status).observe(time.monotonic() - started)
        return response

    return measure


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)


async def _without_slash(request: web.Request) -> web.Response:
    """aiohttp's own redirect is absolute, and so would leave the path of a proxy."""
    url = request.rel_url
    location = f"../{url.raw_parts[-2]}?{url.raw_query_string}".removesuffix("?")
    return web.Response(status=HTTPStatus.PERMANENT_REDIRECT, headers={"Location": location})


async def _asset(request: web.Request) -> web.Response:
    """A browser may keep those that it asks for with a digest in the query."""
    name = request.path.rpartition("/")[2]
    kind = _ASSET_TYPES[name.rpartition(".")[2]]
    headers = {"Cache-Control": "max-age=86400"} if request.query else {}
    return web.Response(text=ASSETS[name], content_type=kind, headers=headers)
