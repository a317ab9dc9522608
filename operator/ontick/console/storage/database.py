"""Opening the database, and using it from async code.

    database = await Database.open("sqlite:///console.db")
    rows = await database.read(lambda connection: connection.execute(query).all())

The work runs in a thread, inside one transaction.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypeVar

import platformdirs
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DataError, DBAPIError, IntegrityError

from ontick.api.names import digest
from ontick.console.errors import ConsoleError
from ontick.console.storage.schema import upgrade_schema

T = TypeVar("T")

_READERS = 4
_WRITE_LOCK = 0x6F6E7469636B  # "ontick", as the key of a PostgreSQL advisory lock.
_EXAMPLES = "write sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME"
# libpq otherwise waits for many minutes for a server that has gone silent.
_POSTGRESQL_TIMEOUTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "tcp_user_timeout": "15000",
}


class DatabaseError(ConsoleError):
    """The database is away, or cannot be used."""


def default_url(server: str) -> str:
    """A file in the user's data folder. Each cluster has its own, so histories do not mix."""
    folder = Path(platformdirs.user_data_dir("ontick"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return str(URL.create("sqlite", database=str(folder / f"console-{digest(server)}.db")))


def parse_url(text: str) -> URL:
    """Raises DatabaseError, which does not repeat the URL, because that may hold a password."""
    try:
        url = make_url(text.strip())
    except (ArgumentError, ValueError):
        raise DatabaseError(f"--database is not a URL; {_EXAMPLES}") from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        if "@" in (url.host or ""):
            raise DatabaseError("--database has more than one @; write @ in a password as %40")
        return url.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_TIMEOUTS, **url.query})
    if url.drivername not in ("sqlite", "sqlite+pysqlite"):
        raise DatabaseError(f"--database: {url.drivername} is not supported; {_EXAMPLES}")
    if url.host or url.database in (None, "", ":memory:"):
        raise DatabaseError("--database names no file; write sqlite:///PATH, with three slashes")
    return url


class Database:
    """Reads run side by side. Writes run one at a time, across all replicas."""

    def __init__(self, url: URL) -> None:
        self.name = url.set(query={}).render_as_string(hide_password=True)
        """The URL without its password, for messages."""
        self._sqlite = url.get_backend_name() == "sqlite"
        self._engine = _sqlite_engine(url) if self._sqlite else _postgresql_engine(url)
        self._readers = ThreadPoolExecutor(_READERS, "database-read")
        self._writer = ThreadPoolExecutor(1, "database-write")

    @classmethod
    async def open(cls, url: str) -> Self:
        """Connect, and create or upgrade the tables. Raises ConsoleError."""
        try:
            database = cls(parse_url(url))
        except (ArgumentError, ValueError):  # Their texts may quote the URL.
            raise DatabaseError("--database has a wrong parameter after its ?") from None
        try:
            await database.write(upgrade_schema)
            if database._sqlite:  # Only now, since this changes a file that might be refused.
                await asyncio.to_thread(database._use_write_ahead_log)
        except BaseException:
            await database.close()
            raise
        return database

    async def close(self) -> None:
        for threads in (self._readers, self._writer):
            await asyncio.to_thread(threads.shutdown, cancel_futures=True)
        self._engine.dispose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def read(self, work: Callable[[Connection], T]) -> T:
        """Raises DatabaseError if the database is away."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._readers, self._transact, work, False)

    async def write(self, work: Callable[[Connection], T]) -> T:
        """All of `work` is stored, or none. After a DatabaseError it may be either."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._writer, self._transact, work, True)

    def _transact(self, work: Callable[[Connection], T], writes: bool) -> T:
        try:
            with self._engine.begin() as connection:
                if self._sqlite:
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
                elif writes:
                    # The timeout frees the lock of a replica that is frozen or cut off.
                    connection.exec_driver_sql(
                        "SELECT set_config('idle_in_transaction_session_timeout', '30s', true), "
                        f"pg_advisory_xact_lock({_WRITE_LOCK})"
                    )
                return work(connection)
        except (DataError, IntegrityError):  # The fault is in `work`, so waiting would not help.
            raise
        except DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            raise DatabaseError(f"cannot use the database {self.name}: {cause}") from None

    def _use_write_ahead_log(self) -> None:
        """With it, readers and the writer do not wait for each other."""
        with self._engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")


def _sqlite_engine(url: URL) -> Engine:
    engine = create_engine(url, hide_parameters=True, connect_args={"isolation_level": None})

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")

    return engine


def _postgresql_engine(url: URL) -> Engine:
    return create_engine(url, hide_parameters=True, pool_pre_ping=True)
