"""The API writes that one successful run costs, once the history is full."""

import time
from collections import Counter, defaultdict
from functools import partial

from devtools.bench.audit import OPERATOR, AuditLog
from devtools.bench.contenders import Contender
from devtools.bench.quiet import wait_until_quiet
from devtools.bench.testbed import start_testbed
from devtools.bench.trial import BenchError, Trial
from devtools.cluster.client import Object
from devtools.cluster.conditions import condition
from devtools.cluster.scratch import scratch_directory
from devtools.cluster.stand_in import StandInNode
from devtools.cluster.waiting import wait_for

_RUNS = 3
_HISTORY = 3  # The default on both sides.
_LEAD_SECONDS = 3
_OWN_ACCOUNT = {"ontick": OPERATOR, "direct": OPERATOR, "cronjob": "cronjob-controller"}


def measure(trial: Trial) -> Object:
    measured = {}
    with scratch_directory("audit") as directory:
        audit = AuditLog(directory)
        with (
            start_testbed(
                trial,
                api_server_flags=audit.api_server_flags,
                controller_manager_flags=["--use-service-account-credentials"],
            ) as bed,
            StandInNode(bed.cluster, bind=False),
        ):
            for name in trial.in_turn(["cronjob", "ontick", "direct"]):
                with bed.turn(name) as side:
                    measured[name] = _count(trial, side, audit, _OWN_ACCOUNT[name])
    return measured


def _count(trial: Trial, side: Contender, audit: AuditLog, account: str) -> Object:
    names = [f"daily-{number}" for number in range(_RUNS)]
    trial.say(f"{side.namespace}: filling the history")
    history = _fill_history(side, names)

    trial.say(f"{side.namespace}: counting the writes of {len(names)} runs")
    first = trial.due_in(_LEAD_SECONDS)
    for number, name in enumerate(names):
        side.set_due(name, first + number)
    since = first - 0.5
    if time.time() > since - 1:
        raise BenchError("setting the due times ran into the count; raise --patience")
    wait_for(lambda: len(_complete(side) - history) == len(names), "the runs to succeed")
    wait_for(
        lambda: len(side.cluster.list("Pod", side.namespace)) == len(history),
        "the oldest runs to be removed",
    )
    wait_until_quiet(side.cluster)

    writes, seconds = audit.writes(since), time.time() - since
    by_writer: dict[str, Counter[str]] = defaultdict(Counter)
    for write in writes:
        if not write.is_lease and (write.namespace == side.namespace or write.writer == account):
            by_writer[write.writer][write.request] += 1
    if account not in by_writer:
        raise BenchError(f"the audit log shows no write by {account}")
    return {
        "runs": len(names),
        "account": account,
        "writes": by_writer,
        "lease_writes": sum(write.is_lease and write.writer == account for write in writes),
        "seconds": seconds,
    }


def _fill_history(side: Contender, names: list[str]) -> set[str]:
    def have_completed(count: int) -> bool:
        return len(_complete(side)) == count

    for name in names:
        side.create(name)
    for number in range(1, _HISTORY + 1):
        for name in names:
            side.run_now(name, number)
        wait_for(partial(have_completed, number * len(names)), f"run {number} to succeed")
    wait_until_quiet(side.cluster)
    return _complete(side)


def _complete(side: Contender) -> set[str]:
    jobs = side.cluster.list("Job", side.namespace)
    return {job["metadata"]["name"] for job in jobs if condition(job, "Complete")}
