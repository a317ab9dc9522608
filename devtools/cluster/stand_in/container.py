"""One container, run as a local process."""

import os
import signal
import sys
import time
import uuid
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path

from devtools.cluster.client import Cluster, Object
from devtools.cluster.process import Process
from devtools.cluster.stand_in.environment import ConfigError, expand, resolve
from devtools.cluster.stand_in.status import ContainerStatus
from devtools.cluster.stand_in.timestamps import timestamp
from devtools.cluster.stand_in.volumes import relocate

_RETRY_SECONDS = 1
_RESTART_SECONDS = 10
_PATH = os.pathsep.join([str(Path(sys.executable).parent), "/usr/local/bin", "/usr/bin", "/bin"])


class Container:
    def __init__(
        self, status: ContainerStatus, directory: Path, on_exit: Callable[[], object]
    ) -> None:
        self.status = status
        self.log = directory / "log"
        self._line_times: list[datetime] = []
        self._retry_at = 0.0
        self._spec = status.spec
        self._directory = directory
        self._message_file = directory / "termination-log"
        self._on_exit = on_exit
        self._process: Process | None = None
        self._asked_to_stop = False

    def start(self, cluster: Cluster, pod: Object, volumes: Mapping[str, Path]) -> None:
        """Start it if it is waiting and can start; otherwise record why it cannot."""
        if not self.status.waiting or time.monotonic() < self._retry_at:
            return
        self._retry_at = time.monotonic() + _RETRY_SECONDS
        if self._spec["image"].endswith(":missing"):
            self._fail_to_pull()
            return
        try:
            variables = resolve(cluster, pod, self._spec)
        except ConfigError as error:
            self.status.wait("CreateContainerConfigError", str(error))
            return
        self._run(variables, volumes, hostname=pod["metadata"]["name"])

    def observe(self) -> None:
        """Record the exit of the process, if it has exited."""
        if self._process and (code := self._process.exit_code) is not None:
            self._process = None
            self.status.end(code if code >= 0 else 128 - code, message=self._message(code))

    def times_of_lines(self, first: int, count: int) -> list[datetime]:
        """The file holds no times, so a line has the time at which it was first read."""
        missing = first + count - len(self._line_times)
        self._line_times += [datetime.now(UTC) for _ in range(missing)]
        return self._line_times[first : first + count]

    def schedule_restart(self) -> None:
        """Restart it at once the first time, and after a pause from then on."""
        pause = _RESTART_SECONDS if self.status.last_state else 0
        self._retry_at = time.monotonic() + pause
        self.status.last_state = self.status.state
        self.status.wait("CrashLoopBackOff", f"back-off {pause}s restarting failed container")

    def terminate(self) -> None:
        if self._process and not self._asked_to_stop:
            self._asked_to_stop = True
            self._process.send(signal.SIGTERM)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self.observe()

    def _fail_to_pull(self) -> None:
        image = self._spec["image"]
        cause = f'failed to pull and unpack image "{image}": not found'
        if self.status.state["waiting"]["reason"] in ("ErrImagePull", "ImagePullBackOff"):
            message = f'Back-off pulling image "{image}": ErrImagePull: {cause}'
            self.status.wait("ImagePullBackOff", message)
        else:
            self.status.wait("ErrImagePull", cause)

    def _run(self, variables: dict[str, str], volumes: Mapping[str, Path], hostname: str) -> None:
        home = self._directory / "home"
        home.mkdir(parents=True, exist_ok=True)
        self._message_file.write_text("")
        self.log.write_text("")
        self._line_times = []
        mounts = {self._spec["terminationMessagePath"]: self._message_file}
        for mount in self._spec.get("volumeMounts", []):
            mounts[mount["mountPath"]] = volumes[mount["name"]] / mount.get("subPath", "")

        words = [*self._spec.get("command", []), *self._spec.get("args", [])] or ["true"]
        command = [relocate(expand(word, variables), mounts) for word in words]
        env = {"PATH": _PATH, "HOME": str(home), "HOSTNAME": hostname}
        env |= {name: relocate(value, mounts) for name, value in variables.items()}

        self.status.begin(f"stand-in://{uuid.uuid4().hex}", timestamp())
        try:
            self._process = Process(command, log=self.log, env=env, cwd=home, on_exit=self._on_exit)
        except (OSError, ValueError) as error:
            not_on_path = isinstance(error, FileNotFoundError) and "/" not in command[0]
            cause = "executable file not found in $PATH" if not_on_path else str(error)
            message = f'unable to start container process: exec: "{command[0]}": {cause}'
            self.status.fail_to_start(message)
            self._on_exit()

    def _message(self, exit_code: int) -> str:
        """Return the termination message, within the kubelet's limits."""
        message = self._message_file.read_bytes()[-4096:]
        falls_back = self._spec["terminationMessagePolicy"] == "FallbackToLogsOnError"
        if not message and exit_code != 0 and falls_back:
            message = b"".join(self.log.read_bytes()[-2048:].splitlines(keepends=True)[-80:])
        return message.decode(errors="replace")
