"""The status writes of tasks that are all due at once and share a mutex."""

from devtools.bench.lateness import create_all
from devtools.bench.quiet import wait_until_quiet
from devtools.bench.testbed import Testbed, start_testbed
from devtools.bench.trial import Trial
from devtools.cluster.client import Object
from devtools.cluster.stand_in import StandInNode
from ontick.api.names import KIND

_SIZES = {"small": 15, "large": 60}


def measure(trial: Trial) -> Object:
    measured: Object = {}
    with (
        start_testbed(trial, lifted=True) as bed,
        StandInNode(bed.cluster, bind=False, instant=True),
    ):
        for name in trial.in_turn(["direct", "released-direct"]):
            with bed.turn(name, spec={"mutex": "shared"}) as side:
                measured[name] = {}
                for label, size in _SIZES.items():
                    names = [f"{label}-{number}" for number in range(trial.scaled(size))]
                    create_all(side, dict.fromkeys(names, trial.due_in(4 + len(names) / 20)))
                    wait_until_quiet(bed.cluster)
                    measured[name][label] = _writes_until_all_ran(bed, name, set(names))
    return measured


def _writes_until_all_ran(bed: Testbed, namespace: str, left: set[str]) -> int:
    writes = 0
    with bed.cluster.watch(KIND, namespace, timeout=600) as watch:
        for kind, task in watch:
            writes += kind == "MODIFIED"
            if task["status"]["counts"]["succeeded"]:
                left.discard(task["metadata"]["name"])
            if not left:
                break
    return writes
