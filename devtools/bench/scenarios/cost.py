"""The operator's CPU time for a launch and for a whole run, in tasks that have a full history.

This version and the last release work at the same time, so both have a processor of one speed.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from devtools.bench.contenders import Contender
from devtools.bench.quiet import wait_until_quiet
from devtools.bench.testbed import Testbed, start_testbed
from devtools.bench.trial import BenchError, Trial
from devtools.bench.usage import cpu_seconds
from devtools.cluster.client import Object
from devtools.cluster.stand_in.instant import succeed
from devtools.cluster.waiting import wait_for
from ontick.api.names import KIND
from ontick.core.stored_task import open_attempts

_PAIRS = ("ontick", "released"), ("direct", "released-direct")
_SIZE, _HISTORY, _WRITERS = 100, 3, 4
_LEAD_SECONDS, _SECONDS_TO_EDIT_ONE = 8, 0.04
_PATIENCE_SECONDS = 180


def measure(trial: Trial) -> Object:
    measured: Object = {}
    names = [f"cost-{number}" for number in range(trial.scaled(_SIZE))]
    with start_testbed(trial, lifted=True) as bed:
        bed.add_silent_nodes()
        for pair in filter(None, map(trial.in_turn, _PAIRS)):
            with ExitStack() as turns:
                sides = {}
                for name in pair:
                    side = turns.enter_context(bed.turn(name))
                    assert bed.running_operator
                    sides[bed.running_operator.pid] = side
                    for each in names:
                        side.create(each)
                rounds = [_round(bed, sides, names, number) for number in range(_HISTORY + 1)]
                measured |= rounds[-1]
    return measured


def _round(bed: Testbed, sides: dict[int, Contender], names: list[str], earlier: int) -> Object:
    """Each part lasts until the cluster is idle, so work that was put off counts too."""
    trial, cluster = bed.trial, bed.cluster
    size = len(sides) * len(names)

    def settle() -> dict[int, float]:
        wait_until_quiet(cluster)
        return {pid: cpu_seconds(pid) / len(names) for pid in sides}

    def listed(kind: str) -> list[Object]:
        time.sleep(1)  # Each list costs the API server much.
        return [item for side in sides.values() for item in cluster.list(kind, side.namespace)]

    def new_pods() -> list[Object]:
        pods = [pod for pod in listed("Pod") if pod["status"]["phase"] == "Pending"]
        return pods if sum("nodeName" in pod["spec"] for pod in pods) == size else []

    def all_recorded() -> bool:
        attempts = (each for task in listed(KIND) for each in open_attempts(task["status"]))
        return sum("jobUID" in attempt for attempt in attempts) == size

    def all_succeeded() -> bool:
        return all(task["status"]["counts"]["succeeded"] > earlier for task in listed(KIND))

    slot = trial.due_in(_LEAD_SECONDS + _SECONDS_TO_EDIT_ONE * size)
    with ThreadPoolExecutor(_WRITERS) as pool:
        for side in sides.values():
            list(pool.map(partial(side.set_due, due=slot), names))
        idle = settle()
        if time.time() > slot:
            raise BenchError("the work was due before it was prepared; raise --patience")
        time.sleep(max(slot - time.time(), 0))
        wait_for(all_recorded, "the Jobs to be recorded", _PATIENCE_SECONDS)
        pods = wait_for(new_pods, "the pods to be bound", _PATIENCE_SECONDS)
        launched = settle()
        list(pool.map(partial(succeed, cluster), pods))
    wait_for(all_succeeded, "the runs to end", _PATIENCE_SECONDS)
    ended = settle()
    trial.say(f"round {earlier + 1} of {_HISTORY + 1} has ended")
    return {
        side.namespace: {"launch": launched[pid] - idle[pid], "run": ended[pid] - idle[pid]}
        for pid, side in sides.items()
    }
