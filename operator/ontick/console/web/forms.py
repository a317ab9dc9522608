"""Reading a form that a browser has posted."""

from http import HTTPStatus
from urllib.parse import parse_qsl

from aiohttp import web
from multidict import MultiDict

from ontick.console.web.errors import RequestError

_FORM = "application/x-www-form-urlencoded"


async def read_own_form(request: web.Request) -> MultiDict[str]:
    """No other site may send one for a viewer. Only HTTPS and localhost get Sec-Fetch-Site."""
    if site := request.headers.get("Sec-Fetch-Site"):
        own = site == "same-origin"
    else:
        origin = request.headers.get("Origin")
        own = origin is None or origin.partition("://")[2] == request.host
    if not own:
        raise RequestError(HTTPStatus.FORBIDDEN, "This form was sent from another site.")
    if not request.body_exists:
        return MultiDict()
    if request.content_type != _FORM:
        raise RequestError(HTTPStatus.BAD_REQUEST, f"The form must be sent as {_FORM}.")
    try:
        return MultiDict(parse_qsl((await request.read()).decode()))
    except (UnicodeDecodeError, web.RequestPayloadError):
        message = "The form is not in UTF-8, or does not fit its Content-Encoding."
        raise RequestError(HTTPStatus.BAD_REQUEST, message) from None
