"""The console's recorder, with 10,000 tasks and 1,200 runs a minute.

The benchmark writes the statuses and the pods itself. An operator and a Job controller would take
the processor from the console, and could not hold that rate on a small machine.
"""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from devtools.bench.acted_runs import ActedRuns, acted_runs
from devtools.bench.cloning import Original
from devtools.bench.testbed import Testbed, start_testbed
from devtools.bench.trial import BenchError, Trial
from devtools.bench.usage import cpu_seconds, peak_megabytes
from devtools.cluster.client import Object
from devtools.cluster.operator import Console
from devtools.cluster.scratch import scratch_directory
from devtools.cluster.waiting import wait_for
from ontick.api.names import KIND

_TASKS = 10_000
_RUNS_A_SECOND = 20
_SECONDS = 60
_EARLIER_RUNS = 3
_NAMESPACE = "bench-fleet"
_NO_GARBAGE_COLLECTOR = "--controllers=*,-garbage-collector-controller"


def measure(trial: Trial) -> Object:
    size = trial.scaled(_TASKS, at_least=200)
    with (
        start_testbed(trial, controller_manager_flags=[_NO_GARBAGE_COLLECTOR]) as bed,
        scratch_directory("recorder") as directory,
    ):
        bed.add_namespace(_NAMESPACE)
        with acted_runs(bed.cluster, _NAMESPACE, directory) as actor:
            trial.say(f"creating {size} tasks, each with {_EARLIER_RUNS} runs in its status")
            names = [f"task-{number:07}" for number in range(size)]
            actor.create_task(names[0], runs=_EARLIER_RUNS)
            Original(bed.plane, _NAMESPACE, names[0], kinds=[KIND]).clone(_NAMESPACE, names[1:])
            file = directory / "console.db"
            return {"start": _first_start(bed, file, size), "load": _load(bed, file, actor, names)}


def _first_start(bed: Testbed, file: Path, size: int) -> Object:
    """With no logs, since the earlier runs have no pods."""
    started = time.monotonic()
    with closing(Console(bed.cluster, f"--database=sqlite:///{file}", "--log-bytes=0")) as console:
        console.start(wait=False)
        wait_for(console.is_ready, "the console to record the fleet", timeout=600)
        seconds, peak = time.monotonic() - started, peak_megabytes(console.pid)
        console.stop()
    if (found := _count(file, "runs")) != size * _EARLIER_RUNS:
        raise BenchError(f"the console recorded {found} of {size * _EARLIER_RUNS} earlier runs")
    bed.trial.say(f"the console recorded them in {seconds:.1f} s")
    return {"seconds": seconds, "peak_megabytes": peak}


def _load(bed: Testbed, file: Path, actor: ActedRuns, names: list[str]) -> Object:
    runs = min(bed.trial.scaled(_SECONDS, at_least=5) * _RUNS_A_SECOND, len(names))
    with Console(bed.cluster, f"--database=sqlite:///{file}") as console:
        bed.trial.say(f"making {runs} runs, {_RUNS_A_SECOND} a second")
        cpu, started = cpu_seconds(console.pid), time.monotonic()
        with ThreadPoolExecutor(16) as threads:
            acted = []
            for number, name in enumerate(names[:runs]):
                time.sleep(max(started + number / _RUNS_A_SECOND - time.monotonic(), 0))
                acted.append(threads.submit(actor.run, name))
            for each in acted:
                each.result()
        ended = time.monotonic()

        def stored() -> bool:
            return _count(file, "attempts WHERE log_state = 'Stored'") == runs

        wait_for(stored, "the console to store every run and its log", timeout=300)
        caught_up = time.monotonic()
        return {
            "runs_a_minute": runs / (ended - started) * 60,
            "seconds_behind": caught_up - ended,
            "cpu": (cpu_seconds(console.pid) - cpu) / (caught_up - started),
            "peak_megabytes": peak_megabytes(console.pid),
        }


def _count(file: Path, rows: str) -> int:
    with closing(sqlite3.connect(file)) as connection:
        return int(connection.execute(f"SELECT count(*) FROM {rows}").fetchone()[0])
