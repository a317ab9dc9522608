"""Opening, upgrading and refusing databases, and riding out one that is away."""

import asyncio
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, create_engine, insert, select, text

from devtools.cluster.certificates import write_serving_certificate
from devtools.cluster.ports import free_port
from devtools.released import released_tree
from ontick.console.errors import ConsoleError
from ontick.console.storage import tables
from ontick.console.storage.copying import copy_database
from ontick.console.storage.database import Database, DatabaseError, parse_url
from ontick.console.storage.schema import VERSION_TABLE, alembic_config
from tests.console.rig import Rig, one_try, run, until, watched
from tests.console.web.site import Site, words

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
async def test_a_database_of_each_release_opens_whole_and_carries_on(
    file, database_url, receiver, routes
):
    """Each file in stored/ holds the rows that a release wrote. Never edit one; add another."""
    sample = json.loads(file.read_text())
    restore(database_url, sample, routes().routes[0].destination.key)

    async with Rig(database_url) as rig:
        rig.now = rig.now.replace(hour=12)
        await rig.restart(routes())
        await rig.list(sample["task"])
        await rig.send()

    assert rig.runs == [(2, "Succeeded"), (3, "Failed"), (4, "Running")]
    assert rig.gaps == [("Missed", 3), ("Unrecorded", {"succeeded": 1})]
    assert [attempt.log for attempt in rig.rows(tables.attempts)] == [None, "naïve\0\n", None]
    assert rig.metric("runs_recorded_total") == 0
    assert receiver.titles == ["Failed: team/task", "Missed: team/task"]
    assert "exit code 3" in receiver.body("Failed: team/task")


def write_with_release(url):
    """Returns the task as that console last saw it."""
    tree, script = released_tree(), Path(__file__).with_name("written_by_release.py")
    env = os.environ | {"PYTHONPATH": f"{tree / 'operator'}:{tree}"}
    return json.loads(subprocess.check_output([sys.executable, "-P", script, url], env=env))


def raw_history(url):
    engine = create_engine(parse_url(url))
    with engine.connect() as connection:
        (found := MetaData()).reflect(connection, only=["tasks", "runs", "attempts", "gaps"])
        rows = {
            name: connection.execute(select(table).order_by(*table.primary_key)).mappings().all()
            for name, table in found.tables.items()
        }
    engine.dispose()
    return rows


def assert_holds(url, history):
    now = raw_history(url)
    for table, rows in history.items():
        assert rows
        assert [{column: row[column] for column in rows[0]} for row in now[table]] == rows


async def test_what_the_last_release_wrote_opens_whole(database_url):
    task = write_with_release(database_url)
    written = raw_history(database_url)
    async with Rig(database_url) as rig:
        await rig.list(task)

    assert_holds(database_url, written)
    assert rig.rows(tables.tasks)[0].created
    with Site(database_url, now=rig.now.replace(hour=11)) as site:
        assert len(site.get("/api/v1/runs").json()["items"]) == 5
        assert "Attempt 2" in words(site.get("/tasks/team/task/runs/2"))
        assert site.get("/api/v1/tasks/team/task/runs/4/log?raw=true").text == "naïve\0\n"
        assert "3 slots" in words(site.get("/tasks/team/task"))


async def test_the_history_is_copied_once_and_goes_on_in_the_new_database(sqlite_url, postgresql):
    target = postgresql.new_database()
    write_with_release(sqlite_url)
    written = raw_history(sqlite_url)
    assert "copied 5 runs and 6 attempts" in await copy_database(sqlite_url, target)
    assert_holds(target, written)
    assert raw_history(sqlite_url) == written

    async with Rig(target) as rig:
        run(other := one_try())
        await rig.see(other, name="other", uid="other")
    assert "already has a copy" in await copy_database(sqlite_url, target)
    assert len(rig.runs) == 6

    async with Rig(used := postgresql.new_database()) as rig:
        rig.now = other.now
        await rig.restart(selector="a=b")
        await rig.see(other)
    with pytest.raises(ConsoleError, match="already holds runs"):
        await copy_database(used, target)
    assert "copied 6 runs" in await copy_database(target, f"{sqlite_url}.back")


async def test_a_database_that_comes_back_empty_is_made_again(rig, caplog):
    world, quiet = one_try(historyLimit=1), one_try()
    run(world)
    run(quiet)
    await rig.put(watched(world), watched(quiet, name="quiet", uid="quiet"))
    if rig.file:
        rig.file.unlink()
    else:
        drop = text(f"DROP TABLE {', '.join([*tables.metadata.tables, VERSION_TABLE])}")
        await rig.database.write(lambda connection: connection.execute(drop))

    run(world)
    await rig.see(world)
    assert {(row.task, row.run_id) for row in rig.rows(tables.runs)} >= {("task", 2), ("quiet", 1)}
    assert rig.totals() == {"succeeded": 3}
    assert "its tables are made again" in caplog.text
    with Site(rig.url, now=rig.rows(tables.losses)[0].until) as site:
        assert "The database was found empty" in words(site.get("/runs"))


async def test_two_replicas_work_behind_pgbouncer(postgresql):
    async def record(rig, name):
        world = one_try()
        for _ in range(10):
            run(world)
            await rig.see(world, name=name, uid=name)

    with postgresql.pgbouncer() as url:
        async with Rig(url) as first, Rig(url) as second:
            await asyncio.gather(record(first, "a"), record(second, "b"))
            assert first.totals() == {"succeeded": 20}


async def test_the_variables_of_the_chart_verify_the_server(postgresql, monkeypatch, tmp_path):
    url = postgresql.new_database()
    monkeypatch.setenv("PGSSLMODE", "verify-full")
    monkeypatch.setenv("PGSSLROOTCERT", str(postgresql.certificate))
    await (await Database.open(url)).close()
    monkeypatch.setenv("PGSSLROOTCERT", str(write_serving_certificate(tmp_path)[0]))
    with pytest.raises(DatabaseError, match="certificate verify failed"):
        await Database.open(url)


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
