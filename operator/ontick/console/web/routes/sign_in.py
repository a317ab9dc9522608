"""With `--auth token`: putting a token in a cookie, since a browser cannot send the header."""

import re
from http import HTTPStatus
from urllib.parse import parse_qsl

from aiohttp import web

from ontick.console.web.access.cookie import COOKIE_NAME
from ontick.console.web.access.identity import Tokens
from ontick.console.web.backend import BACKEND
from ontick.console.web.display.rendering import render
from ontick.console.web.errors import RequestError, for_viewer

_FORM = "application/x-www-form-urlencoded"


def sign_in_page(
    request: web.Request, destination: str, problem: str | None, status: HTTPStatus
) -> web.Response:
    audience = request.app[BACKEND].settings.token_audience
    values = {"destination": destination, "problem": problem, "audience": audience}
    return render(request, None, "sign_in.html", status=status, **values)


async def sign_in_form(request: web.Request) -> web.Response:
    return sign_in_page(request, "/", None, HTTPStatus.OK)


async def sign_in(request: web.Request) -> web.Response:
    _require_own_form(request)
    identity, form = request.app[BACKEND].identity, await _read_form(request)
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
    _require_own_form(request)
    response = _redirect(_destination(await _read_form(request) if request.body_exists else {}))
    response.del_cookie(COOKIE_NAME)
    return response


async def _read_form(request: web.Request) -> dict[str, str]:
    if request.content_type != _FORM:
        raise RequestError(HTTPStatus.BAD_REQUEST, f"The form must be sent as {_FORM}.")
    try:
        return dict(parse_qsl((await request.read()).decode()))
    except (UnicodeDecodeError, web.RequestPayloadError):
        message = "The form is not in UTF-8, or does not fit its Content-Encoding."
        raise RequestError(HTTPStatus.BAD_REQUEST, message) from None


def _destination(form: dict[str, str]) -> str:
    given = form.get("destination", "")
    return given if re.fullmatch("/[!-~]*", given) else "/"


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
