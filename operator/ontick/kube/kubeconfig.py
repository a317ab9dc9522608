"""A kubeconfig, read as kubectl reads it.

The client's own loader is left with only the files and the fixed credentials. It would take the
current context from the last file and not the first, ignore impersonation and HTTPS_PROXY, hide a
plugin's prompts, go on anonymously if a plugin fails, and send an OIDC refresh token to a server
whose certificate it has not checked.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import yaml
from kubernetes.aio.client import Configuration
from kubernetes.aio.config.kube_config import KubeConfigLoader, KubeConfigMerger

from ontick.api.model import Json
from ontick.kube.exec_plugin import Issued, run_plugin
from ontick.kube.proxies import Route, route_to

Headers = tuple[tuple[str, str], ...]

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
    route: Route = field(default_factory=Route)
    impersonation: Headers = ()


async def read_context(paths: str, name: str | None, acting_as: Json | None = None) -> Context:
    """The context `name`, or else the current one. Raises whatever a malformed file leads to.

    `acting_as` replaces fields of the context's user, as the flag `--as` and its kin do.
    """
    contents = _contents(paths)
    current = (content.get("current-context") for content in contents.values())
    if not (contents and (name := name or next(filter(None, current), None))):
        raise ValueError("it has no current context")

    merged = KubeConfigMerger(os.pathsep.join(contents)).config
    context = merged["contexts"].get_with_name(name)["context"].value
    cluster = merged["clusters"].get_with_name(context["cluster"])["cluster"].value
    entry = merged["users"].get_with_name(context.get("user"), safe=True)
    user = (entry.value.get("user") if entry else None) or {}
    route, impersonation = route_to(cluster), impersonation_headers(user | (acting_as or {}))
    issued = advice = None
    if entry:
        if not cluster["server"].startswith("https://"):
            user.clear()  # Like kubectl, send no credentials without TLS.
        if provider := user.pop("auth-provider", None):
            user["token"], advice = _id_token(provider), _RENEW_OIDC
        if (plugin := user.pop("exec", None)) and not any(map(user.get, _FIXED_CREDENTIALS)):
            issued = await run_plugin(plugin, cluster, Path(entry.path).parent)

    configuration = Configuration()
    await KubeConfigLoader(merged, name, config_base_path=None).load_and_set(configuration)
    namespace = context.get("namespace") or "default"
    return Context(name, namespace, configuration, issued, advice, route, impersonation)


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


def impersonation_headers(user: Json) -> Headers:
    """The headers for the fields `as`, `as-uid`, `as-groups` and `as-user-extra`."""
    headers = [("Impersonate-Group", group) for group in user.get("as-groups") or ()]
    headers += [("Impersonate-Uid", user["as-uid"])] if user.get("as-uid") else []
    for key, values in (user.get("as-user-extra") or {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if user.get("as"):
        headers.append(("Impersonate-User", user["as"]))
    elif headers:
        raise ValueError("to impersonate a group or a UID, also name a user with --as")
    if not all(isinstance(value, str) and value.isprintable() for _, value in headers):
        raise ValueError("the names to impersonate must be text without control characters")
    return tuple(headers)
