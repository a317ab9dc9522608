"""The tasks of a chaos run: most can run every slot, and some get in their own way."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from devtools.chaos.history import period_of
from devtools.chaos.plan import Plan
from devtools.cluster.client import Cluster, Object
from devtools.cluster.stand_in import StandInNode
from devtools.cluster.waiting import wait_for

POOLS = {"narrow": 2, "wide": 4}

_QUICK, _SLOW = "quick", "slow"
RUN_COMMANDS = {_QUICK: False, _SLOW: True}
"""By namespace: whether its pods really run, or succeed at once."""
# Such a task always has a slot waiting, which is what tests its policy, its pool or its mutex.
_CROWDED_PERIOD = 2


@contextmanager
def namespaces(cluster: Cluster, run_commands: Mapping[str, bool]) -> Iterator[None]:
    """Create the namespaces, each with a node of its own."""
    for name in run_commands:
        cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    wait_for(
        lambda: all(cluster.get("ServiceAccount", "default", name) for name in run_commands),
        "the default service accounts",
    )
    with ExitStack() as stack:
        for name, really in run_commands.items():
            stack.enter_context(StandInNode(cluster, name, instant=not really))
        yield


def tasks(plan: Plan) -> list[Object]:
    ahead = {"prepareAhead": f"{plan.period - 1}s"}
    long = shell(f"sleep {plan.period + 0.5}")
    fails_at_first = shell('[ "$ONTICK_ATTEMPT" != 1 ] || [ $((ONTICK_RUN_ID % 3)) != 0 ]')
    crowded = {"trigger": every(_CROWDED_PERIOD)}
    common = {"trigger": every(plan.period), "parameters": [{"name": "PART", "pattern": "r[0-9]+"}]}
    kinds: list[tuple[str, str, Object]] = [
        (_QUICK, "plain", {}),
        (_QUICK, "all", {"catchUp": "All"}),
        (_QUICK, "staged", ahead),
        (_QUICK, "staged-pooled", ahead | {"pool": "wide"}),
        (_QUICK, "allow", {"concurrencyPolicy": "Allow", "maxLateness": "2s"}),
        (_SLOW, "retried", fails_at_first | {"retry": {"backoff": "Fixed", "delay": "1s"}}),
        (_SLOW, "replace", long | {"concurrencyPolicy": "Replace"}),
        (_SLOW, "forbid", long | crowded),
        (_SLOW, "skip", long | crowded | {"concurrencyPolicy": "Skip"}),
        (_SLOW, "pooled", shell("sleep 1") | crowded | {"pool": "narrow"}),
        (_SLOW, "mutex", shell("sleep 1") | crowded | {"mutex": "lock"}),
        (_SLOW, "staged-mutex", shell("sleep 0.5") | ahead | {"mutex": "lock"}),
    ]
    return [
        manifest(namespace, f"{kind}-{number}", common | spec)
        for number, (namespace, kind, spec) in zip(range(plan.tasks), itertools.cycle(kinds))
    ]


def manifest(namespace: str, name: str, spec: Object) -> Object:
    """The observer knows a task by its name alone, so no two may share one."""
    return {
        "apiVersion": "ontick.dev/v1",
        "kind": "ScheduledTask",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"image": "busybox:local", **spec},
    }


def seconds_needed(tasks: Sequence[Object], slots: int) -> float:
    """How long the tasks take to have so many slots."""
    periods = [period for task in tasks if (period := period_of(task["spec"]))]
    return slots / sum(1 / period for period in periods) + max(periods)


def every(seconds: int) -> Object:
    """Jitter spreads the work over the period, so that a fault always finds some under way."""
    return {"every": f"{seconds}s", "jitter": f"{seconds}s"}


def shell(script: str) -> Object:
    return {"command": ["sh", "-c", script]}
