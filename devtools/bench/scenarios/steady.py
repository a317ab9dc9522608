"""Many jobs that are due every minute, with pods that finish."""

import threading
import time
from datetime import datetime

from devtools.bench.contenders import NAME_LABEL, Contender
from devtools.bench.lateness import create_all
from devtools.bench.testbed import Testbed, start_testbed
from devtools.bench.trial import Trial
from devtools.bench.usage import own_megabytes
from devtools.cluster.client import Object
from devtools.cluster.discovery import Discovery
from devtools.cluster.stand_in import StandInNode
from devtools.cluster.watch import Watch

_SIZE, _MINUTE = 1600, 60
# The Job controller is at its limit from the first minute on. The direct launcher has most to do
# from the fourth, when the histories are full and each run deletes an old Job and pod.
_MINUTES = {"cronjob": 2, "ontick": 2, "released": 2, "direct": 5, "released-direct": 5}
_LEAD_SECONDS, _SECONDS_TO_CREATE_ONE = 8, 0.035


class _Pods:
    """What a watch sees of the pods, by UID."""

    def __init__(self) -> None:
        self.lateness: dict[str, float] = {}
        self.succeeded: dict[str, float] = {}

    def follow(self, watch: Watch) -> None:
        for _, pod in watch:
            uid, now = pod["metadata"]["uid"], time.time()
            for variable in pod["spec"]["containers"][0].get("env", ()):
                if variable["name"] == "ONTICK_SCHEDULED_TIME":
                    slot = datetime.fromisoformat(variable["value"]).timestamp()
                    self.lateness.setdefault(uid, now - slot)
            if pod["status"]["phase"] == "Succeeded":
                self.succeeded.setdefault(uid, now)


def measure(trial: Trial) -> Object:
    measured = {}
    for name in trial.in_turn(list(_MINUTES)):
        # Each side gets a control plane of its own, since CronJob leaves a backlog behind.
        with (
            start_testbed(trial) as bed,
            StandInNode(bed.cluster, name, bind=False, instant=True),
            bed.turn(name, period=_MINUTE) as side,
        ):
            measured[name] = _keep_running(bed, side, _MINUTES[name])
    return measured


def _keep_running(bed: Testbed, side: Contender, minutes: int) -> Object:
    trial, size, pods = bed.trial, bed.trial.scaled(_SIZE), _Pods()
    first = trial.due_in(_LEAD_SECONDS + size * _SECONDS_TO_CREATE_ONE)
    trial.say(f"{side.namespace}: {size} are due every minute, for {minutes} minutes")
    create_all(side, {f"steady-{number}": first for number in range(size)})
    levels = []
    with side.cluster.watch("Pod", side.namespace, NAME_LABEL, fields="spec.nodeName!=") as watch:
        threading.Thread(target=pods.follow, args=[watch], daemon=True).start()
        for minute in range(1, minutes + 1):
            time.sleep(max(first + minute * _MINUTE - 0.5 - time.time(), 0))
            levels.append(_level(bed, side))
            trial.say(f"after minute {minute}: {len(pods.succeeded)} runs, {levels[-1]}")
    jobs = side.cluster.list("Job", side.namespace)
    return {
        "slots": size * minutes,
        "pod": list(pods.lateness.values()),
        "runs_a_minute": len(pods.succeeded) / minutes,
        "unfinished_jobs": sum("completionTime" not in job["status"] for job in jobs),
        "jobs": len(jobs),
        "levels": levels,
    }


def _level(bed: Testbed, side: Contender) -> Object:
    level: Object = {kind: _count(side, kind) for kind in ("Job", "Pod")}
    if operator := bed.running_operator:
        level["megabytes"] = own_megabytes(operator.pid)
    return level | {"cpu_seconds": {name: round(used) for name, used in bed.cpu_seconds().items()}}


def _count(side: Contender, kind: str) -> int:
    transport = side.cluster.transport
    page = transport.fetch(Discovery(transport).path(kind, side.namespace), limit=1)
    return len(page["items"]) + int(page["metadata"].get("remainingItemCount", 0))
