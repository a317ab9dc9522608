"""The kubelet's log endpoint, which the API server calls for `kubectl logs`."""

import contextlib
import io
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from devtools.cluster.certificates import write_serving_certificate
from devtools.cluster.stand_in.container import Container

FindContainer = Callable[[str, str, str], Container | None]
"""Looks a container up by namespace, pod and name."""


@contextlib.contextmanager
def serve_logs(find: FindContainer, directory: Path) -> Iterator[int]:
    """Serve /containerLogs/NAMESPACE/POD/CONTAINER on loopback, and yield the port."""

    class Handler(_LogHandler):
        find_container = staticmethod(find)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*write_serving_certificate(directory))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


class _LogHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    find_container: FindContainer

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # the reader hung up, or the pod was removed
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Keep requests off the terminal."""

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        match url.path.split("/"):
            case ["", "containerLogs", namespace, pod, name]:
                container = self.find_container(namespace, pod, name)
            case _:
                self._reply(404, iter([b"only container logs are served"]))
                return

        subject = f'container "{name}" in pod "{pod}"'
        if container is None:
            self._reply(400, iter([f"{subject} is not available".encode()]))
        elif container.status.starts:
            self._reply(200, _read(container, dict(parse_qsl(url.query))))
        elif waiting := container.status.state.get("waiting"):
            self._reply(400, iter([f"{subject} is waiting to start: {waiting['reason']}".encode()]))
        else:
            self._reply(400, iter([f"{subject} is terminated".encode()]))

    def _reply(self, status: int, chunks: Iterator[bytes]) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        for chunk in filter(None, chunks):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")


def _read(container: Container, options: dict[str, str]) -> Iterator[bytes]:
    since = datetime.fromisoformat(options.get("sinceTime", "1970-01-01T00:00:00Z"))
    follows, count, rest = options.get("follow") == "true", 0, b""
    with container.log.open("rb") as log:
        tail = options.get("tailLines")
        while True:
            goes_on = follows and container.status.running
            lines = io.BytesIO(rest + log.read()).readlines()
            # As with containerd, a line appears when it is complete.
            is_partial = container.status.running and lines and not lines[-1].endswith(b"\n")
            rest = lines.pop() if is_partial else b""
            timed = list(zip(container.times_of_lines(count, len(lines)), lines, strict=True))
            if tail is not None:
                timed = timed[max(len(timed) - int(tail), 0) :]
            count, tail = count + len(lines), None
            stamp = "%Y-%m-%dT%H:%M:%S.%f000Z " if options.get("timestamps") == "true" else ""
            yield b"".join(at.strftime(stamp).encode() + line for at, line in timed if at >= since)
            if not goes_on:
                return
            time.sleep(0.05)
