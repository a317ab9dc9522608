"""A crowd that is due at one instant: as CronJobs, as tasks under each launcher, and staged."""

import time

from devtools.bench.arrivals import bound_pods
from devtools.bench.contenders import Contender, job_template
from devtools.bench.lateness import await_lateness, create_all
from devtools.bench.quiet import becomes_quiet
from devtools.bench.testbed import Testbed, start_testbed
from devtools.bench.trial import TURNS, Trial
from devtools.cluster.client import Object

_SIZE = 500
_URGENT, _UNRELATED, _URGENT_DELAY_SECONDS = "urgent", "unrelated", 5

# The due time has to be chosen first: changing it would discard what has been staged.
_LEAD_SECONDS = 6
_SECONDS_TO_CREATE_ONE = 0.02
_SECONDS_TO_STAGE_ONE, _SECONDS_TO_STAGE_ONE_LIFTED = 0.14, 0.04


def measure_at_default_limits(trial: Trial) -> Object:
    return _compare(trial, lifted=False)


def measure_at_lifted_limits(trial: Trial) -> Object:
    return _compare(trial, lifted=True)


def _compare(trial: Trial, *, lifted: bool) -> Object:
    size = trial.scaled(_SIZE)
    to_stage_one = _SECONDS_TO_STAGE_ONE_LIFTED if lifted else _SECONDS_TO_STAGE_ONE
    measured = {}
    with start_testbed(trial, lifted=lifted) as bed:
        bed.add_silent_nodes()
        for name in trial.in_turn(TURNS):
            staged = name == "staged"
            lead = _LEAD_SECONDS + size * (to_stage_one if staged else _SECONDS_TO_CREATE_ONE)
            with bed.turn(name, spec={"prepareAhead": "1h"} if staged else {}) as side:
                # With the limits lifted, the crowd has gone before an urgent task would be due.
                measured[name] = _rush(bed, side, size, trial.due_in(lead), urgent=not lifted)
    return measured


def _rush(bed: Testbed, side: Contender, size: int, slot: int, *, urgent: bool) -> Object:
    trial, cluster, namespace = bed.trial, side.cluster, side.namespace
    due = {f"crowd-{number}": slot for number in range(size)}
    trial.say(f"{namespace}: {size} are due in {slot - time.time():.0f} s")
    with bound_pods(cluster, namespace) as pods:
        create_all(side, due)
        if urgent:
            due[_URGENT] = slot + _URGENT_DELAY_SECONDS
            side.create(_URGENT, due[_URGENT], urgent=True)
        settled = becomes_quiet(cluster, by=slot - 1)
        pods_ahead = len(cluster.list("Pod", namespace))
        state = "idle" if settled else "still busy"
        trial.say(f"{namespace}: {pods_ahead} pods are staged, and the cluster is {state}")
        time.sleep(max(slot - 0.2 - time.time(), 0))
        before = bed.cpu_seconds()
        if urgent:
            due[_UNRELATED] = due[_URGENT]
            time.sleep(max(due[_UNRELATED] - time.time(), 0))
            job = job_template(_UNRELATED)
            job["metadata"] = {"name": _UNRELATED, "namespace": namespace}
            cluster.create({"apiVersion": "batch/v1", "kind": "Job", **job})
        lateness = await_lateness(trial, pods, due)
        used = {name: seconds - before[name] for name, seconds in bed.cpu_seconds().items()}
    trial.say(f"{namespace}: the last pod was bound {max(lateness.values()):.1f} s late")
    return {
        "settled": settled,
        "pods_ahead": pods_ahead,
        "cpu_seconds": used,
        "urgent": lateness.pop(_URGENT, None),
        "unrelated": lateness.pop(_UNRELATED, None),
        "pod": list(lateness.values()),
    }
