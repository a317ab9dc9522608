"""Running a kubeconfig's exec plugin, which prints credentials."""

import asyncio
import json
import os
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from ontick.api.model import Json

_EXTENSION = "client.authentication.k8s.io/exec"


@dataclass(frozen=True, kw_only=True)
class Issued:
    """A token, a client certificate or both."""

    token: str | None = field(repr=False)
    certificate_and_key: str | None = field(repr=False)
    """As PEM."""
    expiry: datetime | None


async def run_plugin(plugin: Json, cluster: Json, folder: Path) -> Issued:
    """`folder` holds the kubeconfig. Raises ValueError with the cause."""
    name = f"its plugin {plugin['command']}"
    try:
        code, output = await _run(plugin, cluster, folder)
    except FileNotFoundError:
        hint = plugin.get("installHint")
        raise ValueError(f"{name} is not installed" + (f": {hint}" if hint else "")) from None
    if code:
        raise ValueError(f"{name} exited with code {code}")
    try:
        status = dict(json.loads(output)["status"])
        expires = status.get("expirationTimestamp")
        expiry = datetime.fromisoformat(expires) if expires else None
    except (ValueError, LookupError, TypeError):
        raise ValueError(f"{name} printed no ExecCredential") from None
    pair = status.get("clientCertificateData"), status.get("clientKeyData")
    if not (status.get("token") or all(pair)):
        raise ValueError(f"{name} gave neither a token nor a certificate")
    pem = "\n".join(map(str, pair)) if all(pair) else None
    return Issued(token=status.get("token"), certificate_and_key=pem, expiry=expiry)


async def _run(plugin: Json, cluster: Json, folder: Path) -> tuple[int | None, bytes]:
    command = plugin["command"]
    interactive = os.isatty(0) and plugin.get("interactiveMode") != "Never"
    spec: Json = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        extensions = {each["name"]: each["extension"] for each in cluster.get("extensions") or ()}
        spec["cluster"] = cluster | {"config": extensions.get(_EXTENSION)}
    request = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}
    variables = {each["name"]: each["value"] for each in plugin.get("env") or ()}
    process = await asyncio.create_subprocess_exec(
        folder / command if os.sep in command else command,
        *(plugin.get("args") or ()),
        env=os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request, default=str)},
        stdin=None if interactive else asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    return process.returncode, output
