"""A real PostgreSQL on loopback, whose data is deleted when it is left."""

import os
import secrets
import signal
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

import psycopg

from devtools.cluster.certificates import write_serving_certificate
from devtools.cluster.errors import SetupError
from devtools.cluster.ports import free_port
from devtools.cluster.process import Process
from devtools.cluster.scratch import scratch_directory
from devtools.cluster.tools import conda_packages, debian_packages

_PACKAGE = "postgresql ==17.6"
_PGBOUNCER = ("pgbouncer", "libc-ares2", "libevent-2.1-7")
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
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off"]
        settings += ["ssl=on", f"ssl_cert_file={self.certificate}", f"ssl_key_file={self._key}"]
        command += [word for setting in settings for word in ("-c", setting)]
        self._process = Process(command, log=self._directory / "log")
        self._process.wait_until_ready(lambda: _accepts_connections(self._url))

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

    @contextmanager
    def pgbouncer(self) -> Iterator[str]:
        """The URL of a new database, behind a PgBouncer that shares connections by transaction."""
        name, port = f"pooled_{secrets.token_hex(6)}", free_port()
        with psycopg.connect(self._url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}".encode())
        (users := self._directory / f"{name}.users").write_text(f'"{_USER}" "{self.password}"\n')
        (settings := self._directory / f"{name}.ini").write_text(
            f"[databases]\n{name} = host=127.0.0.1 port={self._port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {users}\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        root = debian_packages(*_PGBOUNCER)
        libraries = ":".join(str(folder) for folder in root.glob("usr/lib/*-linux-gnu"))
        process = Process(
            [*_as_user(), root / "usr/sbin/pgbouncer", settings],
            log=self._directory / f"{name}.log",
            env=os.environ | {"LD_LIBRARY_PATH": libraries},
        )
        url = f"postgresql://{_USER}:{self.password}@127.0.0.1:{port}/{name}"
        try:
            process.wait_until_ready(lambda: _accepts_connections(url))
            yield url
        finally:
            process.kill()

    @property
    def _url(self) -> str:
        return f"postgresql://{_USER}:{self.password}@127.0.0.1:{self._port}/postgres"

    def _initialise(self) -> None:
        self.certificate, self._key = write_serving_certificate(self._directory)
        (password := self._directory / "password").write_text(self.password)
        flags = [f"--username={_USER}", f"--pwfile={password}", "--auth=scram-sha-256"]
        flags += ["--encoding=UTF8", "--no-locale", "--no-sync"]
        command = _program("initdb", *flags, self._directory / "data")
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise SetupError(f"initdb failed: {result.stderr}")


def _accepts_connections(url: str) -> bool:
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True


def _program(name: str, *args: str | Path) -> list[str | Path]:
    return [*_as_user(), conda_packages(_PACKAGE) / "bin" / name, *args]


def _as_user() -> list[str]:
    """Neither server runs as root, so for root it gets a user namespace with another user."""
    as_nobody = ["unshare", "--user", "--map-user=65534", "--map-group=65534"]
    return as_nobody if os.geteuid() == 0 else []
