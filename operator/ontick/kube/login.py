"""Credentials, from the kubeconfig or the pod's service account, kept fresh."""

import asyncio
import logging
import math
import os
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from kubernetes.aio import config
from kubernetes.aio.client import Configuration
from kubernetes.aio.config.incluster_config import SERVICE_TOKEN_FILENAME

from ontick.api.model import Json
from ontick.kube.errors import LoginError
from ontick.kube.exec_plugin import Issued
from ontick.kube.kubeconfig import Context, Headers, impersonation_headers, read_context
from ontick.kube.proxies import Route
from ontick.kube.tls import tls_context

log = logging.getLogger(__name__)

_REREAD_SECONDS = 60  # Tokens and certificates in files rotate.
_RENEW_AFTER = 0.8  # Of the lifetime that a plugin states.
_RETRY_SECONDS = 10
_LOAD_TIMEOUT = 120  # An exec plugin may wait for a person to sign in.


@dataclass(frozen=True, kw_only=True, eq=False)
class Credentials:
    headers: Headers = field(repr=False)
    tls: ssl.SSLContext
    renew_at: float
    expires_at: float
    """Both on the monotonic clock."""


class Login:
    """One identity at one API server."""

    configuration: Configuration
    """The server."""
    route: Route
    namespace: str
    """The context's namespace, or the pod's own."""
    advice: str | None
    """What to do if the API server refuses the credentials."""
    latest: Credentials

    def __init__(
        self,
        kubeconfig: str | None,
        context: str | None,
        acting_as: Json | None,
        monotonic: Callable[[], float],
    ) -> None:
        self._acting_as = acting_as or {}
        self._kubeconfig, self._context, self._monotonic = _locate(kubeconfig), context, monotonic
        self._server: str | None = None
        self._renewal: asyncio.Task[None] | None = None

    @classmethod
    async def load(
        cls,
        kubeconfig: str | None = None,
        context: str | None = None,
        *,
        acting_as: Json | None = None,
        monotonic: Callable[[], float] = time.monotonic,
    ) -> "Login":
        """`acting_as` has the fields `as`, `as-groups` and `as-uid` of a kubeconfig's user."""
        login = cls(kubeconfig, context, acting_as, monotonic)
        await login._read()
        return login

    @property
    def in_cluster(self) -> bool:
        return self._kubeconfig is None

    async def credentials(self) -> Credentials:
        """Those to use now. A slow plugin holds up no request while the last ones are good."""
        now = self._monotonic()
        if now >= self.latest.renew_at:
            if self._renewal is None or self._renewal.done():
                self._renewal = asyncio.create_task(self._renew())
            if now >= self.latest.expires_at:
                await asyncio.shield(self._renewal)
        return self.latest

    def expire(self, refused: Credentials) -> None:
        """The API server refused these: get new ones before the next request."""
        if refused is self.latest:
            self.latest = replace(refused, renew_at=-math.inf, expires_at=-math.inf)

    async def _renew(self) -> None:
        """The last credentials may well be good still. If they are not, a 401 brings us back."""
        try:
            await self._read()
        except LoginError as error:
            log.warning("Keeping the last credentials: %s", error)
            self.latest = replace(self.latest, renew_at=self._monotonic() + _RETRY_SECONDS)

    async def _read(self) -> None:
        try:
            if self._kubeconfig is None:
                context = _service_account(self._acting_as)
            else:
                async with asyncio.timeout(_LOAD_TIMEOUT):
                    context = await read_context(self._kubeconfig, self._context, self._acting_as)
            if self._server not in (None, context.configuration.host):
                raise ValueError("it now names another server; restart to use that one")
            self.latest = self._credentials_of(context)
        except Exception as error:  # The loader raises whatever a malformed file leads it to.
            source = self._kubeconfig or "the pod's service account"
            cause = " ".join(str(error).split()) or type(error).__name__
            raise LoginError(f"no cluster: cannot use {source}: {cause}") from None
        # Stay on this cluster even if someone switches the file's current context.
        self._context, self._server = context.name, context.configuration.host
        self.configuration, self.route = context.configuration, context.route
        self.namespace, self.advice = context.namespace, context.advice

    def _credentials_of(self, context: Context) -> Credentials:
        issued, now = context.issued, self._monotonic()
        authorization = context.configuration.api_key.get("BearerToken", "").strip()
        if issued and issued.token:
            authorization = f"Bearer {issued.token}"
        lifetime = _lifetime(issued) if issued else math.inf
        headers = [("Authorization", authorization)] if authorization else []
        return Credentials(
            headers=(*headers, *context.impersonation),
            tls=tls_context(context.configuration, issued.certificate_and_key if issued else None),
            renew_at=now + (max(lifetime * _RENEW_AFTER, 1) if issued else _REREAD_SECONDS),
            expires_at=now + lifetime,
        )


def _lifetime(issued: Issued) -> float:
    """An expiry in the past means that a clock is wrong, so then only a 401 can tell."""
    left = issued.expiry.timestamp() - time.time() if issued.expiry else 0
    return left if left > 0 else math.inf


def _service_account(acting_as: Json) -> Context:
    configuration = Configuration()
    config.load_incluster_config(configuration, try_refresh_token=False)
    namespace = Path(SERVICE_TOKEN_FILENAME).with_name("namespace").read_text()
    return Context(None, namespace, configuration, impersonation=impersonation_headers(acting_as))


def _locate(kubeconfig: str | None) -> str | None:
    """The kubeconfig files that kubectl would read, or None for the pod's service account."""
    named = kubeconfig or os.environ.get("KUBECONFIG")
    files = named or str(Path("~/.kube/config").expanduser())
    if any(Path(file).is_file() for file in files.split(os.pathsep)):
        return files
    if not named and "KUBERNETES_SERVICE_HOST" in os.environ:
        return None
    raise LoginError(f"no cluster: there is no kubeconfig at {files}; set KUBECONFIG")
