"""People who suspend, cancel, resume, skip and run tasks while the faults go on."""

import itertools
import random
import secrets
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from devtools.chaos.background import repeating
from devtools.chaos.history import REQUEST_PREFIX
from devtools.cluster.client import Cluster, Object

_PAUSE_SECONDS = 0.5
_PAUSED_AT_ONCE = 3
_MOST_REQUESTS = 32  # A task answers no more until some are removed.
_REQUESTS = ("run", "run PART={token}", "suspend 6s", "resume", "skip")


@contextmanager
def users(cluster: Cluster, tasks: Sequence[Object], chance: random.Random) -> Iterator[None]:
    """Make edits in the background. On leaving, no task's spec suspends or cancels it."""
    edits = _edits(tasks, chance)
    with repeating(lambda: edit(cluster, *next(edits)), pause=_PAUSE_SECONDS):
        yield
    for task in tasks:
        edit(cluster, task, _resumption())


def edit(cluster: Cluster, task: Object, patch: Object) -> Object:
    name, namespace = task["metadata"]["name"], task["metadata"]["namespace"]
    return cluster.patch("ScheduledTask", name, namespace, patch)


def ask(cluster: Cluster, task: Object, value: str) -> None:
    """Make a request in place of the last one, unless that is still unanswered."""
    now = cluster.get("ScheduledTask", task["metadata"]["name"], task["metadata"]["namespace"])
    if now and has_answered(now):
        asked = now["metadata"].get("annotations", {})
        annotations = dict.fromkeys(asked) | {REQUEST_PREFIX + secrets.token_hex(4): value}
        edit(cluster, task, {"metadata": {"annotations": annotations}})


def has_answered(task: Object) -> bool:
    """Whether the status has an answer to each of the task's requests."""
    answered = {REQUEST_PREFIX + answer["token"] for answer in task["status"].get("requests", ())}
    return bool(task["metadata"].get("annotations", {}).keys() <= answered)


def touch(cluster: Cluster, task: Object) -> None:
    """An edit without consequence, which the operator must acknowledge in the status."""
    env = [{"name": "TOUCHED", "value": secrets.token_hex(4)}]
    edit(cluster, task, {"spec": {"env": env}})


def _edits(tasks: Sequence[Object], chance: random.Random) -> Iterator[tuple[Object, Object]]:
    paused, requests = deque[Object](), Counter[str]()
    for number in itertools.count():
        task, action = chance.choice(tasks), chance.choice(["suspend", "cancel", "ask", "ask"])
        name = task["metadata"]["name"]
        if action != "ask":
            paused.append(task)
            yield task, {"spec": {action: True}}
        elif requests[name] < _MOST_REQUESTS:
            requests[name] += 1
            token = f"r{number}"
            value = chance.choice(_REQUESTS).format(token=token)
            yield task, {"metadata": {"annotations": {REQUEST_PREFIX + token: value}}}
        if len(paused) == _PAUSED_AT_ONCE:
            yield paused.popleft(), _resumption()


def _resumption() -> Object:
    return {"spec": {"suspend": False, "cancel": False}}
