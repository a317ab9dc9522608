"""The leader is frozen, and then stopped, while a crowd of runs starts behind a slow pod webhook.

Each task has one attempt and keeps no history. So a lost attempt is a failed run, and no kept Job
stands in the way of a late second one.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from devtools.chaos import workload
from devtools.chaos.interference import writes
from devtools.chaos.observer import Observer
from devtools.chaos.replicas import Replica, await_leader, expect_success
from devtools.cluster.client import Cluster, Object
from devtools.cluster.waiting import wait_for
from devtools.cluster.webhook import Webhook

NAMESPACE = "crowd"
_WEBHOOK_SECONDS = 2


@dataclass(frozen=True, kw_only=True)
class Outcome:
    size: int
    cut_off: int
    """Runs that had no pod yet when the leader got its signal."""
    failed: int
    doubled: int
    """Runs with a second Job or a second pod."""


@dataclass(frozen=True)
class Outcomes:
    frozen: Outcome
    stopped: Outcome

    def by_signal(self) -> list[tuple[str, Outcome]]:
        return [("SIGSTOP", self.frozen), ("SIGTERM", self.stopped)]

    def failures(self) -> list[str]:
        frozen, stopped = self.frozen, self.stopped
        checks = {
            "a signal came after its crowd had started": not (frozen.cut_off and stopped.cut_off),
            f"a freeze doubled {frozen.doubled} Jobs": frozen.doubled > 1,
            f"a polite stop failed {stopped.failed} runs": stopped.failed,
            f"a polite stop doubled {stopped.doubled} Jobs": stopped.doubled,
        }
        return [failure for failure, found in checks.items() if found]


class Crowds:
    def __init__(self, cluster: Cluster, observer: Observer, size: int) -> None:
        self._cluster, self._observer, self._size = cluster, observer, size

    def run(self, replicas: Sequence[Replica]) -> Outcomes:
        """If some replicas have the direct launcher, only they take part: it has more to lose."""
        chosen = [replica for replica in replicas if replica.launcher == "direct"] or replicas
        for replica in replicas:
            if replica not in chosen:
                expect_success(replica.operator.stop())
        with Webhook(self._cluster, NAMESPACE, "pods") as webhook:
            return Outcomes(
                self._crowd("frozen", chosen, webhook, self._freeze),
                self._crowd("stopped", chosen, webhook, self._stop),
            )

    def _crowd(
        self,
        name: str,
        replicas: Sequence[Replica],
        webhook: Webhook,
        disturb: Callable[[Replica, str], int],
    ) -> Outcome:
        leader = await_leader(replicas)
        slot = datetime.now(UTC) + timedelta(seconds=5 + self._size / 10)
        trigger = {"at": slot.isoformat(timespec="seconds")}
        spec = {"trigger": trigger, "historyLimit": 0, "retry": {"maxAttempts": 1}}
        webhook.allow()
        for number in range(self._size):
            self._cluster.create(workload.manifest(NAMESPACE, f"{name}-{number}", spec))
        wait_for(lambda: all("phase" in s for s in self._statuses(name).values()), "the dry runs")
        webhook.delay(_WEBHOOK_SECONDS)

        cut_off = disturb(leader, name)
        wait_for(lambda: not self._unfinished(name), "the crowd to end", 120)
        with self._observer.history() as history:
            jobs = Counter(job.attempt.task for job in history.jobs.values())
            pods = Counter(pod.attempt.task for pod in history.pods.values())
        statuses = self._statuses(name)
        return Outcome(
            size=self._size,
            cut_off=cut_off,
            failed=sum(not status["counts"]["succeeded"] for status in statuses.values()),
            doubled=sum(max(jobs[task], pods[task]) > 1 for task in statuses),
        )

    def _freeze(self, leader: Replica, name: str) -> int:
        """It thaws when its successor has run what it can, and has deleted those Jobs."""
        _await_request(leader, "jobs")
        leader.operator.freeze()
        try:
            cut_off = self._without_pod(name)

            def only_marked_jobs_are_left() -> bool:
                jobs = {_task_of(job): job for job in self._cluster.list("Job", NAMESPACE)}
                marked = {task for task, job in jobs.items() if job["status"].get("active")}
                has_pod = {_task_of(pod) for pod in self._cluster.list("Pod", NAMESPACE)}
                left = self._unfinished(name) | jobs.keys()
                return len(left) < self._size and left <= marked - has_pod

            wait_for(only_marked_jobs_are_left, "the next leader to run the crowd")
        finally:
            leader.operator.thaw()
        wait_for(lambda: not leader.leads, "the thawed leader to stand down")
        return cut_off

    def _stop(self, leader: Replica, name: str) -> int:
        _await_request(leader, "pods" if leader.launcher == "direct" else "jobs")
        leader.operator.terminate()
        cut_off = self._without_pod(name)
        expect_success(leader.operator.wait())
        return cut_off

    def _statuses(self, name: str) -> dict[str, Object]:
        tasks = self._cluster.list("ScheduledTask", NAMESPACE)
        statuses = {task["metadata"]["name"]: task["status"] for task in tasks}
        return {task: status for task, status in statuses.items() if task.startswith(name)}

    def _unfinished(self, name: str) -> set[str]:
        statuses = self._statuses(name).items()
        return {task for task, status in statuses if "lastResult" not in status}

    def _without_pod(self, name: str) -> int:
        with self._observer.history() as history:
            started = {pod.attempt.task for pod in history.pods.values()}
        return len(self._statuses(name).keys() - started)


def _task_of(obj: Object) -> str:
    return str(obj["metadata"]["labels"]["ontick.dev/task"])


def _await_request(leader: Replica, resource: str) -> None:
    """Return right after its next creation, while the others of the crowd are on their way."""
    requests, deadline = leader.proxy.requests, time.monotonic() + 60
    start = len(requests)
    while not any(map(writes("POST", resource), requests[start:])):
        if time.monotonic() > deadline:
            raise TimeoutError(f"the leader created no {resource} for the crowd")
        time.sleep(0.001)
