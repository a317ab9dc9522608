"""A kubeconfig, read as kubectl reads it.

The client's own loader is left with only the files and the fixed credentials. It would take the
current context from the last file and not the first, ignore impersonation and HTTPS_PROXY, hide a
plugin's prompts, go on anonymously if a plugin fails, and send an OIDC refresh token to a server
whose certificate it has not checked.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from kubernetes.aio.client import Configuration
from kubernetes.aio.config.kube_config import KubeConfigLoader, KubeConfigMerger
from requests.utils import get_environ_proxies

from ontick.api.model import Json
from ontick.kube.exec_plugin import Issued, run_plugin

_LOOPBACK = r"localhost|127(\.[0-9]+){3}|::1"
# With one of these, kubectl does not run the user's plugin.
_FIXED_CREDENTIALS = ("token", "tokenFile", "username", "client-key", "client-key-data")
_RENEW_OIDC = "ontick does not renew an OIDC id-token: run `kubectl auth whoami`, which does"


@dataclass(frozen=True)
class Context:
    name: str | None
    namespace: str
    configuration: Configuration
    issued: Issued | None = None
    """What the user's exec plugin gave, if there is one."""
    advice: str | None = None
    """What to do if the API server refuses the credentials."""


async def read_context(paths: str, name: str | None) -> Context:
    """The context `name`, or else the current one. Raises whatever a malformed file leads to."""
    contents = _contents(paths)
    current = (content.get("current-context") for content in contents.values())
    if not (contents and (name := name or next(filter(None, current), None))):
        raise ValueError("it has no current context")

    merged = KubeConfigMerger(os.pathsep.join(contents)).config
    context = merged["contexts"].get_with_name(name)["context"].value
    cluster = merged["clusters"].get_with_name(context["cluster"])["cluster"].value
    proxy = _proxy_for(cluster)
    issued = advice = None
    if entry := merged["users"].get_with_name(context.get("user"), safe=True):
        user = entry.value.get("user") or {}
        if user.get("as"):
            raise ValueError('its user impersonates another with "as", which ontick cannot do')
        if not cluster["server"].startswith("https://"):
            user.clear()  # Like kubectl, send no credentials without TLS.
        if provider := user.pop("auth-provider", None):
            user["token"], advice = _id_token(provider), _RENEW_OIDC
        if (plugin := user.pop("exec", None)) and not any(map(user.get, _FIXED_CREDENTIALS)):
            issued = await run_plugin(plugin, cluster, Path(entry.path).parent)

    configuration = Configuration()
    await KubeConfigLoader(merged, name, config_base_path=None).load_and_set(configuration)
    configuration.proxy = proxy
    return Context(name, context.get("namespace") or "default", configuration, issued, advice)


def _contents(paths: str) -> dict[str, Json]:
    """By absolute path, each of the files that exists and is not empty."""
    files = [Path(path).expanduser().absolute() for path in paths.split(os.pathsep)]
    contents = {str(file): yaml.safe_load(file.read_bytes()) for file in files if file.is_file()}
    return {file: content for file, content in contents.items() if content}


def _id_token(provider: Json) -> str:
    """The token as it stands. A refresh token often works only once, so it is left to kubectl."""
    if (name := provider.get("name")) != "oidc":
        raise ValueError(f'the auth-provider "{name}" is not supported; use its exec plugin')
    if not (token := (provider.get("config") or {}).get("id-token")):
        raise ValueError(f"its user has no id-token; {_RENEW_OIDC}")
    return str(token)


def _proxy_for(cluster: Json) -> str | None:
    if not (server := cluster.get("server")):
        raise ValueError("its cluster names no server")
    url, proxy = urlsplit(server), cluster.get("proxy-url")
    if not proxy and not re.fullmatch(_LOOPBACK, url.hostname or ""):
        proxy = get_environ_proxies(server).get(url.scheme)
    if not proxy:
        return None
    scheme, found, _ = proxy.partition("://")
    if found and scheme.lower() not in ("http", "https"):
        source = "proxy-url" if cluster.get("proxy-url") else f"{url.scheme.upper()}_PROXY"
        raise ValueError(
            f"{source} names a {scheme} proxy, and ontick supports only http and https ones; "
            "use a kubeconfig that points at `kubectl proxy`"
        )
    return str(proxy) if found else f"http://{proxy}"
