"""What differs between SQLite and PostgreSQL."""

import logging
import os
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError

log = logging.getLogger(__name__)

_MIB = 1 << 20
_WRITE_LOCK = 0x6F6E7469636B  # "ontick", as the key of a PostgreSQL advisory lock.


class Usage(NamedTuple):
    """In bytes."""

    used: int
    limit: int


class Product(Protocol):
    """SQLite or PostgreSQL, with the connections to one database."""

    engine: Engine

    def begin(self, connection: Connection, *, writes: bool) -> None:
        """Start a transaction. One that writes waits for all others that do."""

    def connect_again(self) -> None:
        """Prepare for tables that may have to be made."""

    def settle(self) -> None:
        """The tables are known to be ontick's, and up to date."""

    def is_replaced(self) -> bool:
        """Whether the connections lead to a database that is no longer the one in the URL."""

    def lacks_tables(self, error: BaseException | None) -> bool: ...

    def free_space(self, error: BaseException | None) -> bool:
        """If the error means a full disk, try to help. Returns whether to try again."""

    def usage(self, connection: Connection) -> Usage | None:
        """None if there is no limit."""


class SQLite:
    """A file, and beside it SQLite's write-ahead log and a reserve.

    Even a DELETE needs room in the write-ahead log. So the file stops growing before the disk is
    full. If something else fills the disk, the reserve is deleted to make that room.
    """

    def __init__(self, url: URL, max_bytes: int | None) -> None:
        self._file, self._max_bytes = Path(url.database or "").resolve(), max_bytes
        self._log, self._index, self._reserve = (
            Path(f"{self._file}-{ending}") for ending in ("wal", "shm", "reserve")
        )
        self._opened: dict[Path, int | None] = {}
        self.engine = create_engine(
            url, hide_parameters=True, connect_args={"isolation_level": None}
        )
        event.listen(self.engine, "connect", self._configure)

    def _configure(self, connection: Any, _: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        # Some builds overwrite what is deleted. To delete a log would then need as much new space.
        connection.execute("PRAGMA secure_delete = FAST")
        connection.execute(f"PRAGMA journal_size_limit = {self._headroom // 4}")
        pages = min(self._headroom // 8 // 4096, 1000)
        connection.execute(f"PRAGMA wal_autocheckpoint = {pages}")

    def begin(self, connection: Connection, *, writes: bool) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    def connect_again(self) -> None:
        if self._opened and _inode(self._file) != self._opened[self._file]:
            # SQLite would apply the old file's write-ahead log to the new file.
            for path in (self._log, self._index):
                if _inode(path) == self._opened[path]:
                    path.unlink(missing_ok=True)
        self.engine.dispose()
        self._opened = {}

    def settle(self) -> None:
        """With a write-ahead log, readers and the writer do not wait for each other."""
        with self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            connection.exec_driver_sql("PRAGMA schema_version")  # The first read makes the log.
        self._opened = {path: _inode(path) for path in (self._file, self._log, self._index)}

    def is_replaced(self) -> bool:
        return any(_inode(path) != inode for path, inode in self._opened.items())

    def lacks_tables(self, error: BaseException | None) -> bool:
        return str(error).startswith("no such table")

    def free_space(self, error: BaseException | None) -> bool:
        code = getattr(error, "sqlite_errorcode", None)
        if code not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE):
            return False
        if _size(self._reserve):
            log.warning("The disk of %s is full, so its reserve is deleted", self._file)
            self._reserve.unlink(missing_ok=True)
        with suppress(DBAPIError), self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(RESTART)")
        return True

    def usage(self, connection: Connection) -> Usage:
        pages, free_pages, page_size = (
            connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
            for name in ("page_count", "freelist_count", "page_size")
        )
        headroom = self._headroom
        self._keep_reserve(min(headroom // 4, 8 * _MIB))
        own = sum(map(_size, (self._file, self._log, self._reserve)))
        room = own + shutil.disk_usage(self._file.parent).free - headroom
        # The file keeps the space that it has. And a small one is not why a disk is full.
        limit = max(room, pages * page_size, headroom)
        if self._max_bytes:
            limit = min(limit, self._max_bytes - headroom)
        return Usage((pages - free_pages) * page_size, limit)

    @property
    def _headroom(self) -> int:
        """The space that is left for the write-ahead log and the reserve."""
        disk = shutil.disk_usage(self._file.parent).total
        return min(disk // 4, (self._max_bytes or disk) // 4, 64 * _MIB)

    def _keep_reserve(self, size: int) -> None:
        if _size(self._reserve) != size and shutil.disk_usage(self._file.parent).free > 2 * size:
            with suppress(OSError):  # It is tried again at the next measurement.
                self._reserve.write_bytes(os.urandom(size))  # Zeros might be compressed.


def _inode(path: Path) -> int | None:
    return path.stat().st_ino if path.exists() else None


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


class PostgreSQL:
    """No setting, lock or prepared statement outlives its transaction, so PgBouncer works."""

    # The files do not shrink when rows are deleted, so the rows are measured. Each constant
    # stands for a row's other columns and its index entries.
    _ROWS = """SELECT
        (SELECT coalesce(sum(pg_column_size(body) + 700), 0) FROM runs)
        + (SELECT coalesce(sum(pg_column_size(body) + 400), 0) FROM attempts)
        + (SELECT coalesce(sum(octet_length(log)), 0) FROM attempts)
        + (SELECT coalesce(sum(pg_column_size(seen) + 200), 0) FROM tasks)
        + (SELECT coalesce(sum(pg_column_size(known)), 0) FROM tasks)
        + (SELECT coalesce(sum(pg_column_size(body) + 700), 0) FROM activities)
        + (SELECT count(*) * 400 FROM gaps)"""

    def __init__(self, url: URL, max_bytes: int | None) -> None:
        self._max_bytes = max_bytes
        self.engine = create_engine(
            url, hide_parameters=True, pool_pre_ping=True, connect_args={"prepare_threshold": None}
        )

    def begin(self, connection: Connection, *, writes: bool) -> None:
        if writes:  # The timeout frees the lock of a replica that is frozen or cut off.
            connection.exec_driver_sql(
                "SELECT set_config('idle_in_transaction_session_timeout', '30s', true), "
                f"pg_advisory_xact_lock({_WRITE_LOCK})"
            )

    def connect_again(self) -> None:
        """The pool does that by itself."""

    def settle(self) -> None:
        """There is nothing to set up."""

    def is_replaced(self) -> bool:
        return False

    def lacks_tables(self, error: BaseException | None) -> bool:
        """A column is missing after a backup of an older version was restored."""
        undefined_table, undefined_column = "42P01", "42703"
        return getattr(error, "sqlstate", None) in (undefined_table, undefined_column)

    def free_space(self, error: BaseException | None) -> bool:
        return False

    def usage(self, connection: Connection) -> Usage | None:
        if not self._max_bytes:
            return None
        return Usage(int(connection.exec_driver_sql(self._ROWS).scalar_one()), self._max_bytes)
