"""The operator's CPU time for a launch and for a whole run, in tasks that have a full history."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from devtools.bench.arrivals import bound_pods
from devtools.bench.contenders import Contender
from devtools.bench.lateness import await_lateness
from devtools.bench.quiet import wait_until_quiet
from devtools.bench.testbed import Testbed, start_testbed
from devtools.bench.trial import BenchError, Trial
from devtools.cluster.client import Object
from devtools.cluster.stand_in.instant import succeed
from devtools.cluster.waiting import wait_for
from ontick.api.names import KIND

_SIZE, _HISTORY, _WRITERS = 100, 3, 4
_LEAD_SECONDS, _SECONDS_TO_EDIT_ONE = 4, 0.04


def measure(trial: Trial) -> Object:
    measured = {}
    with start_testbed(trial, lifted=True) as bed:
        bed.add_silent_nodes()
        for name in trial.in_turn(["ontick", "released", "direct", "released-direct"]):
            with bed.turn(name) as side:
                names = [f"cost-{number}" for number in range(trial.scaled(_SIZE))]
                for each in names:
                    side.create(each)
                rounds = [_round(bed, side, names, number) for number in range(_HISTORY + 1)]
                measured[name] = rounds[-1]
    return measured


def _round(bed: Testbed, side: Contender, names: list[str], earlier: int) -> Object:
    """Each part lasts until the cluster is idle, so work that was put off counts too."""
    trial, cluster, namespace = bed.trial, side.cluster, side.namespace

    def settle() -> float:
        if earlier == _HISTORY:  # The earlier rounds only fill the history.
            wait_until_quiet(cluster)
        return bed.cpu_seconds()["operator"] / len(names)

    def all_succeeded() -> bool:
        tasks = cluster.list(KIND, namespace)
        return all(task["status"]["counts"]["succeeded"] > earlier for task in tasks)

    slot = trial.due_in(
        _LEAD_SECONDS * (1 + earlier // _HISTORY) + _SECONDS_TO_EDIT_ONE * len(names)
    )
    with bound_pods(cluster, namespace) as pods, ThreadPoolExecutor(_WRITERS) as pool:
        list(pool.map(partial(side.set_due, due=slot), names))
        idle = settle()
        if time.time() > slot:
            raise BenchError("the work was due before it was prepared; raise --patience")
        bound = partial(cluster.list, "Pod", namespace)
        before = {pod["metadata"]["uid"] for pod in bound()}
        pods.times.clear()
        await_lateness(trial, pods, dict.fromkeys(names, slot))
        launched = settle()
        new = [pod for pod in bound() if pod["metadata"]["uid"] not in before]
        list(pool.map(partial(succeed, cluster), new))
    wait_for(all_succeeded, "the runs to end", 180)
    used = {"launch": launched - idle, "run": settle() - idle}
    trial.say(f"{namespace}: round {earlier + 1} of {_HISTORY + 1} has ended")
    return used
