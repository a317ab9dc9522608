"""A crowd that spreads itself with `jitter`, and whose pods finish. CronJob has no such setting."""

import time

from devtools.bench.arrivals import bound_pods
from devtools.bench.lateness import await_lateness, create_all
from devtools.bench.quiet import becomes_quiet
from devtools.bench.testbed import start_testbed
from devtools.bench.trial import Trial
from devtools.cluster.client import Object
from devtools.cluster.stand_in import StandInNode
from ontick.api.spec import Trigger
from ontick.core.schedule.trigger import jitter_offset

_SIZE, _JITTER_SECONDS = 1000, 300
_LEAD_SECONDS, _SECONDS_TO_CREATE_ONE = 8, 0.022


def measure(trial: Trial) -> Object:
    return _spread(trial, "ontick")


def measure_direct(trial: Trial) -> Object:
    return _spread(trial, "direct")


def _spread(trial: Trial, turn: str) -> Object:
    size = trial.scaled(_SIZE)
    settings = {"jitter": f"{trial.scaled(_JITTER_SECONDS)}s"}
    trigger = Trigger.model_validate({"every": "24h", **settings})
    names = [f"spread-{number}" for number in range(size)]
    with (
        start_testbed(trial) as bed,
        StandInNode(bed.cluster, turn, bind=False, instant=True),
        bed.turn(turn, trigger=settings) as side,
        bound_pods(side.cluster, side.namespace) as pods,
    ):
        slot = trial.due_in(_LEAD_SECONDS + size * _SECONDS_TO_CREATE_ONE)
        trial.say(f"{size} are due in {slot - time.time():.0f} s, over {settings['jitter']}")
        create_all(side, dict.fromkeys(names, slot))
        settled = becomes_quiet(side.cluster, by=slot - 1)
        due = {name: slot + jitter_offset(trigger, side.namespace, name).seconds for name in names}
        lateness = await_lateness(trial, pods, due)
    return {turn: {"settled": settled, "pod": list(lateness.values())}}
