"""The operator with 1,000 and then 10,000 tasks, and with 10,000 and then 100,000."""

import time
from collections import Counter
from collections.abc import Sequence

from devtools.bench.audit import OPERATOR, AuditLog
from devtools.bench.cloning import Original
from devtools.bench.contenders import Ontick
from devtools.bench.lateness import lone_lateness
from devtools.bench.quiet import wait_until_quiet
from devtools.bench.testbed import Testbed, start_testbed
from devtools.bench.trial import BenchError, Trial
from devtools.bench.usage import cpu_seconds, peak_megabytes
from devtools.cluster.client import Object
from devtools.cluster.operator import Operator
from devtools.cluster.scratch import scratch_directory
from devtools.cluster.stand_in import StandInNode
from devtools.cluster.waiting import wait_for
from ontick.api.names import KIND

_IDLE_SECONDS = {"small": 5, "large": 30}  # The operator renews its watches every 30 s.
_LONE_SAMPLES = 7
_RUNS_HERE, _COPIES_HERE = "bench-actual", "bench-copies"
# It would take many minutes to look up the owner of each copy, and nothing is deleted here.
NO_GARBAGE_COLLECTOR = "--controllers=*,-garbage-collector-controller"

_LOOK_TIMEOUT_SECONDS = 900
# Longer than kopf waits for a page of its list, which it reads after the operator is ready.
_REST_SECONDS, _RESTING_CPU_SECONDS = 3, 0.05


def measure(trial: Trial) -> Object:
    """Each task has a finished Job and pod, and the operator starts twice at each size."""
    return _measure(trial, {"small": 1000, "large": 10_000}, (KIND, "Job", "Pod"), restart=True)


def measure_huge(trial: Trial) -> Object:
    return _measure(trial, {"small": 10_000, "large": 100_000}, (KIND,), restart=False)


def _measure(trial: Trial, sizes: dict[str, int], kinds: Sequence[str], *, restart: bool) -> Object:
    with scratch_directory("audit") as directory:
        audit = AuditLog(directory)
        with start_testbed(
            trial,
            api_server_flags=audit.api_server_flags,
            controller_manager_flags=[NO_GARBAGE_COLLECTOR],
        ) as bed:
            bed.add_namespace(_RUNS_HERE)
            bed.add_namespace(_COPIES_HERE)
            with StandInNode(bed.cluster, _RUNS_HERE, bind=False, instant=True):
                original = run_original(bed, Ontick(bed.cluster, _RUNS_HERE), kinds)
                return _grow(bed, audit, original, sizes, restart=restart)


def _grow(
    bed: Testbed, audit: AuditLog, original: Original, sizes: dict[str, int], *, restart: bool
) -> Object:
    trial, side = bed.trial, Ontick(bed.cluster, _RUNS_HERE)
    measured, present = {}, 1
    for label, full_size in sizes.items():
        size = trial.scaled(full_size, at_least=present + 1)
        trial.say(f"copying the task, up to {size}")
        original.clone(_COPIES_HERE, [task_name(number) for number in range(present, size)])
        present = size
        wait_until_quiet(bed.cluster)

        idle_seconds = trial.scaled(_IDLE_SECONDS[label], at_least=3)
        result: Object = {"size": size, "starts": []}
        for is_last in (False, True) if restart else (True,):
            started = time.time()
            with bed.operator() as operator:
                start = _start_up(trial, operator, started, size)
                if not result["starts"]:
                    trial.say(f"leaving it idle for {idle_seconds} s")
                    result["idle_cpu"] = _cpu_share(operator, idle_seconds)
                wait_until_quiet(bed.cluster)
                result["starts"].append(start | _cost(operator, audit, started))
                if is_last:
                    samples = trial.scaled(_LONE_SAMPLES, at_least=3)
                    result["lone"] = lone_lateness(trial, side, samples, prefix=label)
                    _await_success(side)
        measured[label] = result
    return measured


def task_name(number: int) -> str:
    return f"task-{number:07}"


def run_original(bed: Testbed, side: Ontick, kinds: Sequence[str]) -> Original:
    with bed.operator():
        side.create(task_name(0), bed.trial.due_in(2))
        _await_success(side)
    return Original(bed.plane, side.namespace, task_name(0), kinds)


def _await_success(side: Ontick) -> None:
    def all_succeeded() -> bool:
        tasks = side.cluster.list(KIND, side.namespace)
        return all(task.get("status", {}).get("lastResult") == "Succeeded" for task in tasks)

    wait_for(all_succeeded, "the runs to succeed")


def _start_up(trial: Trial, operator: Operator, started: float, size: int) -> Object:
    """Follow an operator that has just become ready, until it has looked at every task."""
    ready = time.time() - started
    resting_since, unscraped = until_at_rest(operator)
    metrics = operator.metrics()
    scheduled = metrics.value("ontick_tasks", phase="Scheduled") or 0
    if scheduled < size or metrics.value("ontick_reconcile_errors_total"):
        raise BenchError(f"of {size} tasks {scheduled:g} are Scheduled, or passes failed")
    looked = resting_since - started
    trial.say(f"ready after {ready:.1f} s, and through every task after {looked:.1f} s")
    return {"ready": ready, "looked": looked, "peak_megabytes_unscraped": unscraped}


def until_at_rest(operator: Operator) -> tuple[float, float]:
    """Returns since when it rests, and its peak memory before it was scraped.

    Scraping a large fleet would slow it down, so wait until it rests, and only then confirm
    from its metrics that no task is left in a queue.
    """
    deadline = time.time() + _LOOK_TIMEOUT_SECONDS
    while (resting_since := time.time()) < deadline:
        if _cpu_share(operator, _REST_SECONDS) * _REST_SECONDS > _RESTING_CPU_SECONDS:
            continue
        unscraped = peak_megabytes(operator.pid)
        metrics = operator.metrics()
        if metrics.value("ontick_leader") and metrics.value("ontick_queue_depth") == 0:
            return resting_since, unscraped
    raise TimeoutError(f"waited {_LOOK_TIMEOUT_SECONDS}s for the operator to look at every task")


def _cpu_share(operator: Operator, seconds: float) -> float:
    before, since = cpu_seconds(operator.pid), time.monotonic()
    time.sleep(seconds)
    return (cpu_seconds(operator.pid) - before) / (time.monotonic() - since)


def _cost(operator: Operator, audit: AuditLog, since: float) -> Object:
    own = [write for write in audit.writes(since) if write.writer == OPERATOR]
    if not any(write.is_lease for write in own):
        raise BenchError("the audit log does not show the operator taking its Lease")
    return {
        "peak_megabytes": peak_megabytes(operator.pid),
        "leases_lost": operator.log.count("No longer leading"),
        "writes": Counter(write.request for write in own if not write.is_lease),
    }
