"""The answer to a request that failed: JSON for a program, a page for a person."""

import logging
from http import HTTPStatus

from aiohttp import web

from ontick.console.settings import Auth
from ontick.console.storage.database import DatabaseError
from ontick.console.web.access.identity import TOKEN_COOKIE
from ontick.console.web.access.reviews import User
from ontick.console.web.backend import BACKEND
from ontick.console.web.display.rendering import render
from ontick.console.web.errors import RequestError
from ontick.console.web.routes.sign_in import sign_in_page
from ontick.kube.errors import KubeError

log = logging.getLogger(__name__)


def failure(request: web.Request, user: User | None, cause: Exception) -> web.Response:
    error = _for_viewer(request, cause)
    wants_token = (
        error.status == HTTPStatus.UNAUTHORIZED and request.app[BACKEND].settings.auth == Auth.TOKEN
    )
    if request.path.startswith("/api/"):
        body = {"error": str(error)} | ({"parameter": error.parameter} if error.parameter else {})
        response = web.json_response(body, status=error.status)
    elif wants_token:
        problem = str(error) if request.cookies.get(TOKEN_COOKIE) else None
        response = sign_in_page(request, request.raw_path, problem)
    else:
        response = render(request, user, "error.html", status=error.status, error=error)
    if wants_token:
        response.headers["WWW-Authenticate"] = 'Bearer realm="ontick"'
    return response


def _for_viewer(request: web.Request, cause: Exception) -> RequestError:
    """Other errors may name another team's objects, so their text goes only to the log."""
    if isinstance(cause, RequestError):
        return cause
    if isinstance(cause, web.HTTPException):
        status = HTTPStatus(cause.status)
        return RequestError(status, f"{status.description}.")
    if isinstance(cause, KubeError | DatabaseError):
        log.warning("Cannot answer %s: %s", request.rel_url.raw_path, cause)
        source = "the cluster" if isinstance(cause, KubeError) else "its database"
        message = f"The console cannot read from {source} at the moment. Its log has the cause."
        return RequestError(HTTPStatus.SERVICE_UNAVAILABLE, message)
    log.error("Cannot answer %s", request.rel_url.raw_path, exc_info=cause)
    message = "This is a bug in the console. Its log has the details."
    return RequestError(HTTPStatus.INTERNAL_SERVER_ERROR, message)
