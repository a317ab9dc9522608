"""Opening, upgrading and refusing databases, and riding out one that is away."""

import asyncio
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, create_engine, insert, text

from devtools.cluster.ports import free_port
from ontick.console.errors import ConsoleError
from ontick.console.notify.delivery import Destination
from ontick.console.notify.routes import Route
from ontick.console.storage import tables
from ontick.console.storage.database import Database, DatabaseError, parse_url
from ontick.console.storage.schema import VERSION_TABLE, alembic_config
from tests.console.rig import Rig, one_try, run, watched

SAMPLES = sorted(Path(__file__).with_name("stored").glob("*.json"))


async def test_the_migrations_build_the_tables_that_the_code_uses(rig):
    def differences(connection):
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        return compare_metadata(context, tables.metadata)

    assert await rig.database.read(differences) == []


def restore(url, sample, destination):
    """Write the sample's rows into the tables of its release, as that release left them."""
    engine = create_engine(parse_url(url))
    with engine.begin() as connection:
        command.upgrade(alembic_config(connection), sample["schema"])
        (stored := MetaData()).reflect(connection)
        for name, rows in sample["rows"].items():
            for row in rows:
                values = {k: v for k, v in row.items() if k != "id"}  # They count from 1.
                values |= {"log": bytes.fromhex(row["log"])} if row.get("log") else {}
                values |= {"destination": destination} if "destination" in row else {}
                connection.execute(insert(stored.tables[name]), values)
    engine.dispose()


@pytest.mark.parametrize("file", SAMPLES, ids=lambda file: file.stem)
async def test_a_database_of_each_release_opens_whole_and_carries_on(file, database_url, receiver):
    """Each file in stored/ holds the rows that a release wrote. Never edit one; add another."""
    sample, route = json.loads(file.read_text()), Route(destination=Destination(receiver.url(), ""))
    restore(database_url, sample, route.destination.key)

    async with Rig(database_url) as rig:
        rig.now = rig.now.replace(hour=12)
        await rig.restart([route])
        await rig.list(sample["task"])
        await rig.send()

    assert rig.runs == [(2, "Succeeded"), (3, "Failed"), (4, "Running")]
    assert rig.gaps == [("Missed", 3), ("Unrecorded", {"succeeded": 1})]
    assert [attempt.log for attempt in rig.rows(tables.attempts)] == [None, "naïve\0\n", None]
    assert rig.metric("runs_recorded_total") == 0
    assert receiver.titles == ["Failed: team/task", "Missed: team/task"]
    assert "exit code 3" in receiver.body("Failed: team/task")


async def test_a_database_from_a_newer_version_is_refused(rig):
    newer = text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    await rig.database.write(lambda connection: connection.execute(newer))
    with pytest.raises(ConsoleError, match="from a newer ontick: its schema is 9999"):
        await Database.open(rig.url)


async def test_a_file_that_is_refused_is_not_changed(tmp_path):
    with closing(sqlite3.connect(tmp_path / "newer.db")) as newer:
        newer.executescript(f"CREATE TABLE {VERSION_TABLE} AS SELECT '9999' AS version_num")
    with closing(sqlite3.connect(tmp_path / "foreign.db")) as foreign:
        foreign.executescript("CREATE TABLE runs (distance)")
    (tmp_path / "notes.db").write_text("Not a database at all.\n" * 100)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}

    for file in before:
        with pytest.raises(ConsoleError):
            await Database.open(f"sqlite:///{file}")
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("console.db", "not a URL"),
        ("postgresql://me:hunter2@127.0.0.1:port/db", "not a URL"),
        ("postgresql://me:p@hunter2@127.0.0.1/db", "write @ in a password as %40"),
        ("mysql://me:hunter2@127.0.0.1/db", "mysql is not supported"),
        ("sqlite://console.db", "three slashes"),
        ("sqlite:///{folder}/console.db?timeout=soon", "wrong parameter"),
        ("postgresql://me:hunter2@/db?host=127.0.0.1&port=x", "wrong parameter"),
        ("sqlite:///:memory:", "names no file"),
        ("sqlite:///{folder}/missing/console.db", "unable to open database file"),
        ("postgres://me:hunter2@127.0.0.1:{port}/db", "Connection refused"),
        ("postgresql://me@127.0.0.1:{port}/db?password=hunter2", "Connection refused"),
        ("postgresql://me:hunter2@127.0.0.1:{port}/db?sslmod=x", '"sslmod"'),
    ],
)
async def test_a_wrong_url_is_refused_with_its_cause_but_no_password(url, said, tmp_path):
    with pytest.raises(ConsoleError) as refusal:
        await Database.open(url.format(folder=tmp_path, port=free_port()))
    assert said in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


async def test_nothing_is_lost_while_the_database_is_away(postgresql):
    async with Rig(postgresql.new_database()) as rig:
        world = one_try(historyLimit=1)
        postgresql.stop()
        try:
            for _ in range(5):
                run(world)
                rig.current.put(watched(world))
            with pytest.raises(DatabaseError):
                await rig.recorder.flush()
            recording = asyncio.create_task(rig.recorder.run())
            await until(lambda: rig.metric("database_errors_total"))
        finally:
            postgresql.start()
        await until(lambda: rig.metric("runs_recorded_total") == 5)
        recording.cancel()
    assert (rig.runs, rig.gaps) == ([(number, "Succeeded") for number in range(1, 6)], [])


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)
