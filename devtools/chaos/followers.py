"""Tasks that follow others with `trigger.afterTask`. Every advance must be run or counted."""

from collections import Counter
from collections.abc import Sequence

from devtools.chaos.history import History, Task
from devtools.chaos.workload import manifest, shell
from devtools.cluster.client import Object

_POLICIES: list[Object] = [{"catchUp": "All"}, shell("sleep 3"), {"concurrencyPolicy": "Skip"}]
_ONE_IN = 5


def tasks(followed: Sequence[Object]) -> list[Object]:
    """Followers of some tasks, and of the first of those. Create them in order, before the others.

    Then no advance is older than its follower.
    """
    found = [
        _follower(task, _POLICIES[number % len(_POLICIES)])
        for number, task in enumerate(followed[::_ONE_IN])
    ]
    return [_follower(found[0], {}), *found]


def _follower(task: Object, spec: Object) -> Object:
    name, namespace = task["metadata"]["name"], task["metadata"]["namespace"]
    return manifest(namespace, f"after-{name}", {"trigger": {"afterTask": name}} | spec)


def slots_of(history: History, task: Task) -> set[int]:
    followed = history.tasks.get(task.follows or "")
    return followed.advances if followed else set()


def unaccounted(history: History, task: Task) -> int:
    """How many of its slots a follower has neither run nor counted. Below 0 if it has too many."""
    counted = sum(tally.skipped + tally.missed for tally in task.tallies[-1:])
    return len(slots_of(history, task)) - len(_slots_run(task)) - counted


def wrong_runs(history: History, task: Task) -> int:
    """How many of a follower's runs repeat a slot, or are for one that did not succeed."""
    return (Counter(_slots_run(task)) - Counter(slots_of(history, task))).total()


def _slots_run(task: Task) -> list[int]:
    return [run.slot for run in task.runs.values() if not run.request]
