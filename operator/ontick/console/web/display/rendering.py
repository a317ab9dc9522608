"""Filling the templates. Every value is escaped, and its control characters are spelt out."""

import secrets
from http import HTTPStatus
from importlib.resources import files

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ontick.api.names import digest
from ontick.console.settings import Auth
from ontick.console.web.access.reviews import User
from ontick.console.web.acting import RunSeen
from ontick.console.web.backend import BACKEND
from ontick.console.web.display.clock import Clock, duration, zone_of
from ontick.console.web.display.links import Links
from ontick.console.web.display.states import look_of, strip
from ontick.views.escaping import plain, printable
from ontick.views.request_words import assignments
from ontick.views.run_words import outcome, stamp
from ontick.views.words import counted

_PACKAGE = "ontick.console.web"
_TOLERATED_LAG = 30

ASSETS = {file.name: file.read_text("utf-8") for file in (files(_PACKAGE) / "static").iterdir()}
_ASSETS_VERSION = digest("".join(sorted(ASSETS.values())))


def _as_text(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup) and not value.isprintable():
        return printable(value.replace("\r\n", "\n"), keep="\n\t")
    return value


_templates = Environment(
    loader=PackageLoader(_PACKAGE),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"look_of": look_of, "strip": strip, "assets_version": _ASSETS_VERSION}
_templates.filters |= {
    "assignments": assignments,
    "counted": counted,
    "duration": duration,
    "grouped": "{:,}".format,
    "outcome": outcome,
    "plain": plain,
    "as_seen": RunSeen.of,
    "stamp": stamp,
}


def clock_of(request: web.Request) -> Clock:
    return Clock(request.app[BACKEND].now(), zone_of(request))


def render(
    request: web.Request,
    user: User | None,
    template: str,
    *,
    status: HTTPStatus = HTTPStatus.OK,
    **values: object,
) -> web.Response:
    backend = request.app[BACKEND]
    html = _templates.get_template(template).render(
        clock=clock_of(request),
        links=Links.from_page(request.rel_url.raw_path),
        user=user,
        here=request.raw_path if request.method == "GET" else "/",
        form_id=secrets.token_hex(8) if backend.requests.enabled else None,
        can_sign_out=user and backend.settings.auth == Auth.TOKEN,
        loading=not backend.tasks.loaded,
        stale_since=backend.fleet.known_at() if backend.tasks.stale else None,
        behind=lag if (lag := backend.recording_lag().total_seconds()) > _TOLERATED_LAG else None,
        **values,
    )
    return web.Response(status=status, text=html, content_type="text/html")
