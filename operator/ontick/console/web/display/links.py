"""Addresses. They are relative, so the console also works under a path of a proxy."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

from ontick.console.web.reading.history import StoredRun
from ontick.views.run_words import stamp


@dataclass(frozen=True)
class Links:
    root: str

    @classmethod
    def from_page(cls, path: str) -> "Links":
        return cls("../" * (path.count("/") - 1) or "./")

    def to(self, path: str, query: Mapping[str, object] | None = None, **changes: object) -> str:
        given = {name: value for name, value in {**(query or {}), **changes}.items() if value}
        return self.root + path + (f"?{urlencode(given, safe=':')}" if given else "")

    def task(self, namespace: str, name: str) -> str:
        return f"{self.root}tasks/{namespace}/{name}"

    def run(self, run: StoredRun) -> str:
        return self.to(_path(run), _name(run))

    def log(self, run: StoredRun, attempt: int) -> str:
        return self.to(f"api/v1/{_path(run)}/log", _name(run), attempt=attempt)


def _path(run: StoredRun) -> str:
    return f"tasks/{run.namespace}/{run.task}/runs/{run.run_id}"


def _name(run: StoredRun) -> dict[str, object]:
    """With these, a link leads to this run even after its id was given to another."""
    return {"uid": run.task_uid, "slot": stamp(run.run.scheduled_time), "former": run.former}
