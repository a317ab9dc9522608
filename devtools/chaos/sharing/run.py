"""One run: users and faults around each slot, and then three slots with no operator."""

import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from devtools.chaos import workload
from devtools.chaos.background import repeating
from devtools.chaos.faults import Faults
from devtools.chaos.plan import FULL
from devtools.chaos.replicas import Replica, await_leader, start_replicas
from devtools.chaos.sharing.ledger import Ledger, seconds_of
from devtools.chaos.sharing.users import NAMESPACE, Users, cron_job, task
from devtools.chaos.users import touch
from devtools.cluster.client import Cluster, Object
from devtools.cluster.control_plane import LIFTED_RATE_LIMITS, ControlPlane
from devtools.cluster.install import install
from devtools.cluster.watch import Watch
from ontick.api.names import KIND

SLOTS = 2000
_CRON_JOBS, _OUTAGE_SLOTS, _FAULT_SECONDS = 400, 3, 20
_FLAGS = (
    f"--leader-elect-duration={FULL.lease_seconds}s",
    f"--watch-timeout={FULL.watch_seconds}s",
)
_FAULTS = ("kill -9", "SIGTERM", "SIGSTOP", "500", "dropped", "silent")


def run_sharing(
    slots: int, *, seed: int, say: Callable[[str], None]
) -> tuple[list[str], list[str]]:
    """Returns the lines of the report, and the failures."""
    names = [f"job-{number}x" for number in range(min(_CRON_JOBS, max(slots // 2, 5)))]
    with ExitStack() as stack:
        plane = stack.enter_context(ControlPlane(controller_manager_flags=LIFTED_RATE_LIMITS))
        cluster, kubeconfig = plane.cluster, install(plane.cluster)
        replicas = stack.enter_context(start_replicas(cluster, kubeconfig, _FLAGS, FULL.launchers))
        plane.restart_controller_manager()
        stack.enter_context(workload.namespaces(cluster, {NAMESPACE: False}))
        ledger = stack.enter_context(_watching(cluster))
        await_leader(replicas)
        _sleep_until_second(5)
        idle = cluster.create(workload.manifest(NAMESPACE, "idle", {"suspend": True}))
        for name in names:
            cluster.create(cron_job(name))
            cluster.create(task(name))

        users = Users(cluster, names, random.Random(seed))
        faults = Faults(plane, replicas, FULL, seed=seed, make_work=lambda: touch(cluster, idle))
        kinds = (kind for kind in faults.order() if kind.startswith(_FAULTS))
        with repeating(users.step, pause=0.02):
            while (reached := ledger.totals(time.time()).total()) < slots:
                say(f"{reached:,} slots so far")
                time.sleep(random.uniform(0, _FAULT_SECONDS))
                faults.inject(next(kinds))
        users.put_right()
        until = time.time()

        say(f"Letting things settle, then stopping every operator for {_OUTAGE_SLOTS} slots")
        time.sleep(70)
        failures = _outage(cluster, replicas, names)
        fates, totals = ledger.fates(until), ledger.totals(until)
        if any("Traceback" in replica.operator.log for replica in replicas):
            failures.append("a replica logged a traceback")
    wrong = [
        "\n".join([f"the slot {slot} of {name} was {fate}", *ledger.stories[name].around(slot)])
        for (name, slot), fate in fates.items()
        if fate in ("lost", "doubled")
    ]
    counts = (
        {"slots": totals.total()} | dict(totals) | dict(users.done) | dict(faults.record.injected)
    )
    return [f"{label:<36}{count:>7,}" for label, count in counts.items()], wrong[:20] + failures


def _outage(cluster: Cluster, replicas: Sequence[Replica], names: Sequence[str]) -> list[str]:
    """The CronJobs must run these slots, and each task must list them afterwards."""
    _sleep_until_second(27)  # After one slot's runs, and before the next is reserved.
    for replica in replicas:
        replica.operator.kill()
    first = math.ceil(time.time() / 60) * 60
    slots = {first + 60 * number for number in range(_OUTAGE_SLOTS)}
    time.sleep(max(slots) + 20 - time.time())
    replicas[0].operator.start()

    lacking = {name for name in names if "successfulJobsHistoryLimit" not in cron_job(name)["spec"]}
    with suppress(TimeoutError), cluster.watch(KIND, NAMESPACE, timeout=120) as changes:
        for _, each in changes:
            if slots <= _cron_job_slots(each):
                lacking.discard(each["metadata"]["name"])
            if not lacking:
                break
    return [f"the history of {name} lacks a slot of the outage" for name in sorted(lacking)[:5]]


def _cron_job_slots(task: Object) -> set[float]:
    runs = task["status"]["history"]
    return {seconds_of(run["scheduledTime"]) for run in runs if run["origin"] == "CronJob"}


def _sleep_until_second(second: int) -> None:
    time.sleep((second - time.time()) % 60)


@contextmanager
def _watching(cluster: Cluster) -> Iterator[Ledger]:
    ledger = Ledger()
    kinds = {"CronJob": ledger.see_cron_job, "Job": ledger.see_job, KIND: ledger.see_task}

    def follow(watch: Watch, see: Callable[[str, Object, float], None]) -> None:
        for change, obj in watch:
            if obj["metadata"]["name"] != "idle":
                with ledger.lock:
                    see(change, obj, time.time())

    with ThreadPoolExecutor(len(kinds)) as threads, ExitStack() as stack:
        watches = {kind: stack.enter_context(cluster.watch(kind, NAMESPACE)) for kind in kinds}
        followers = [threads.submit(follow, watches[kind], see) for kind, see in kinds.items()]
        yield ledger
    for follower in followers:
        follower.result()
