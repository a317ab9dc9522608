"""The answer to a request that failed: JSON for a program, a page for a person."""

from http import HTTPStatus

from aiohttp import web

from ontick.console.settings import Auth
from ontick.console.web.access.cookie import COOKIE_NAME
from ontick.console.web.access.reviews import User
from ontick.console.web.backend import BACKEND
from ontick.console.web.display.rendering import render
from ontick.console.web.errors import for_viewer
from ontick.console.web.routes.sign_in import sign_in_page


def failure(request: web.Request, user: User | None, cause: Exception) -> web.Response:
    error = for_viewer(request, cause)
    wants_token = (
        error.status == HTTPStatus.UNAUTHORIZED and request.app[BACKEND].settings.auth == Auth.TOKEN
    )
    if request.path.startswith("/api/") and "text/html" not in request.headers.get("Accept", ""):
        body = {"error": str(error)} | ({"parameter": error.parameter} if error.parameter else {})
        response = web.json_response(body, status=error.status)
    elif wants_token:
        problem = str(error) if request.cookies.get(COOKIE_NAME) else None
        response = sign_in_page(
            request, request.raw_path if request.method == "GET" else "/", problem, error.status
        )
        response.del_cookie(COOKIE_NAME)  # One from version 0.2 is the token itself.
    else:
        response = render(request, user, "error.html", status=error.status, error=error)
    if wants_token:
        response.headers["WWW-Authenticate"] = 'Bearer realm="ontick"'
    return response
