"""What people do to CronJobs and their tasks, mostly just when a slot is reserved or due."""

import heapq
import itertools
import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from devtools.cluster.client import Cluster, Object
from devtools.cluster.errors import ApiError
from ontick.api.names import API_VERSION, KIND, REQUEST_PREFIX

NAMESPACE = "sharing"
_POLICIES: list[Object] = [
    {},
    {"concurrencyPolicy": "Forbid"},
    {"concurrencyPolicy": "Replace"},
    {"concurrencyPolicy": "Forbid", "startingDeadlineSeconds": 40},
    # A Job of these leaves no trace, so its name cannot keep a slot from running again.
    {"successfulJobsHistoryLimit": 0},
    {"successfulJobsHistoryLimit": 0, "concurrencyPolicy": "Forbid"},
    {"successfulJobsHistoryLimit": 0, "concurrencyPolicy": "Replace"},
]
_WRITERS = 16
_ONE_IN = 5
"""Of so many CronJobs, one is touched at each slot."""


def cron_job(name: str) -> Object:
    container = {"name": "work", "image": "busybox:local"}
    pod = {"restartPolicy": "Never", "containers": [container]}
    spec = {
        "schedule": "*/1 * * * *",
        "timeZone": "UTC",
        "jobTemplate": {"spec": {"template": {"spec": pod}}},
    }
    policy = _POLICIES[int(name.rpartition("-")[2][:-1]) % len(_POLICIES)]
    metadata = {"name": name, "namespace": NAMESPACE}
    return {
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": metadata,
        "spec": spec | policy,
    }


def task(name: str) -> Object:
    spec = {"cronJobRef": {"name": name, "mode": "Share"}, "historyLimit": 5}
    metadata = {"name": name, "namespace": NAMESPACE}
    return {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec}


class Users:
    """Each act is undone a little later. Call `step` often."""

    def __init__(self, cluster: Cluster, names: Sequence[str], chance: random.Random) -> None:
        self._cluster, self._names, self._chance = cluster, names, chance
        self._agenda: list[tuple[float, int, Callable[[], object]]] = []
        self._order, self._planned_until = itertools.count(), time.time() // 60 * 60
        self._acts: dict[str, Callable[[str, float], None]] = {
            "suspend flipped": self._flip,
            "mode changed": self._change_mode,
            "schedule edited": self._edit_schedule,
            "CronJob made again": partial(self._recreate, cron_job),
            "task deleted": partial(self._recreate, task),
            "task paused": self._pause,
        }
        self.done = Counter[str]()

    def step(self) -> None:
        if self._planned_until < time.time() + 35:
            self._planned_until += 60
            self._plan(self._planned_until)
        while self._agenda and self._agenda[0][0] <= time.time():
            heapq.heappop(self._agenda)[2]()

    def put_right(self) -> None:
        """Every CronJob exists, is active, runs each minute and is shared."""
        with ThreadPoolExecutor(_WRITERS) as pool:
            list(pool.map(self._put_right, self._names))

    def _put_right(self, name: str) -> None:
        for obj in (cron_job(name), task(name)):
            self._create(obj)
            self._edit(obj["kind"], name, obj["spec"] | {"suspend": False})

    def _plan(self, slot: float) -> None:
        chance = self._chance
        for name in chance.sample(self._names, len(self._names) // _ONE_IN):
            what = chance.choice(list(self._acts))
            offset = chance.choice([0, 0, -2, -30]) + chance.choice([0.3, 3]) * chance.uniform(
                -1, 1
            )
            self._acts[what](name, slot + offset)
            self.done[what] += 1

    def _at(self, when: float, *steps: Callable[[], object]) -> None:
        for step in steps:
            heapq.heappush(self._agenda, (when, next(self._order), step))
            when += self._chance.choice([0, 0.1, 2, 10, 70])

    def _flip(self, name: str, when: float) -> None:
        self._at(
            when, *(partial(self._edit, "CronJob", name, {"suspend": to}) for to in (True, False))
        )

    def _change_mode(self, name: str, when: float) -> None:
        steps = []
        for mode in (self._chance.choice(["Watch", "Exclusive"]), "Share"):
            both = [
                partial(self._edit, KIND, name, {"cronJobRef": {"mode": mode}}),
                partial(self._edit, "CronJob", name, {"suspend": mode == "Exclusive"}),
            ]
            steps += self._chance.sample(both, 2)
        self._at(when, *steps)

    def _edit_schedule(self, name: str, when: float) -> None:
        specs = ({"schedule": f"*/{minutes} * * * *"} for minutes in (2, 1))
        self._at(when, *(partial(self._edit, "CronJob", name, spec) for spec in specs))

    def _recreate(self, make: Callable[[str], Object], name: str, when: float) -> None:
        obj = make(name)
        delete = partial(self._cluster.delete, obj["kind"], name, NAMESPACE)
        self._at(when, partial(_unless_gone, delete), partial(self._create, obj))

    def _pause(self, name: str, when: float) -> None:
        value = self._chance.choice(["suspend 20s", "suspend 80s", "skip"])
        patch = {"metadata": {"annotations": {f"{REQUEST_PREFIX}at-{int(when)}": value}}}
        self._at(
            when, partial(_unless_gone, partial(self._cluster.patch, KIND, name, NAMESPACE, patch))
        )

    def _edit(self, kind: str, name: str, spec: Object) -> None:
        _unless_gone(partial(self._cluster.patch, kind, name, NAMESPACE, {"spec": spec}))

    def _create(self, obj: Object) -> None:
        if not self._cluster.get(obj["kind"], obj["metadata"]["name"], NAMESPACE):
            self._cluster.create(obj)


def _unless_gone(request: Callable[[], object]) -> None:
    try:
        request()
    except ApiError as error:
        if error.status != 404:
            raise
