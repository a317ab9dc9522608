"""The three kinds of `--auth`. Each names the user of a request, or refuses the request."""

import asyncio
import hmac
import re
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from ipaddress import ip_address
from pathlib import Path
from typing import Protocol, assert_never
from urllib.parse import urlsplit

from aiohttp import web
from async_lru import alru_cache

from ontick.console.errors import ConsoleError
from ontick.console.settings import Auth, Settings
from ontick.console.storage.database import Database
from ontick.console.web.access.cookie import COOKIE_NAME, LONGEST_COOKIE, CookieCipher
from ontick.console.web.access.reviews import CACHE_SECONDS, Reviews, User
from ontick.console.web.errors import RequestError

PROXY_SECRET_HEADER = "X-Ontick-Proxy-Secret"

_CACHED_TOKENS = 1024
_STRANGERS_AT_ONCE = 4
_SHORTEST_SECRET = 16
_HEADER_WORD = re.compile("[!-~]+")


class Identity(Protocol):
    async def user_of(self, request: web.Request) -> User | None:
        """None if there are no users, and the viewer sees everything. Raises RequestError."""


def identity_for(settings: Settings, reviews: Reviews, database: Database) -> Identity:
    """Raises ConsoleError if the settings would leave the console open, or unusable."""
    if settings.proxy_secret_file and settings.auth != Auth.PROXY:
        raise ConsoleError("--proxy-secret-file goes with --auth proxy")
    if settings.token_audience and settings.auth != Auth.TOKEN:
        raise ConsoleError("--token-audience goes with --auth token")
    match settings.auth:
        case Auth.NONE:
            return Loopback(settings)
        case Auth.TOKEN:
            return Tokens(reviews, CookieCipher(database), settings.token_audience)
        case Auth.PROXY:
            return Proxy(settings)
        case _:
            assert_never(settings.auth)


class Loopback:
    """Anyone on this machine. Checking Host keeps out a web site whose name points here."""

    def __init__(self, settings: Settings) -> None:
        host, port = settings.listen
        if not _is_loopback(host):
            raise ConsoleError(
                f"--auth none would show every task and log to anyone who reaches {host}:{port}; "
                "listen on 127.0.0.1, or use --auth token or --auth proxy"
            )

    async def user_of(self, request: web.Request) -> None:
        with suppress(ValueError):
            if _is_loopback(urlsplit(f"//{request.host}").hostname or ""):
                return
        message = "With --auth none, the Host header must be localhost or a loopback address."
        raise RequestError(HTTPStatus.FORBIDDEN, message)


class Tokens:
    """The viewer's Kubernetes token, from the Authorization header or the sign-in cookie."""

    def __init__(self, reviews: Reviews, cipher: CookieCipher, audience: str | None) -> None:
        self._cipher, self._audience = cipher, audience
        self._review = partial(reviews.user_of, audience=audience)
        self._review_again = alru_cache(_CACHED_TOKENS, ttl=CACHE_SECONDS)(self._review)
        self._accepted: dict[str, None] = {}
        """The tokens that passed their last review, the most recently used last."""
        self._strangers = asyncio.Semaphore(_STRANGERS_AT_ONCE)

    async def user_of(self, request: web.Request) -> User:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and token:
            return await self._owner_of(token.strip())
        if not (cookie := request.cookies.get(COOKIE_NAME)):
            message = "Send a Kubernetes token in the header Authorization: Bearer TOKEN."
            raise RequestError(HTTPStatus.UNAUTHORIZED, message)
        if not (signed_in := await self._cipher.decrypt(cookie)):
            raise RequestError(HTTPStatus.UNAUTHORIZED, "Your sign-in has ended. Sign in again.")
        return await self._owner_of(signed_in, signed_in=True)

    async def cookie_for(self, token: str) -> str:
        """Raises RequestError unless the token is accepted, and a browser can keep the cookie."""
        await self._owner_of(token)
        if len(cookie := await self._cipher.encrypt(token)) > LONGEST_COOKIE:
            message = "This token is too long for a cookie. Use a service account's token."
            raise RequestError(HTTPStatus.UNAUTHORIZED, message)
        return cookie

    async def _owner_of(self, token: str, *, signed_in: bool = False) -> User:
        user = None
        if signed_in or token in self._accepted:
            user = await self._review_again(token)
        elif _HEADER_WORD.fullmatch(token):
            # Anybody can send tokens. Theirs get few places for reviews, and none in the cache.
            async with self._strangers:
                user = await self._review(token)
        self._accepted.pop(token, None)
        if user is None:
            message = "The cluster does not accept this token. It may have expired"
            other = f", or not be for the audience {self._audience}" if self._audience else ""
            raise RequestError(HTTPStatus.UNAUTHORIZED, f"{message}{other}.")
        self._accepted[token] = None
        if len(self._accepted) > _CACHED_TOKENS:
            del self._accepted[next(iter(self._accepted))]
        return user


class Proxy:
    """The user and groups in the headers of a proxy that knows the secret."""

    def __init__(self, settings: Settings) -> None:
        if not settings.proxy_secret_file:
            raise ConsoleError(
                "--auth proxy needs --proxy-secret-file, or anyone could claim to be any user; "
                f"the proxy sends that secret in the header {PROXY_SECRET_HEADER}"
            )
        self._secret = _read_secret(settings.proxy_secret_file)
        self._settings = settings

    async def user_of(self, request: web.Request) -> User:
        settings, headers = self._settings, request.headers
        given = headers.get(PROXY_SECRET_HEADER, "")
        if not (given.isascii() and hmac.compare_digest(given, self._secret)):
            message = f"This request did not come through the proxy: {PROXY_SECRET_HEADER} is "
            raise RequestError(HTTPStatus.UNAUTHORIZED, message + "missing or wrong.")
        for header in (settings.proxy_user_header, settings.proxy_groups_header):
            if len(headers.getall(header, [])) > 1:  # One of them may be the viewer's own.
                message = f"The header {header} came twice. The proxy must replace it."
                raise RequestError(HTTPStatus.UNAUTHORIZED, message)
        if not (named := headers.get(settings.proxy_user_header)):
            message = f"The proxy must name one user, in the header {settings.proxy_user_header}."
            raise RequestError(HTTPStatus.UNAUTHORIZED, message)
        name = settings.proxy_user_prefix + named
        if _is_reserved(name):
            raise RequestError(HTTPStatus.UNAUTHORIZED, "The proxy may not name a system: user.")
        listed = headers.get(settings.proxy_groups_header, "").split(",")
        groups = [settings.proxy_groups_prefix + each for each in map(str.strip, listed) if each]
        kept = (group for group in groups if not _is_reserved(group))
        return User(name, (*kept, "system:authenticated"))


def _is_reserved(name: str) -> bool:
    """Somebody who can name a group at the identity provider must not become system:masters."""
    return name.startswith("system:")


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _read_secret(path: Path) -> str:
    try:
        secret = path.read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise ConsoleError(f"--proxy-secret-file: cannot read {path}: {error.strerror}") from None
    if len(secret) < _SHORTEST_SECRET or not _HEADER_WORD.fullmatch(secret):
        raise ConsoleError(
            f"--proxy-secret-file: {path} must hold one word of {_SHORTEST_SECRET} or more ASCII "
            "characters; make one with `openssl rand -hex 32`"
        )
    return secret
