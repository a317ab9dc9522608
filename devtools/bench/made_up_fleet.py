"""Tasks with varied schedules, and a month of their runs in a console's SQLite file.

Both are written directly: the API server and the recorder would need hours for a million runs.
"""

import asyncio
import json
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from devtools.cluster.client import Object
from ontick.api.names import API_VERSION, KIND
from ontick.console.storage.database import Database

TASKS_PER_NAMESPACE = 100
BUSY_TASK = 0
"""This one has run once a minute, whatever the size of the fleet."""

_DAY = 86400
_SPAN = 29 * _DAY  # Inside the default retention, so that nothing is deleted meanwhile.
_TRIGGERS = (
    {"cron": "0 * * * *", "jitter": "1h"},
    {"cron": "30 2 * * *", "timeZone": "Europe/Berlin", "jitter": "3h"},
    {"cron": "0 9 * * MON-FRI", "timeZone": "America/New_York"},
    {"cron": "0 0 * * *"},
    {"every": "15m", "jitter": "5m"},
)
_LOG_LINE = b"2027-01-01T00:00:00Z INFO one more line of the usual length, about as logs have\n"
_FAILS_EVERY = 53
_RUN = (
    '{"id":%d,"scheduledTime":"%s","state":"%s","origin":"Schedule","startTime":"%s",'
    '"endTime":"%s","attempts":[{"number":1,"job":"%s-0a1b2c3d-%d-1","reason":"%s",'
    '"exitCode":%d,"startTime":"%s","endTime":"%s"}]}'
)

_REQUEST = {"token": "cli-1", "value": "run", "state": "Accepted", "message": "It starts"}
_Row = tuple[str, str, str, int, int, str, float, float, str]


def namespace_of(number: int) -> str:
    return f"team-{number // TASKS_PER_NAMESPACE:03}"


def name_of(number: int) -> str:
    return f"task-{number:05}"


def _uid_of(number: int) -> str:
    return f"00000000-0000-4000-8000-{number:012}"


def task(number: int, labels: dict[str, str], now: int) -> Object:
    """Its status lists no runs, so the recorder adds none. One task in fifty is failing."""
    metadata = {
        "namespace": namespace_of(number),
        "name": name_of(number),
        "uid": _uid_of(number),
        "generation": 1,
        "creationTimestamp": _stamp(now),
        "labels": {"app": name_of(number), "tier": "abc"[number % 3], **labels},
    }
    trigger = {"every": "1m"} if number == BUSY_TASK else _TRIGGERS[number % len(_TRIGGERS)]
    status = {
        "observedGeneration": 1,
        "phase": "Scheduled",
        "message": f"The next run is at {_stamp(now + _DAY)}",
        "nextRunTime": _stamp(now + _DAY),
        "lastResult": "Failed" if number % 50 == 7 else "Succeeded",
    }
    spec = {"image": "example.com/job:1", "trigger": trigger}
    return {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec} | {
        "status": status
    }


def write_history(file: Path, *, tasks: int, runs: int, now: int) -> None:
    """Each run has an activity, and one attempt with a log.

    The logs of the first runs are 64 KiB long.
    """
    asyncio.run(_create_tables(file))
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")
        # Building an index afterwards is many times faster than keeping it up to date.
        own = (
            "type = 'index' AND sql IS NOT NULL AND tbl_name IN ('runs', 'attempts', 'activities')"
        )
        indexes = database.execute(f"SELECT name, sql FROM sqlite_master WHERE {own}").fetchall()
        for name, _ in indexes:
            database.execute(f"DROP INDEX {name}")
        database.executemany(
            "INSERT INTO runs (namespace, task, task_uid, run_id, time, state, duration, lateness, "
            "body) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            _rows(tasks, runs, now),
        )
        database.execute(
            "INSERT INTO attempts (run, number, body, log_state, container, log) "
            "SELECT id, 1, json_extract(body, '$.attempts[0]'), 'Stored', 'task', "
            "iif(run_id = 1, ?, ?) FROM runs",
            [zlib.compress(_LOG_LINE * lines) for lines in (65536 // len(_LOG_LINE), 3)],
        )
        database.execute(
            "INSERT INTO activities (namespace, task, task_uid, time, kind, run_id, body) "
            "SELECT namespace, task, task_uid, time, 'Request', run_id, ? FROM runs",
            [json.dumps(_REQUEST)],
        )
        for _, statement in indexes:
            database.execute(statement)
        database.execute("COMMIT")


async def _create_tables(file: Path) -> None:
    await (await Database.open(f"sqlite:///{file}")).close()


def _rows(tasks: int, runs: int, now: int) -> Iterator[_Row]:
    """In the order of time, so that a task's runs are spread over the file as in real use."""
    busy = min(_SPAN // 60, runs // 2)
    names = [(namespace_of(n), name_of(n), _uid_of(n)) for n in range(tasks)]
    last_id, others, second, stamps = [0] * tasks, 0, 0, ("", "")
    for index in range(runs):
        if (index + 1) * busy // runs > index * busy // runs:
            number = BUSY_TASK
        else:
            number, others = 1 + others % (tasks - 1), others + 1
        if (start := now - _SPAN + index * _SPAN // runs) != second:
            second, stamps = start, (_stamp(start), _stamp(start + 2))
        last_id[number] += 1
        run, failed = last_id[number], index % _FAILS_EVERY == 0
        state, reason = ("Failed", "Error") if failed else ("Succeeded", "Completed")
        body = _RUN % (
            run,
            stamps[0],
            state,
            *stamps,
            names[number][1],
            run,
            reason,
            failed,
            *stamps,
        )
        yield *names[number], run, start * 1000, state, 2.0, 0.03, body


def _stamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))
