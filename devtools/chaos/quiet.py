"""A namespace that asks for little, and so shows whether the neighbours hold anybody up."""

from collections.abc import Iterator
from contextlib import contextmanager

from devtools.chaos.background import repeating
from devtools.chaos.plan import Plan
from devtools.chaos.users import ask, edit, has_answered
from devtools.chaos.workload import manifest, shell
from devtools.cluster.client import Cluster, Object

QUIET = "quiet"

_PAUSE_SECONDS = 0.4
_ON_REQUEST = manifest(QUIET, "quiet-on-request", shell("sleep 600"))


def tasks(plan: Plan) -> list[Object]:
    """Their periods differ, so that their slots meet the neighbours in every state."""
    # Under Allow, a launch waits for nothing but the operator.
    specs = (
        {"trigger": {"every": f"{3 + number}s"}, "concurrencyPolicy": "Allow"}
        for number in range(plan.quiet_tasks)
    )
    return [_ON_REQUEST, *(manifest(QUIET, f"quiet-{n}", spec) for n, spec in enumerate(specs))]


@contextmanager
def quiet_user(cluster: Cluster) -> Iterator[None]:
    """Request a run, cancel it once it has a Job, and begin again."""

    def step() -> None:
        task = cluster.get("ScheduledTask", _ON_REQUEST["metadata"]["name"], QUIET)
        if task is None:
            return
        active, cancelled = task["status"].get("active"), task["spec"].get("cancel")
        if not active and cancelled:
            edit(cluster, task, {"spec": {"cancel": False}})
        elif not active:
            # If not, a run is about to begin. A second would be cancelled before it had a Job.
            if has_answered(task):
                ask(cluster, task, "run")
        elif not cancelled and any("jobUID" in each for each in active[0].get("attempts", ())):
            edit(cluster, task, {"spec": {"cancel": True}})

    with repeating(step, pause=_PAUSE_SECONDS):
        yield
    edit(cluster, _ON_REQUEST, {"spec": {"cancel": True}})
