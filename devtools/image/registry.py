"""Debian's docker-registry, on loopback and without TLS."""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from devtools.cluster.ports import free_port
from devtools.cluster.process import Process
from devtools.cluster.scratch import scratch_directory
from devtools.cluster.tools import debian_packages


@contextmanager
def serve_registry(storage: Path) -> Iterator[str]:
    """Gives its address. What is pushed stays in `storage`."""
    program, port = debian_packages("docker-registry") / "usr/bin/docker-registry", free_port()
    config = {
        "version": 0.1,
        "storage": {"filesystem": {"rootdirectory": str(storage)}},
        "http": {"addr": f"127.0.0.1:{port}"},
    }

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with scratch_directory("registry") as scratch:
        (file := scratch / "config.yaml").write_text(json.dumps(config))
        process = Process([str(program), "serve", str(file)], log=scratch / "log")
        try:
            process.wait_until_ready(listens)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()
