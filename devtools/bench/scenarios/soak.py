"""The operator's memory over an hour of steady load. All turns run at once, as none is timed."""

import time
from contextlib import ExitStack

from devtools.bench.lateness import create_all
from devtools.bench.testbed import start_testbed
from devtools.bench.trial import Trial
from devtools.bench.usage import own_megabytes
from devtools.cluster.client import Object
from devtools.cluster.stand_in import StandInNode
from ontick.api.names import KIND

_SIZE, _PERIOD, _MINUTES = 50, 10, 60


def measure(trial: Trial) -> Object:
    with (
        start_testbed(trial, lifted=True) as bed,
        StandInNode(bed.cluster, bind=False, instant=True),
        ExitStack() as turns,
    ):
        sides, pids = {}, {}
        for name in trial.in_turn(["direct", "released-direct"]):
            sides[name] = turns.enter_context(bed.turn(name, period=_PERIOD))
            assert bed.running_operator
            pids[name] = bed.running_operator.pid
        first = trial.due_in(15)
        for side in sides.values():
            create_all(side, {f"soak-{n}": first + n % _PERIOD for n in range(_SIZE)})
        measured: Object = {name: {"megabytes": []} for name in sides}
        for minute in range(1, trial.scaled(_MINUTES, at_least=2) + 1):
            time.sleep(max(first + 60 * minute - time.time(), 0))
            for name, turn in measured.items():
                tasks = bed.cluster.list(KIND, name)
                turn["runs"] = sum(task["status"]["counts"]["succeeded"] for task in tasks)
                turn["megabytes"].append(size := own_megabytes(pids[name]))
                trial.say(f"{name}: {size:.1f} MB after {minute} minutes and {turn['runs']} runs")
    return measured
