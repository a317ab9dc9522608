"""A small synchronous client, on plain dicts, that shares no code with the operator."""

import builtins
import os
import secrets
import subprocess
from dataclasses import replace
from pathlib import Path

from devtools.cluster.discovery import Discovery
from devtools.cluster.errors import ApiError
from devtools.cluster.kubeconfig import Kubeconfig
from devtools.cluster.tools import tool, tools_directory
from devtools.cluster.transport import REQUEST_ERRORS, Object, Transport
from devtools.cluster.watch import Watch

__all__ = ["ApiError", "Cluster", "Object"]

# Variables that could point a child process at another cluster, or change how it behaves.
_FOREIGN_PREFIXES = (
    "KUBERNETES_",
    "HELM_KUBE",
    "HELM_NAMESPACE",
    "ONTICK_OPERATOR_",
    "ONTICK_CONSOLE_",
)
_TOKEN_SECONDS = 30 * 24 * 3600


class Cluster:
    """A local cluster, reached only through `kubeconfig`. Safe to share between threads.

    A `kind` is spelled as in a manifest: "Pod", "Job", "ScheduledTask". A refused request
    raises ApiError.
    """

    def __init__(self, kubeconfig: Path) -> None:
        self.kubeconfig = kubeconfig
        self._config = Kubeconfig.read(kubeconfig)
        self.server = self._config.server
        self.transport = Transport(self._config)
        self._discovery = Discovery(self.transport)

    @property
    def env(self) -> dict[str, str]:
        """An environment in which a child process finds this cluster and the pinned tools."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(_FOREIGN_PREFIXES) and not name.lower().endswith("_proxy")
        }
        return inherited | {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.kubeconfig.parent / "kubectl-cache"),
            "SSL_CERT_FILE": os.devnull,  # The cluster has its own CA, and others are slow to load.
            "PATH": os.pathsep.join([str(tools_directory()), *os.get_exec_path()]),
        }

    def is_ready(self) -> bool:
        try:
            self.transport.request("GET", "/readyz")
        except REQUEST_ERRORS:
            return False
        return True

    def get(self, kind: str, name: str, namespace: str | None = None) -> Object | None:
        path = self._discovery.path(kind, namespace, name)
        try:
            return self.transport.fetch(path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def list(
        self, kind: str, namespace: str | None = None, selector: str | None = None
    ) -> builtins.list[Object]:
        path = self._discovery.path(kind, namespace)
        return builtins.list(self.transport.fetch(path, labelSelector=selector)["items"])

    def watch(
        self,
        kind: str,
        namespace: str | None = None,
        selector: str | None = None,
        *,
        fields: str | None = None,
        timeout: float | None = None,
    ) -> Watch:
        path = self._discovery.path(kind, namespace)
        return Watch(self.transport, path, selector=selector, fields=fields, timeout=timeout)

    def create(self, obj: Object) -> Object:
        """Create an object. As with kubectl, an unknown field is an error."""
        path = self._discovery.path(obj["kind"], obj["metadata"].get("namespace", "default"))
        strict = {"fieldValidation": "Strict"}
        return dict(self.transport.request("POST", path, query=strict, body=obj).json())

    def patch(
        self,
        kind: str,
        name: str,
        namespace: str | None,
        merge_patch: Object,
        subresource: str | None = None,
        *,
        strategic: bool = False,
    ) -> Object:
        path = self._discovery.path(kind, namespace, name, subresource)
        content_type = f"application/{'strategic-' if strategic else ''}merge-patch+json"
        response = self.transport.request(
            "PATCH", path, body=merge_patch, content_type=content_type
        )
        return dict(response.json())

    def delete(
        self,
        kind: str,
        name: str,
        namespace: str | None = None,
        propagation: str = "Background",
        *,
        grace_seconds: int | None = None,
        uid: str | None = None,
    ) -> None:
        """Delete an object, if it exists."""
        options = {
            "propagationPolicy": propagation,
            "gracePeriodSeconds": grace_seconds,
            "preconditions": {"uid": uid},
        }
        path = self._discovery.path(kind, namespace, name)
        try:
            self.transport.request("DELETE", path, body=options)
        except ApiError as error:
            if error.status != 404:
                raise

    def delete_all(self, kind: str, namespace: str) -> None:
        path = self._discovery.path(kind, namespace)
        self.transport.request("DELETE", path, body={"propagationPolicy": "Background"})

    def post(self, kind: str, name: str, namespace: str, subresource: str, body: Object) -> Object:
        path = self._discovery.path(kind, namespace, name, subresource)
        return dict(self.transport.request("POST", path, body=body).json())

    def evict(self, pod: str, namespace: str) -> None:
        """Evict a pod, as `kubectl drain` does."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        self.post("Pod", pod, namespace, "eviction", eviction)

    def logs(self, pod: str, namespace: str, container: str | None = None) -> str:
        path = self._discovery.path("Pod", namespace, pod, "log")
        response = self.transport.request("GET", path, query={"container": container})
        return response.data.decode(errors="replace")

    def kubectl(
        self, *args: str | Path, stdin: str | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(
            [tool("kubectl"), *args],
            env=self.env,
            input=stdin or "",
            capture_output=True,
            text=True,
        )
        if check and result.returncode:
            error = subprocess.CalledProcessError(
                result.returncode, result.args, result.stdout, result.stderr
            )
            error.add_note(result.stderr)
            raise error
        return result

    def kubeconfig_for(
        self, service_account: str, namespace: str, server: str | None = None
    ) -> Path:
        """Write a kubeconfig that acts as a service account, through `server` if one is given."""
        request = {"spec": {"expirationSeconds": _TOKEN_SECONDS}}
        token = self.post("ServiceAccount", service_account, namespace, "token", request)
        config = replace(
            self._config,
            server=server or self.server,
            token=token["status"]["token"],
            namespace=namespace,
        )
        return config.write(self.kubeconfig.with_name(f"kubeconfig-{secrets.token_hex(6)}"))
