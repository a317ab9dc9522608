"""The proxy on the way to an API server, chosen as kubectl chooses it."""

import re
import ssl
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import aiohttp
import aiohttp_socks
from requests.utils import get_environ_proxies

from ontick.api.model import Json

_LOOPBACK = r"localhost|127(\.[0-9]+){3}|::1"
_SOCKS_PORT = 1080


@dataclass(frozen=True)
class Route:
    """At most one of the two is set. Each may hold a password."""

    http_proxy: str | None = field(default=None, repr=False)
    socks_proxy: SplitResult | None = field(default=None, repr=False)

    def connector(self, tls: ssl.SSLContext) -> aiohttp.TCPConnector:
        """It has no limit, because callers bound their own concurrency."""
        if not (proxy := self.socks_proxy):
            return aiohttp.TCPConnector(limit=0, ssl=tls)
        return _SocksConnector(
            proxy.hostname or "",
            proxy.port or _SOCKS_PORT,
            username=unquote(proxy.username or ""),
            password=unquote(proxy.password or ""),
            rdns=True,
            limit=0,
            ssl=tls,
        )


class _SocksConnector(aiohttp_socks.ProxyConnector):
    """It fails with aiohttp's errors, as a direct connection does."""

    async def connect(self, *args: Any, **options: Any) -> aiohttp.connector.Connection:
        try:
            return await super().connect(*args, **options)
        except (
            aiohttp_socks.ProxyConnectionError,
            aiohttp_socks.ProxyError,
            aiohttp_socks.ProxyTimeoutError,
            EOFError,
        ) as error:
            raise aiohttp.ClientConnectionError(f"the SOCKS proxy failed: {error}") from None


def route_to(cluster: Json) -> Route:
    """`cluster` is an entry of a kubeconfig. Raises ValueError."""
    if not (server := cluster.get("server")):
        raise ValueError("its cluster names no server")
    url, proxy = urlsplit(server), cluster.get("proxy-url")
    if not proxy and not re.fullmatch(_LOOPBACK, url.hostname or ""):
        proxy = get_environ_proxies(server).get(url.scheme)
    if not proxy:
        return Route()
    parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    source = "proxy-url" if cluster.get("proxy-url") else f"{url.scheme.upper()}_PROXY"
    if parts.scheme not in ("http", "https", "socks5", "socks5h"):
        raise ValueError(f"{source} names a {parts.scheme} proxy; use http, https or socks5")
    try:
        complete = parts.hostname and parts.port != 0
    except ValueError:  # Its message may quote a part of the password.
        complete = False
    if not complete:
        raise ValueError(f"{source} has no valid host and port")
    if parts.scheme.startswith("http"):
        return Route(http_proxy=parts.geturl())
    if cluster.get("tls-server-name") not in (None, "", url.hostname):
        raise ValueError(
            "tls-server-name does not work through a SOCKS proxy; "
            "use a kubeconfig that points at `kubectl proxy`"
        )
    return Route(socks_proxy=parts)
