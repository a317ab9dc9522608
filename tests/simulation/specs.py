"""Random specs and edits. Every schedule has an end, so that the world can go quiet by itself."""

from tests.simulation.cluster.api_server import REFUSED_IMAGE
from tests.simulation.timeline import START, instant

_DAY = 86400
_SUNDAY = f"{instant(START - _DAY)}/{instant(START)}"
_CHOICES = {
    "concurrencyPolicy": ["Forbid", "Forbid", "Skip", "Replace", "Allow"],
    "maxConcurrent": [2, 3],
    "catchUp": ["Latest", "Latest", "All"],
    "maxLateness": [None, None, None, "20s"],
    "onFailure": [None, None, None, None, "Hold"],
    "attemptTimeout": [None, None, "25s"],
    "pendingTimeout": ["30s", "90s"],
    "mutex": [None, None, "db", "db", "cache"],
    "priority": [0, 0, 10],
    "prepareAhead": [None, None, "0s", "10s", "60s"],
    "historyLimit": [0, 1, 1, 2, 3],
    "deadLetterLimit": [1, 2],
    "failedJobsHistoryLimit": [None, None, 0, 1],
    "lease": [
        {"duration": "20s"},
        {"duration": "60s"},
        {"duration": "20s", "onExpiry": "Wait"},
    ],
    "retry": [
        {"maxAttempts": 1},
        {"maxAttempts": 2, "delay": "0s", "maxRequeues": 1},
        {"maxAttempts": 3, "delay": "5s", "fatalExitCodes": [2]},
        {"maxAttempts": 4, "delay": "10s", "backoff": "Fixed", "maxAge": "40s"},
    ],
}


class Specs:
    def __init__(self, world, last_slot):
        self._world, self._rng, self._last_slot = world, world.rng, last_slot

    def new(self, follows=None):
        sidecar = self._rng.random() < 0.15
        spec = {field: self._rng.choice(values) for field, values in _CHOICES.items()}
        spec |= {"mainContainer": "task" if sidecar else None}
        spec |= {"parameters": [{"name": "PART", "default": "all", "pattern": "[a-z]+"}]}
        spec |= {"keepFailedJobs": self._rng.choice([None, None, "Last"])}
        spec |= {"expect": {"failuresInARow": 2} if spec["priority"] else None}
        spec |= {"trigger": {"afterTask": follows} if follows else None}
        return spec | self.sound(spec)

    def edit(self, spec):
        """Fields to replace."""
        field = self._rng.choice(list(_CHOICES))
        return self._rng.choice(
            [
                {field: self._rng.choice(_CHOICES[field])},
                {"concurrencyPolicy": self._rng.choice(_CHOICES["concurrencyPolicy"])},
                {"trigger": self._trigger(spec)},
                {"pool": self._pool()},
                {"mutex": self._rng.choice(_CHOICES["mutex"])},
                self._work(spec),
            ]
        )

    def policy(self):
        rng, now = self._rng, self._world.timeline.now
        starts = [now + rng.uniform(-40, 40) for _ in range(rng.choice([0, 1, 1, 1, 2]))]
        choices = {
            "namespaces": [None, ["team*"], ["team0"], ["other"]],
            "defaults": [None, {"maxLateness": "30s"}, {"keepFailedJobs": "All"}],
            "limits": [None, None, {"maxConcurrent": 1, "maxPriority": 5}, {"pools": ["small"]}],
            "except": [None] * 5 + [[instant(START)[:10]]],
            "freezes": [
                [
                    {"from": instant(start), "until": instant(start + rng.choice([5, 30, 70, 150]))}
                    for start in starts
                ]
            ],
        }
        chosen = {field: rng.choice(values) for field, values in choices.items()}
        return {field: value for field, value in chosen.items() if value}

    def breakage(self, spec):
        """Fields that stall a task."""
        trigger = (_following(spec) or {"cron": "* * * * *"}) | {"timeZone": "Europe/Berln"}
        return self._rng.choice(
            [{"pool": "unknown"}, {"trigger": trigger}, self._work(spec, REFUSED_IMAGE)]
        )

    def sound(self, spec):
        """Values that work for each field that a breakage may have touched."""
        return {"pool": self._pool(), "trigger": self._trigger(spec)} | self._work(spec)

    def _pool(self):
        return self._rng.choice([None, *self._world.limits.pools, *self._world.limits.pools])

    def _trigger(self, spec):
        rng, now = self._rng, self._world.timeline.now
        start = now + rng.uniform(-30, 60)
        gap = f"{instant(start)}/{instant(start + 50)}"
        if following := _following(spec):
            return following | rng.choice([{}, {}, {"jitter": "10s"}, {"except": [gap]}])
        recurring = rng.choice(
            [
                {"every": "15s"},
                {"every": "20s"},
                {"every": "30s"},
                {"every": "45s", "jitter": "10s"},
                {"cron": "* * * * *"},
                {"cron": "*/2 * * * *"},
                {"afterEachRun": "15s"},
                {"every": "20s", "except": [gap]},
                {"cron": "* * * * SUN", "except": [_SUNDAY, gap], "onExcept": "NextWeekday"},
                {"cron": "* * * * *", "weekInterval": 2, "notBefore": instant(START - 14 * _DAY)},
            ]
        )
        once = {"at": instant(now + rng.uniform(-10, 60))}
        recurring["notAfter"] = instant(self._last_slot)
        return rng.choices([recurring, once, None], [8, 1, 1])[0]

    def _work(self, spec, image=None):
        image = image or f"work:{self._rng.randrange(100)}"
        containers = [{"name": "task", "image": image}]
        jobs = [{}, {"ttlSecondsAfterFinished": 0}, {"ttlSecondsAfterFinished": 20}]
        if spec.get("mainContainer"):
            containers.append({"name": "proxy", "image": "proxy"})
        elif self._rng.random() < 0.4:
            return {"image": image, "jobTemplate": None}
        else:
            jobs.append({"parallelism": 2, "completions": 2, "backoffLimit": 2})
            jobs += [{"managedBy": "example.com/elsewhere"}] * (self._rng.random() < 0.5)
        job = self._rng.choice(jobs) | {"template": {"spec": {"containers": containers}}}
        return {"image": None, "jobTemplate": {"spec": job}}


def _following(spec):
    """A task that follows another keeps doing so through all edits."""
    followed = (spec.get("trigger") or {}).get("afterTask")
    return followed and {"afterTask": followed}
