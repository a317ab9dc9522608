"""With `--auth token`: putting a token in a cookie, since a browser cannot send the header.

The cookie holds the token itself. So the console stores nothing, and any replica can answer.
"""

import re
from http import HTTPStatus

from aiohttp import web

from ontick.console.web.access.identity import TOKEN_COOKIE, Tokens
from ontick.console.web.backend import BACKEND
from ontick.console.web.display.rendering import render
from ontick.console.web.errors import RequestError

_LONGEST_TOKEN = 4000  # Browsers drop a cookie of more than 4096 bytes.


def sign_in_page(request: web.Request, destination: str, problem: str | None) -> web.Response:
    status = HTTPStatus.UNAUTHORIZED
    values = {"destination": destination, "problem": problem}
    return render(request, None, "sign_in.html", status=status, **values)


async def sign_in(request: web.Request) -> web.Response:
    _require_own_form(request)
    backend, form = request.app[BACKEND], await request.post()
    token = str(form.get("token", "")).strip().removeprefix("Bearer ")
    destination = str(form.get("destination", ""))
    if not re.fullmatch("/[!-~]*", destination):
        destination = "/"
    if len(token) > _LONGEST_TOKEN:
        problem = (
            f"A browser cannot keep a token of more than {_LONGEST_TOKEN} characters. "
            "Use a service account's token."
        )
        return sign_in_page(request, destination, problem)
    assert isinstance(backend.identity, Tokens)
    try:
        await backend.identity.owner_of(token)
    except RequestError as error:
        return sign_in_page(request, destination, str(error))
    response = _redirect(destination)
    https = request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(TOKEN_COOKIE, token, httponly=True, samesite="Lax", secure=https or None)
    return response


async def sign_out(request: web.Request) -> web.Response:
    _require_own_form(request)
    response = _redirect("/")
    response.del_cookie(TOKEN_COOKIE)
    return response


def _redirect(path: str) -> web.Response:
    """The dot makes any path relative, so it cannot lead to another site."""
    return web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": f".{path}"})


def _require_own_form(request: web.Request) -> None:
    """No other site may sign a viewer in or out. Only HTTPS and localhost get Sec-Fetch-Site."""
    if site := request.headers.get("Sec-Fetch-Site"):
        own = site == "same-origin"
    else:
        origin = request.headers.get("Origin")
        own = origin is None or origin.partition("://")[2] == request.host
    if not own:
        raise RequestError(HTTPStatus.FORBIDDEN, "This form was sent from another site.")
