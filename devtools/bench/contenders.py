"""The same recurring job, as a ScheduledTask and as a CronJob, next due at any chosen second."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from devtools.cluster.client import Cluster, Object
from devtools.cluster.waiting import wait_for
from ontick.api.names import API_VERSION, KIND, REQUEST_PREFIX

NAME_LABEL = "bench.ontick.dev/name"
"""On each Job and pod: the task or CronJob that it came from."""

DAY = 24 * 3600


def job_template(name: str) -> Object:
    metadata = {"labels": {NAME_LABEL: name}}
    container = {"name": "work", "image": "busybox:local", "command": ["sleep", "1"]}
    pod = {"restartPolicy": "Never", "containers": [container]}
    return {"metadata": metadata, "spec": {"template": {"metadata": metadata, "spec": pod}}}


def _instant(timestamp: int) -> str:
    return datetime.fromtimestamp(timestamp, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(frozen=True)
class Contender(ABC):
    cluster: Cluster
    namespace: str
    period: int = DAY
    """In seconds."""

    @abstractmethod
    def create(self, name: str, due: int | None = None, *, urgent: bool = False) -> None:
        """Without `due`, its first slot is one period away."""

    @abstractmethod
    def set_due(self, name: str, due: int) -> None: ...

    @abstractmethod
    def run_now(self, name: str, number: int) -> None:
        """Start an extra run. Each run of one name needs a different `number`, from 1 up."""


@dataclass(frozen=True)
class Ontick(Contender):
    spec: Mapping[str, object] = field(default_factory=dict)
    trigger: Mapping[str, object] = field(default_factory=dict)

    def create(self, name: str, due: int | None = None, *, urgent: bool = False) -> None:
        first = _instant(due or int(time.time()) + self.period)
        trigger = {"every": f"{self.period}s", "notBefore": first, **self.trigger}
        spec = {"trigger": trigger, "jobTemplate": job_template(name), **self.spec}
        self.cluster.create(
            {
                "apiVersion": API_VERSION,
                "kind": KIND,
                "metadata": {"name": name, "namespace": self.namespace},
                "spec": spec | ({"priority": 100} if urgent else {}),
            }
        )

    def set_due(self, name: str, due: int) -> None:
        patch = {"spec": {"trigger": {"notBefore": _instant(due)}}}
        self.cluster.patch(KIND, name, self.namespace, patch)

    def run_now(self, name: str, number: int) -> None:
        def seen() -> bool:  # A request that comes any sooner is refused.
            task = self.cluster.get(KIND, name, self.namespace) or {}
            return "phase" in task.get("status", {})

        wait_for(seen, f"the operator to see {name}")
        patch = {"metadata": {"annotations": {f"{REQUEST_PREFIX}run-{number}": "run"}}}
        self.cluster.patch(KIND, name, self.namespace, patch)


class CronJob(Contender):
    """`@every` counts from `lastScheduleTime`, so setting that chooses the next slot.

    The controller then waits for it as it does for any slot. It has no notion of urgency.
    """

    def create(self, name: str, due: int | None = None, *, urgent: bool = False) -> None:
        self.cluster.create(
            {
                "apiVersion": "batch/v1",
                "kind": "CronJob",
                "metadata": {"name": name, "namespace": self.namespace},
                "spec": {"schedule": f"@every {self.period}s", "jobTemplate": job_template(name)},
            }
        )
        if due:
            self.set_due(name, due)

    def set_due(self, name: str, due: int) -> None:
        patch = {"status": {"lastScheduleTime": _instant(due - self.period)}}
        self.cluster.patch("CronJob", name, self.namespace, patch, "status")

    def run_now(self, name: str, number: int) -> None:
        # A Job is named after the minute of its slot, so each run takes another past minute.
        self.set_due(name, int(time.time()) - 3600 + 60 * number)
