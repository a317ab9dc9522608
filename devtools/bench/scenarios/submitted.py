"""Programs submit one-off tasks through the client and cancel some, and the TTL cleans up."""

import asyncio
import threading
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from devtools.bench.testbed import Testbed, start_testbed
from devtools.bench.trial import BenchError, Trial
from devtools.cluster.client import Object
from devtools.cluster.stand_in import StandInNode
from devtools.cluster.waiting import wait_for
from devtools.cluster.watch import Watch
from ontick.api.names import KIND, TASK_LABEL
from ontick.client import AsyncClient

_SIZE, _PRODUCERS, _ONE_CANCELLED_IN = 10_000, 8, 10
_SECONDS_BETWEEN, _SECONDS_TO_SUBMIT_ONE = 0.06, 0.016
_TTL = timedelta(seconds=10)
_TURN = "direct"


def measure(trial: Trial) -> Object:
    with (
        start_testbed(trial) as bed,
        StandInNode(bed.cluster, _TURN, bind=False, instant=True),
        bed.turn(_TURN),
        bed.cluster.watch("Pod", _TURN, fields="spec.nodeName!=", timeout=3600) as watch,
    ):
        size = trial.scaled(_SIZE, at_least=_ONE_CANCELLED_IN)
        first = trial.due_in(5 + size * _SECONDS_TO_SUBMIT_ONE)
        due = {f"mail-{n}": first + int(n * _SECONDS_BETWEEN) for n in range(size)}
        bound: dict[str, dict[str, float]] = defaultdict(dict)
        threading.Thread(target=_note_pods, args=[watch, bound], daemon=True).start()

        cancelled = set(list(due)[::_ONE_CANCELLED_IN])
        began = time.time()
        asyncio.run(_produce(bed, due, cancelled))
        rate = size / (time.time() - began)
        trial.say(f"submitted {rate:.0f} a second; the first is due in {first - time.time():.0f} s")
        while time.time() < max(due.values()):
            time.sleep(min(30, max(due.values()) - time.time()))
            trial.say(f"{len(bound)} have run")
        wait_for(lambda: _is_all_gone(bed), "the TTL to leave nothing", 300)

    if bound.keys() != due.keys() - cancelled or any(len(pods) > 1 for pods in bound.values()):
        raise BenchError("not exactly the tasks that were not cancelled ran, and once each")
    lateness = [min(pods.values()) - due[name] for name, pods in bound.items()]
    return {_TURN: {"pod": lateness, "submitted_a_second": rate}}


async def _produce(bed: Testbed, due: dict[str, int], cancelled: set[str]) -> None:
    async def produce(names: list[str]) -> None:
        async with AsyncClient(_TURN, kubeconfig=str(bed.cluster.kubeconfig)) as client:
            for name in names:
                at = datetime.fromtimestamp(due[name], UTC)
                await client.submit(name, image="busybox:local", args=[name], at=at, ttl=_TTL)
                if name in cancelled and not await client.cancel(name):
                    raise BenchError(f"{name} started before it was cancelled; raise --patience")

    await asyncio.gather(*(produce(list(due)[n::_PRODUCERS]) for n in range(_PRODUCERS)))


def _note_pods(watch: Watch, bound: dict[str, dict[str, float]]) -> None:
    """When each pod was first seen bound, by its task and its UID."""
    for _, pod in watch:
        metadata = pod["metadata"]
        bound[metadata["labels"][TASK_LABEL]].setdefault(metadata["uid"], time.time())


def _is_all_gone(bed: Testbed) -> bool:
    time.sleep(2)  # Each list costs the API server much.
    if any(bed.cluster.list(kind, _TURN) for kind in (KIND, "Job", "Pod")):
        return False
    assert bed.running_operator
    return not bed.running_operator.metrics().samples("ontick_task_info")
