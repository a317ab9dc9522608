"""Bringing the tasks to rest after the faults, so that their history is complete."""

import math
import time
from collections.abc import Callable, Mapping, Sequence

from devtools.chaos.followers import unaccounted
from devtools.chaos.history import History
from devtools.chaos.observer import Observer
from devtools.chaos.users import edit
from devtools.cluster.client import Cluster, Object

# Longer than the Job controller backs off after it has lost the API server.
_PATIENCE_SECONDS = 90
_POLL_SECONDS = 0.25


def settle(cluster: Cluster, observer: Observer, tasks: Sequence[Object], until: float) -> None:
    """Suspend each task once it has dealt with its slots up to `until`, and let all runs end.

    A follower is not suspended. It comes to rest when the task that it follows has.
    """
    by_name = {task["metadata"]["name"]: task for task in tasks}
    suspended_at: dict[str, int] = {}

    def slots_left() -> int:
        with observer.history() as history:
            timed = {name: task for name, task in history.tasks.items() if not task.follows}
            backlogs = {name: task.backlog(until) for name, task in timed.items()}
        for name, backlog in backlogs.items():
            if not backlog and name not in suspended_at:
                task = edit(cluster, by_name[name], {"spec": {"suspend": True}})
                suspended_at[name] = int(task["metadata"]["resourceVersion"])
        return sum(backlogs.values())

    def work_left() -> int:
        with observer.history() as history:
            return _work_left(history, suspended_at)

    _count_down(slots_left)
    _count_down(work_left)


def _count_down(left: Callable[[], int]) -> None:
    """Wait for zero, as long as it comes nearer. Otherwise the invariants say what is left."""
    least, deadline = math.inf, math.inf
    while (count := left()) and time.monotonic() < deadline:
        if count < least:
            least, deadline = count, time.monotonic() + _PATIENCE_SECONDS
        time.sleep(_POLL_SECONDS)


def _work_left(history: History, suspended_at: Mapping[str, int]) -> int:
    tasks, pods = history.tasks, history.pods.values()
    # The watches run apart, so that of pods may have yet to show what a status tells.
    completed = {key for key, attempt in history.attempts.items() if attempt.reason == "Completed"}
    return (
        sum(tasks[name].version < version for name, version in suspended_at.items())
        + sum(len(task.active) for task in tasks.values())
        + sum(answer is None for task in tasks.values() for answer in task.requests.values())
        + sum(abs(unaccounted(history, task)) for task in tasks.values() if task.follows)
        + sum(not pod.span.ended for pod in pods)
        + len(completed - {pod.attempt for pod in pods})
    )
