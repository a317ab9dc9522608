"""Addresses. They are relative, so the console also works under a path of a proxy."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

from ontick.console.current import CurrentTasks
from ontick.console.web.reading.history import StoredRun


@dataclass(frozen=True)
class Links:
    root: str
    tasks: CurrentTasks

    @classmethod
    def from_page(cls, path: str, tasks: CurrentTasks) -> "Links":
        return cls("../" * (path.count("/") - 1) or "./", tasks)

    def to(self, path: str, query: Mapping[str, object] | None = None, **changes: object) -> str:
        given = {name: value for name, value in {**(query or {}), **changes}.items() if value}
        return self.root + path + (f"?{urlencode(given)}" if given else "")

    def task(self, namespace: str, name: str) -> str:
        return f"{self.root}tasks/{namespace}/{name}"

    def run(self, run: StoredRun) -> str:
        """Ids start again when a task is made again, so a run of an earlier one needs its UID."""
        task = self.tasks.get(run.namespace, run.task)
        uid = None if task and task.uid == run.task_uid else run.task_uid
        return self.to(f"tasks/{run.namespace}/{run.task}/runs/{run.run_id}", uid=uid)

    def log(self, run: StoredRun, attempt: int) -> str:
        path = f"api/v1/tasks/{run.namespace}/{run.task}/runs/{run.run_id}/log"
        return self.to(path, attempt=attempt, uid=run.task_uid)
