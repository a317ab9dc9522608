"""Opening the database, and using it from async code.

    database = await Database.open("sqlite:///console.db")
    rows = await database.read(lambda connection: connection.execute(query).all())

The work runs in a thread, inside one transaction.
"""

import asyncio
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Self, TypeVar

import platformdirs
from sqlalchemy import URL, Connection, make_url
from sqlalchemy.exc import ArgumentError, DataError, DBAPIError, IntegrityError

from ontick.api.names import digest
from ontick.console.errors import ConsoleError
from ontick.console.storage.engines import PostgreSQL, Product, SQLite, Usage
from ontick.console.storage.schema import schema_of, upgrade_schema
from ontick.console.storage.tables import LossKind, losses

log = logging.getLogger(__name__)

T = TypeVar("T")

_READERS = 4
_EXAMPLES = "write sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME"
# libpq otherwise waits for many minutes for a server that has gone silent.
_POSTGRESQL_TIMEOUTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "tcp_user_timeout": "15000",
}


class DatabaseError(ConsoleError):
    """The database is away, or cannot be used."""


class _TablesMissingError(DatabaseError):
    pass


class _SpaceFreedError(DatabaseError):
    """The disk was full. The same work may succeed now."""


def default_url(server: str) -> str:
    """A file in the user's data folder. Each cluster has its own, so histories do not mix."""
    folder = Path(platformdirs.user_data_dir("ontick"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return str(URL.create("sqlite", database=str(folder / f"console-{digest(server)}.db")))


def parse_url(text: str, flag: str = "--database") -> URL:
    """Raises DatabaseError, which does not repeat the URL, because that may hold a password."""
    try:
        url = make_url(text.strip())
    except (ArgumentError, ValueError):
        raise DatabaseError(f"{flag} is not a URL; {_EXAMPLES}") from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        if "@" in (url.host or ""):
            raise DatabaseError(f"{flag} has more than one @; write @ in a password as %40")
        return url.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_TIMEOUTS, **url.query})
    if url.drivername not in ("sqlite", "sqlite+pysqlite"):
        raise DatabaseError(f"{flag}: {url.drivername} is not supported; {_EXAMPLES}")
    if url.host or url.database in (None, "", ":memory:"):
        raise DatabaseError(f"{flag} names no file; write sqlite:///PATH, with three slashes")
    return url


class Database:
    """Reads run side by side. Writes run one at a time, across all replicas.

    If the tables disappear while it is open, it makes them again.
    """

    def __init__(self, text: str, max_bytes: int | None = None, flag: str = "--database") -> None:
        """This neither connects nor changes the tables. `flag` is where the URL came from."""
        url = parse_url(text, flag)
        self.name = url.set(query={}).render_as_string(hide_password=True)
        """The URL without its password, for messages."""
        product = SQLite if url.get_backend_name() == "sqlite" else PostgreSQL
        try:
            self._product: Product = product(url, max_bytes)
        except (ArgumentError, ValueError):  # Their texts may quote the URL.
            raise DatabaseError(f"{flag} has a wrong parameter after its ?") from None
        self._readers = ThreadPoolExecutor(_READERS, "database-read")
        self._writer = ThreadPoolExecutor(1, "database-write")

    @classmethod
    async def open(cls, url: str, max_bytes: int | None = None) -> Self:
        """Connect, and create or upgrade the tables. Raises ConsoleError."""
        database = cls(url, max_bytes)
        try:
            loop = asyncio.get_running_loop()
            await loop.run_in_executor(database._writer, database._set_up, upgrade_schema)
        except BaseException:
            await database.close()
            raise
        return database

    async def close(self) -> None:
        for threads in (self._readers, self._writer):
            await asyncio.to_thread(threads.shutdown, cancel_futures=True)
        self._product.engine.dispose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def read(self, work: Callable[[Connection], T]) -> T:
        """Raises DatabaseError if the database is away."""
        return await self._run(self._readers, work, writes=False)

    async def write(self, work: Callable[[Connection], T]) -> T:
        """All of `work` is stored, or none. After a DatabaseError it may be either."""
        return await self._run(self._writer, work, writes=True)

    async def usage(self) -> Usage | None:
        """None if the database has no limit."""
        return await self.read(self._product.usage)

    @contextmanager
    def transaction(self, *, writes: bool) -> Iterator[Connection]:
        """This blocks. Async code uses `read` and `write`."""
        with self._errors(), self._product.engine.begin() as connection:
            self._product.begin(connection, writes=writes)
            yield connection

    async def _run(
        self, threads: ThreadPoolExecutor, work: Callable[[Connection], T], *, writes: bool
    ) -> T:
        loop = asyncio.get_running_loop()
        try:
            return await loop.run_in_executor(threads, self._transact, work, writes)
        except _TablesMissingError:
            await loop.run_in_executor(self._writer, self._set_up, self._make_tables_again)
        return await loop.run_in_executor(threads, self._transact, work, writes)

    def _transact(self, work: Callable[[Connection], T], writes: bool) -> T:
        with self._errors():
            if self._product.is_replaced():
                raise _TablesMissingError(f"the database {self.name} was deleted or replaced")
        try:
            with self.transaction(writes=writes) as connection:
                return work(connection)
        except _SpaceFreedError:
            with self.transaction(writes=writes) as connection:
                return work(connection)

    def _set_up(self, make_tables: Callable[[Connection], None]) -> None:
        with self._errors():
            self._product.connect_again()
            self._transact(make_tables, True)
            self._product.settle()  # Only now, since it changes a file that might be refused.

    def _make_tables_again(self, connection: Connection) -> None:
        was_empty = schema_of(connection) is None  # Another replica may have been faster.
        try:
            upgrade_schema(connection)
        except ConsoleError as error:  # A console that is already running waits for a repair.
            raise DatabaseError(str(error)) from None
        if was_empty:
            loss = {"kind": LossKind.EVERYTHING, "until": datetime.now(UTC)}
            connection.execute(losses.insert(), loss)
            log.error(
                "The database %s was empty, so its tables are made again. Earlier runs and unsent "
                "notifications are lost, unless you restore a backup",
                self.name,
            )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (DataError, IntegrityError):  # The fault is in the work, so waiting would not help.
            raise
        except OSError as error:
            raise DatabaseError(f"cannot use the database {self.name}: {error}") from None
        except DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            message = f"cannot use the database {self.name}: {cause}"
            if self._product.lacks_tables(error.orig):
                raise _TablesMissingError(message) from None
            if self._product.free_space(error.orig):
                raise _SpaceFreedError(message) from None
            raise DatabaseError(message) from None
