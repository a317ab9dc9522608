"""Tasks that follow CronJobs: a crowd in mode Share, and memory beside unrelated Jobs."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from devtools.bench.arrivals import bound_pods
from devtools.bench.cloning import Original
from devtools.bench.contenders import job_template
from devtools.bench.lateness import await_lateness
from devtools.bench.scenarios.fleet import NO_GARBAGE_COLLECTOR, task_name, until_at_rest
from devtools.bench.testbed import Testbed, start_testbed
from devtools.bench.trial import BenchError, Trial
from devtools.bench.usage import own_megabytes
from devtools.cluster.client import Cluster, Object
from devtools.cluster.stand_in import StandInNode
from devtools.cluster.waiting import wait_for
from ontick.api.names import API_VERSION, KIND, RUN_LABEL

_CROWD, _WRITERS = 500, 4
_LEAD_SECONDS, _SECONDS_TO_CREATE_ONE = 32, 0.04  # Reservations begin 30 s before the slot.
_WATCHED, _UNRELATED = 300, 50_000
_RUNS_HERE, _COPIES_HERE = "bench-actual", "bench-copies"


def measure_shared_crowd(trial: Trial) -> Object:
    measured, size = {}, trial.scaled(_CROWD)
    with start_testbed(trial) as bed:
        bed.add_silent_nodes()
        for name in trial.in_turn(["cronjob", "ontick"]):
            mode = "Share" if name == "ontick" else None
            with bed.turn(name), bound_pods(bed.cluster, name) as pods:
                lead = _LEAD_SECONDS + size * _SECONDS_TO_CREATE_ONE if mode else size / 50 + 3
                slot = trial.due_in(lead) // 60 * 60 + 60
                time_of_day = datetime.fromtimestamp(slot, UTC).strftime("%-M %-H")
                names = _create(bed.cluster, name, size, f"{time_of_day} * * *", mode)
                trial.say(f"{name}: {size} are due in {slot - time.time():.0f} s")
                lateness = await_lateness(trial, pods, dict.fromkeys(names, slot))
                jobs = bed.cluster.list("Job", name)
                if len(jobs) != size:
                    raise BenchError(f"{size} slots gave {len(jobs)} Jobs")
                unreserved = sum(RUN_LABEL not in job["metadata"]["labels"] for job in jobs)
                measured[name] = {"pod": list(lateness.values()), "unreserved": unreserved}
    return measured


def measure_unrelated_jobs(trial: Trial) -> Object:
    flags = [f"{NO_GARBAGE_COLLECTOR},-ttl-after-finished-controller"]
    with start_testbed(trial, lifted=True, controller_manager_flags=flags) as bed:
        for namespace in (_RUNS_HERE, _COPIES_HERE):
            bed.add_namespace(namespace)
        _create(bed.cluster, _RUNS_HERE, trial.scaled(_WATCHED), "@yearly", "Watch")
        original = _finished_job(bed)
        with bed.operator() as operator:  # Its first start also writes each status.
            until_at_rest(operator)
        before = _memory_at_rest(bed)
        trial.say("copying the Job and its pod")
        original.clone(_COPIES_HERE, list(map(task_name, range(trial.scaled(_UNRELATED)))))
        return {"megabytes": [before, _memory_at_rest(bed)]}


def _memory_at_rest(bed: Testbed) -> float:
    with bed.operator() as operator:
        until_at_rest(operator)
        return own_megabytes(operator.pid)


def _finished_job(bed: Testbed) -> Original:
    name, cluster = task_name(0), bed.cluster
    job = job_template(name)
    job["metadata"] = job["metadata"] | {"name": name, "namespace": _RUNS_HERE}
    with StandInNode(cluster, _RUNS_HERE, bind=False, instant=True):
        cluster.create({"apiVersion": "batch/v1", "kind": "Job", **job})
        wait_for(
            lambda: "completionTime" in cluster.list("Job", _RUNS_HERE)[0]["status"],
            "the Job to finish",
        )
    return Original(bed.plane, _RUNS_HERE, name, ("Pod", "Job"))


def _create(
    cluster: Cluster, namespace: str, size: int, schedule: str, mode: str | None
) -> list[str]:
    """CronJobs, and with a mode a task for each."""

    def create(name: str) -> None:
        metadata = {"metadata": {"name": name, "namespace": namespace}}
        spec = {"schedule": schedule, "timeZone": "UTC", "jobTemplate": job_template(name)}
        cluster.create({"apiVersion": "batch/v1", "kind": "CronJob", **metadata, "spec": spec})
        if mode:
            spec = {"cronJobRef": {"name": name, "mode": mode}}
            cluster.create({"apiVersion": API_VERSION, "kind": KIND, **metadata, "spec": spec})

    names = [f"followed-{number}" for number in range(size)]
    with ThreadPoolExecutor(_WRITERS) as pool:
        list(pool.map(create, names))
    return names
