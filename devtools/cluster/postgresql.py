"""A real PostgreSQL on loopback, whose data is deleted when it is left."""

import os
import secrets
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import psycopg

from devtools.cluster.errors import SetupError
from devtools.cluster.ports import free_port
from devtools.cluster.process import Process
from devtools.cluster.scratch import scratch_directory
from devtools.cluster.tools import conda_packages

_PACKAGE = "postgresql ==17.6"
_USER = "ontick"


class PostgreSQL:
    _process: Process

    def __init__(self) -> None:
        self.password = secrets.token_hex(12)
        self._port = free_port()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._directory = stack.enter_context(scratch_directory("postgresql"))
            self._initialise()
            self.start()
            stack.callback(self.stop)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start(self) -> None:
        command = _program("postgres", "-D", self._directory / "data", "-p", str(self._port))
        settings = ("listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off")
        command += [word for setting in settings for word in ("-c", setting)]
        self._process = Process(command, log=self._directory / "log")
        self._process.wait_until_ready(self._accepts_connections)

    def stop(self) -> None:
        """End it at once, as a crash would. Its data stays."""
        self._process.send(signal.SIGQUIT)
        self._process.wait(60)

    def new_database(self) -> str:
        """A URL under which no table exists yet. It is a schema, which costs far less to make."""
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self._url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}".encode())
        return f"{self._url}?options=-csearch_path%3D{name}"

    @property
    def _url(self) -> str:
        return f"postgresql://{_USER}:{self.password}@127.0.0.1:{self._port}/postgres"

    def _initialise(self) -> None:
        (password := self._directory / "password").write_text(self.password)
        flags = [f"--username={_USER}", f"--pwfile={password}", "--auth=scram-sha-256"]
        flags += ["--encoding=UTF8", "--no-locale", "--no-sync"]
        command = _program("initdb", *flags, self._directory / "data")
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise SetupError(f"initdb failed: {result.stderr}")

    def _accepts_connections(self) -> bool:
        try:
            psycopg.connect(self._url).close()
        except psycopg.OperationalError:
            return False
        return True


def _program(name: str, *args: str | Path) -> list[str | Path]:
    """PostgreSQL does not run as root, so for root it gets a user namespace with another user."""
    as_user = ["unshare", "--user", "--map-user=65534", "--map-group=65534"]
    return [*(as_user if os.geteuid() == 0 else []), conda_packages(_PACKAGE) / "bin" / name, *args]
