"""Runs with no operator and no container: the writes of a real run, and a log to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import cast

from devtools.bench.contenders import Ontick, job_template
from devtools.cluster.client import Cluster, Object
from devtools.cluster.stand_in.container import Container
from devtools.cluster.stand_in.log_server import serve_logs
from devtools.cluster.stand_in.registration import Registration
from devtools.cluster.stand_in.timestamps import timestamp
from ontick.api.names import KIND, TASK_LABEL, job_name

_NODE = "log-server"
_LOG_LINES = 200


@dataclass(frozen=True)
class ActedRuns:
    cluster: Cluster
    namespace: str

    def create_task(self, name: str, *, runs: int) -> None:
        """A task whose status lists that many successes. They have no pods."""
        Ontick(self.cluster, self.namespace).create(name)
        task = self._write(name, {"phase": "Scheduled", "observedGeneration": 1})
        for _ in range(runs):
            task = self._end(task, _next_run(task))

    def run(self, name: str) -> None:
        """A claim, a pod, the Job's UID, the pod's end, and the success."""
        task = self.cluster.get(KIND, name, self.namespace) or {}
        run = _next_run(task)
        (attempt,) = run["attempts"]
        self._write(name, {"phase": "Running", "active": [run]})

        pod = job_template(name)["spec"]["template"]["spec"] | {"nodeName": _NODE}
        labels = {TASK_LABEL: name, "batch.kubernetes.io/job-name": attempt["job"]}
        metadata = {"name": attempt["job"], "namespace": self.namespace, "labels": labels}
        self.cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod})
        attempt["jobUID"] = task["metadata"]["uid"]
        self._write(name, {"active": [run]})

        container: Object = {"name": "work", "image": "work", "imageID": "", "ready": False}
        container |= {"restartCount": 0, "state": {"terminated": {"exitCode": 0}}}
        ended = {"status": {"phase": "Succeeded", "containerStatuses": [container]}}
        self.cluster.patch("Pod", attempt["job"], self.namespace, ended, "status")
        self._end(task, run)

    def _end(self, task: Object, run: Object) -> Object:
        end = {"endTime": timestamp()}
        attempts = [run["attempts"][0] | end | {"reason": "Completed", "exitCode": 0}]
        ended = run | end | {"state": "Succeeded", "attempts": attempts}
        status = {
            "phase": "Scheduled",
            "active": [],
            "history": [ended, *task["status"].get("history", ())][:3],
            "counts": {"succeeded": run["id"]},
            "lastRunID": run["id"],
            "lastResult": "Succeeded",
        }
        return self._write(task["metadata"]["name"], status)

    def _write(self, name: str, status: Object) -> Object:
        return self.cluster.patch(KIND, name, self.namespace, {"status": status}, "status")


def _next_run(task: Object) -> Object:
    metadata, now = task["metadata"], timestamp()
    number = task["status"].get("lastRunID", 0) + 1
    job = job_name(metadata["name"], metadata["uid"], number, 1)
    run = {"id": number, "state": "Running", "scheduledTime": now, "startTime": now}
    return run | {"attempts": [{"number": 1, "job": job, "startTime": now}]}


@contextmanager
def acted_runs(cluster: Cluster, namespace: str, directory: Path) -> Iterator[ActedRuns]:
    log = directory / "log"
    log.write_text("".join(f"row {row} was sent to the warehouse\n" for row in range(_LOG_LINES)))
    ended = SimpleNamespace(log=log, status=SimpleNamespace(starts=1, running=False))
    with serve_logs(lambda *_: cast(Container, ended), directory) as port:
        Registration(cluster, _NODE, log_port=port).register()
        yield ActedRuns(cluster, namespace)
