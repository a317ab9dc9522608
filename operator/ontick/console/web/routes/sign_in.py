"""With `--auth token`: putting a token in a cookie, since a browser cannot send the header."""

import re
from collections.abc import Mapping
from http import HTTPStatus

from aiohttp import web

from ontick.console.web.access.cookie import COOKIE_NAME
from ontick.console.web.access.identity import Tokens
from ontick.console.web.backend import BACKEND
from ontick.console.web.display.rendering import render
from ontick.console.web.errors import for_viewer
from ontick.console.web.forms import read_own_form


def sign_in_page(
    request: web.Request, destination: str, problem: str | None, status: HTTPStatus
) -> web.Response:
    audience = request.app[BACKEND].settings.token_audience
    values = {"destination": destination, "problem": problem, "audience": audience}
    return render(request, None, "sign_in.html", status=status, **values)


async def sign_in_form(request: web.Request) -> web.Response:
    return sign_in_page(request, "/", None, HTTPStatus.OK)


async def sign_in(request: web.Request) -> web.Response:
    identity, form = request.app[BACKEND].identity, await read_own_form(request)
    assert isinstance(identity, Tokens)
    destination = _destination(form)
    try:
        cookie = await identity.cookie_for(form.get("token", "").strip().removeprefix("Bearer "))
    except Exception as cause:
        error = for_viewer(request, cause)
        return sign_in_page(request, destination, str(error), error.status)
    response = _redirect(destination)
    https = request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(COOKIE_NAME, cookie, httponly=True, samesite="Lax", secure=https or None)
    return response


async def sign_out(request: web.Request) -> web.Response:
    """The page that the viewer was on then asks for a token, so another account can open it."""
    response = _redirect(_destination(await read_own_form(request)))
    response.del_cookie(COOKIE_NAME)
    return response


def _destination(form: Mapping[str, str]) -> str:
    given = form.get("destination", "")
    return given if re.fullmatch("/[!-~]*", given) else "/"


def _redirect(path: str) -> web.Response:
    """The dot makes any path relative, so it cannot lead to another site."""
    return web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": f".{path}"})
