"""The operator and the console, each run as a child process against a local cluster."""

import signal
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import requests

from devtools.cluster.client import Cluster
from devtools.cluster.metrics import Metrics
from devtools.cluster.ports import free_port
from devtools.cluster.process import Process
from devtools.cluster.scratch import scratch_directory

ONTICK = Path(sys.executable).with_name("ontick")


class Operator:
    """`ontick operator` with these flags. Entering starts it, and leaving stops it.

    It can be started again after it has ended, and `log` then covers every start.
    """

    subcommand = "operator"
    _process: Process

    def __init__(
        self,
        cluster: Cluster,
        *flags: str,
        env: Mapping[str, str] | None = None,
        kubeconfig: Path | None = None,
        timeout: float = 60,
    ) -> None:
        """`timeout` is for becoming ready, and for each request to it."""
        self._timeout = timeout
        self.address = f"127.0.0.1:{free_port()}"
        self._command = [str(ONTICK), self.subcommand, "--listen", self.address, *flags]
        self._cleanup = ExitStack()
        scratch = self._cleanup.enter_context(scratch_directory(self.subcommand))
        self._env = {
            **cluster.env,
            "XDG_DATA_HOME": str(scratch),
            "TMPDIR": str(scratch),  # A process that is killed leaves the cluster's CA there.
            "KUBECONFIG": str(kubeconfig or cluster.kubeconfig),
            "PYTHONUNBUFFERED": "1",
            **(env or {}),
        }
        self._log = scratch / "log"
        self._log.touch()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.stop()
        finally:
            self.close()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def exit_code(self) -> int | None:
        return self._process.exit_code

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def start(self, *, wait: bool = True) -> None:
        """Start it and wait for /readyz. Raise SetupError, with its log, if it exits."""
        self._process = Process(self._command, log=self._log, env=self._env)
        self._cleanup.callback(self._process.kill)
        if wait:
            self._process.wait_until_ready(self.is_ready, self._timeout)

    def stop(self, timeout: float = 30) -> int:
        """Send SIGTERM, and return the exit code."""
        self.terminate()
        self.thaw()
        return self.wait(timeout)

    def terminate(self) -> None:
        self._process.send(signal.SIGTERM)

    def wait(self, timeout: float = 60) -> int:
        """Wait for it to exit, and return the exit code."""
        return self._process.wait(timeout)

    def kill(self) -> None:
        self._process.kill()

    def freeze(self) -> None:
        self._process.send(signal.SIGSTOP)

    def thaw(self) -> None:
        self._process.send(signal.SIGCONT)

    def close(self) -> None:
        """Kill it if it still runs, and discard its log."""
        self._cleanup.close()

    def http(self, path: str) -> requests.Response:
        with requests.Session() as session:
            session.trust_env = False
            return session.get(f"http://{self.address}{path}", timeout=self._timeout)

    def is_ready(self) -> bool:
        try:
            return self.http("/readyz").status_code == 200
        except requests.RequestException:
            return False

    def metrics(self) -> Metrics:
        response = self.http("/metrics")
        response.raise_for_status()
        return Metrics(response.text)


class Console(Operator):
    """`ontick console` with these flags. Its default database is deleted with its log."""

    subcommand = "console"
