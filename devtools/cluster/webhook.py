"""A mutating admission webhook on loopback, which a real API server calls."""

import base64
import contextlib
import json
import secrets
import ssl
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Literal, Self

from devtools.cluster.certificates import write_serving_certificate
from devtools.cluster.client import Cluster, Object
from devtools.cluster.scratch import scratch_directory
from devtools.cluster.waiting import wait_for

MakePatch = Callable[[Object], Sequence[Object]]
"""Gives the JSON Patch operations for an object that is being admitted."""

_CONFIGURATION = "MutatingWebhookConfiguration"
_LONGEST_TIMEOUT = 30
"""The most that Kubernetes allows for `timeoutSeconds`."""


@dataclass(frozen=True)
class _Behaviour:
    delay: float = 0
    denial: str | None = None
    exempts: Callable[[Object], bool] | None = None
    make_patch: MakePatch | None = None


class Webhook:
    """A webhook for some resources in one namespace. It is in force inside the `with` block.

    It allows everything until told otherwise, and each instruction replaces the one before.
    `requests` has every AdmissionRequest that it has received.

        with Webhook(cluster, "shop", "jobs", failure_policy="Ignore", timeout=10) as webhook:
            webhook.hang()
    """

    def __init__(
        self,
        cluster: Cluster,
        namespace: str,
        *resources: str,
        operations: Sequence[str] = ("CREATE",),
        failure_policy: Literal["Fail", "Ignore"] = "Fail",
        timeout: int = _LONGEST_TIMEOUT,
    ) -> None:
        self.name = f"mock-{secrets.token_hex(4)}.example.com"
        self.requests: list[Object] = []
        self._cluster = cluster
        self._namespace = namespace
        self._settings = {
            "rules": [_rule(resources, operations)],
            "failurePolicy": failure_policy,
            "timeoutSeconds": timeout,
        }
        self._behaviour = _Behaviour()
        self._changed = threading.Condition()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            directory = stack.enter_context(scratch_directory("webhook"))
            certificate, key = write_serving_certificate(directory)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, key)
            server = stack.enter_context(_Server(context, self._review))
            threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
            stack.callback(server.shutdown)

            self._register(f"https://127.0.0.1:{server.server_port}", certificate.read_bytes())
            stack.callback(self._unregister)
            wait_for(self._is_in_force, "the webhook to be in force")
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.allow()
        self._cleanup.close()

    def allow(self) -> None:
        """Allow every request at once, including those that are being held."""
        self._behave(_Behaviour())

    def delay(self, seconds: float) -> None:
        """Allow each request after holding it for this long."""
        self._behave(_Behaviour(delay=seconds))

    def hang(self) -> None:
        """Hold each request until the API server gives up, and applies `failure_policy`."""
        self.delay(_LONGEST_TIMEOUT + 1)

    def deny(self, message: str, *, unless: Callable[[Object], bool] | None = None) -> None:
        """`unless` gets the AdmissionRequest."""
        self._behave(_Behaviour(denial=message, exempts=unless))

    def patch(self, make_patch: MakePatch) -> None:
        self._behave(_Behaviour(make_patch=make_patch))

    def _behave(self, behaviour: _Behaviour) -> None:
        with self._changed:
            self._behaviour = behaviour
            self._changed.notify_all()

    def _review(self, request: Object) -> Object:
        if request["name"] == self.name and request["kind"]["kind"] == "ConfigMap":
            return _patched([{"op": "add", "path": "/data", "value": {"seen": "true"}}])

        with self._changed:
            self.requests.append(request)
            first = self._behaviour
            self._changed.wait_for(lambda: self._behaviour is not first, first.delay)
            behaviour = self._behaviour
        if behaviour.denial is not None and not (behaviour.exempts and behaviour.exempts(request)):
            return {"allowed": False, "status": {"code": 403, "message": behaviour.denial}}
        if behaviour.make_patch and (operations := behaviour.make_patch(request["object"])):
            return _patched(operations)
        return {"allowed": True}

    def _register(self, url: str, certificate: bytes) -> None:
        """Register the webhook, and beside it a probe that shows when both are in force."""
        common = {
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": url, "caBundle": base64.b64encode(certificate).decode()},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self._namespace}},
        }
        probe = {
            "name": f"probe.{self.name}",
            "rules": [_rule(["configmaps"], ["CREATE"])],
            "objectSelector": {"matchLabels": {"probe": self.name}},
            "failurePolicy": "Ignore",
        }
        self._cluster.create(
            {
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": _CONFIGURATION,
                "metadata": {"name": self.name},
                "webhooks": [common | self._settings | {"name": self.name}, common | probe],
            }
        )

    def _unregister(self) -> None:
        self._cluster.delete(_CONFIGURATION, self.name)
        wait_for(lambda: not self._is_in_force(), "the webhook to be removed")

    def _is_in_force(self) -> bool:
        reply = self._cluster.transport.request(
            "POST",
            f"/api/v1/namespaces/{self._namespace}/configmaps",
            query={"dryRun": "All"},
            body={"metadata": {"name": self.name, "labels": {"probe": self.name}}},
        )
        return "data" in reply.json()


def _rule(resources: Sequence[str], operations: Sequence[str]) -> Object:
    return {
        "apiGroups": ["*"],
        "apiVersions": ["*"],
        "resources": list(resources),
        "operations": list(operations),
    }


def _patched(operations: Sequence[Object]) -> Object:
    patch = base64.b64encode(json.dumps(list(operations)).encode()).decode()
    return {"allowed": True, "patchType": "JSONPatch", "patch": patch}


class _Server(ThreadingHTTPServer):
    request_queue_size = 256  # the API server opens a connection for each request that is held

    def __init__(self, context: ssl.SSLContext, review: Callable[[Object], Object]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.review = review
        self.socket = context.wrap_socket(
            self.socket, server_side=True, do_handshake_on_connect=False
        )


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # the API server gave up waiting
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Keep requests off the terminal."""

    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = {"name": ""} | review.pop("request")
        response = self.server.review(request) | {"uid": request["uid"]}
        body = json.dumps(review | {"response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
