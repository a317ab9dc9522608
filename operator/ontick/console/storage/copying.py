"""`--copy-from`: moving the history to another database, such as from SQLite to PostgreSQL."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, MetaData, Table, func, insert, select

from ontick.console.errors import ConsoleError
from ontick.console.storage import tables
from ontick.console.storage.database import Database, parse_url
from ontick.console.storage.schema import VERSION_TABLE, check_schema, schema_of, upgrade_schema

_BATCH_ROWS, _BATCH_BYTES = 500, 8 << 20
_FETCHED_AT_ONCE = {"attempts": 4}  # A log may have 16 MiB.


async def copy_database(source_url: str, target_url: str) -> str:
    """Copy all or nothing, and say what was done. The source is only read. Raises ConsoleError."""
    url = parse_url(source_url, "--copy-from")
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():  # noqa: ASYNC240
        raise ConsoleError(f"--copy-from: there is no file {url.database}")
    async with Database(source_url, flag="--copy-from") as source, Database(target_url) as target:
        if parse_url(target_url) == url:
            raise ConsoleError("--copy-from and --database name the same database")
        with source.transaction(writes=False) as old:
            if old.dialect.name == "postgresql":  # All tables as they were at one moment.
                old.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            check_schema(old)
            if not (schema := schema_of(old)):
                raise ConsoleError(f"--copy-from: {source.name} holds no console's history")
            with target.transaction(writes=True) as new:
                check_schema(new)
                if _has_copy(old, new):
                    return f"{target.name} already has a copy of {source.name}; nothing was changed"
                _remove_empty_tables(new, target.name)
                upgrade_schema(new, to=schema)
                rows = {table.name: _copy_table(table, old, new) for table in _tables_of(new)}
                upgrade_schema(new)
        counts = f"{rows['runs']} runs and {rows['attempts']} attempts"
        return f"copied {counts} from {source.name} to {target.name}"


def _has_copy(old: Connection, new: Connection) -> bool:
    """The millisecond at which a console first watched a scope tells its database from others."""
    scopes = set(old.execute(select(tables.scopes)))
    return bool(schema_of(new) and scopes and scopes <= set(new.execute(select(tables.scopes))))


def _tables_of(connection: Connection) -> list[Table]:
    """The console's tables as this database has them, each after those that it refers to."""
    (found := MetaData()).reflect(connection, only=lambda name, _: name in tables.metadata.tables)
    return found.sorted_tables


def _remove_empty_tables(new: Connection, name: str) -> None:
    if not schema_of(new):
        return
    if new.scalar(select(tables.runs.c.id).limit(1)) is not None:
        raise ConsoleError(
            f"{name} already holds runs, so nothing was copied; give an empty database"
        )
    for table in [*reversed(_tables_of(new)), Table(VERSION_TABLE, MetaData())]:
        table.drop(new)


def _copy_table(table: Table, old: Connection, new: Connection) -> int:
    source = Table(table.name, MetaData(), autoload_with=old)
    query = select(source).execution_options(yield_per=_FETCHED_AT_ONCE.get(table.name, 100))
    copied = 0
    for batch in _batches(old.execute(query).mappings()):
        new.execute(insert(table), batch)
        copied += len(batch)
    if new.dialect.name == "postgresql" and "id" in table.c:  # New rows go on from the last id.
        sequence = func.pg_get_serial_sequence(table.name, "id")
        new.execute(select(func.setval(sequence, func.max(table.c.id))))
    return copied


def _batches(rows: Iterable[Mapping[Any, Any]]) -> Iterator[list[dict[str, Any]]]:
    batch: list[dict[str, Any]] = []
    size = 0
    for row in rows:
        batch.append({name: _portable(value) for name, value in row.items()})
        size += len(row.get("log") or b"")
        if len(batch) == _BATCH_ROWS or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _portable(value: object) -> object:
    """PostgreSQL's text cannot hold a NUL."""
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value
