"""The tasks that exist now, kept in memory by the watch."""

import asyncio
import json
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Protocol

from pydantic import ValidationError

from ontick.api.model import Json
from ontick.api.names import REQUEST_PREFIX
from ontick.api.task import ScheduledTask
from ontick.console.outline import Editor, editors_of
from ontick.core.inheritance import as_in_force
from ontick.core.stored_task import last_seen_job, open_attempts
from ontick.kube.client import Client
from ontick.kube.resources import TASKS
from ontick.kube.watch import Feed, Scope, list_and_watch, silence_limit
from ontick.views.about import About, about
from ontick.views.problems import Health

UNREADABLE = "(unreadable)"
"""The image in the spec that stands in for one that cannot be read."""

_WATCH_SECONDS = 15
_METADATA = ("name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp")


@dataclass(frozen=True, slots=True, kw_only=True)
class CurrentTask:
    """One version of a task: compact JSON, and the fields by which a page filters a whole fleet."""

    namespace: str
    name: str
    uid: str
    version: int
    generation: int
    created: datetime
    labels: Mapping[str, str]
    body: bytes
    health: Health
    about: About
    after_task: str | None
    cron_job: str | None
    one_off: bool
    open_jobs: tuple[str, ...]
    last_seen_job: datetime
    """When the newest Job of its CronJob that it has recorded was created, or else it was."""
    editors: tuple[Editor, ...]
    phase: str | None
    """None until an operator has seen the task."""

    @classmethod
    def of(cls, raw: Json) -> "CurrentTask":
        source, status = raw["metadata"], raw.get("status") or {}
        metadata = {field: source[field] for field in _METADATA}
        if deleted := source.get("deletionTimestamp"):
            metadata["deletionTimestamp"] = deleted
        annotations = (source.get("annotations") or {}).items()
        if requests := {key: text for key, text in annotations if key.startswith(REQUEST_PREFIX)}:
            metadata["annotations"] = requests
        body = {"metadata": metadata, "spec": raw["spec"], "status": status}
        created = datetime.fromisoformat(source["creationTimestamp"])
        trigger = raw["spec"].get("trigger") or {}
        return cls(
            namespace=sys.intern(source["namespace"]),
            name=source["name"],
            uid=source["uid"],
            version=int(source["resourceVersion"]),
            generation=source["generation"],
            created=created,
            labels=source.get("labels") or {},
            body=json.dumps(body, separators=(",", ":")).encode(),
            health=Health.of(raw),
            about=about(raw),
            after_task=trigger.get("afterTask"),
            one_off="at" in trigger or "onceAfter" in trigger,
            cron_job=(raw["spec"].get("cronJobRef") or {}).get("name"),
            open_jobs=tuple(attempt["job"] for attempt in open_attempts(status)),
            last_seen_job=last_seen_job(status) or created,
            editors=editors_of(source),
            phase=status.get("phase"),
        )

    def json(self) -> Json:
        """The task's metadata, spec and status. The spec may hold secrets."""
        task: Json = json.loads(self.body)
        return task

    def parse(self) -> ScheduledTask:
        """The task as a model. A spec that cannot be read is replaced by one with no trigger."""
        try:
            return as_in_force(ScheduledTask.model_validate_json(self.body))
        except ValidationError:
            return ScheduledTask.model_validate(self.json() | {"spec": {"image": UNREADABLE}})


class Listener(Protocol):
    """Told of each change, in order."""

    def changed(self, task: CurrentTask, previous: CurrentTask | None) -> None: ...

    def went_back(self) -> None:
        """Versions are lower than before: etcd was restored from a backup."""

    def removed(self, uid: str) -> None: ...

    def listed(self, namespace: str | None, uids: set[str], version: int) -> None:
        """At `version`, these were all the tasks of that namespace, or of all."""


class CurrentTasks:
    """Every task in the console's scope, and how fresh that knowledge is."""

    def __init__(self, scopes: Sequence[str | None] = (None,), selector: str | None = None) -> None:
        self.entries: dict[tuple[str, str], CurrentTask] = {}
        """By namespace and name."""
        self._by_job: dict[tuple[str, str], CurrentTask] = {}
        self._by_cron_job: dict[tuple[str, str], CurrentTask] = {}
        self.revision = 0
        """Grows with each change, so that it can key a cache."""
        self.listener: Listener | None = None
        self.feeds = [Feed(Scope(TASKS, namespace, selector), self) for namespace in scopes]
        self._highest: dict[str | None, int] = dict.fromkeys(scopes, 0)
        """For each feed, the highest version that it has shown."""

    def get(self, namespace: str, name: str) -> CurrentTask | None:
        return self.entries.get((namespace, name))

    def running(self, namespace: str, job: str) -> CurrentTask | None:
        """The task that has an open attempt with this Job."""
        return self._by_job.get((namespace, job))

    def following(self, namespace: str, cron_job: str) -> CurrentTask | None:
        return self._by_cron_job.get((namespace, cron_job))

    @property
    def loaded(self) -> bool:
        return all(feed.loaded.is_set() for feed in self.feeds)

    @property
    def silence(self) -> timedelta:
        """The time since the quietest watch last heard from the API server."""
        return timedelta(seconds=time.monotonic() - min(f.last_progress for f in self.feeds))

    @property
    def stale(self) -> bool:
        """Whether the tasks may have changed without the console knowing."""
        return not self.loaded or self.silence.total_seconds() > silence_limit(_WATCH_SECONDS)

    async def watch(self, client: Client) -> None:
        """Keep the tasks current, until cancelled."""
        async with asyncio.TaskGroup() as group:
            for feed in self.feeds:
                group.create_task(list_and_watch(client, feed, watch_seconds=_WATCH_SECONDS))

    def put(self, raw: Json) -> None:
        task = CurrentTask.of(raw)
        before = self.get(task.namespace, task.name)
        if not before or (before.uid, before.version) != (task.uid, task.version):
            self._replace((task.namespace, task.name), task)
            self.revision += 1
            self._note_version(raw)
            if self.listener:
                self.listener.changed(task, before if before and before.uid == task.uid else None)

    def remove(self, raw: Json) -> None:
        self._replace((raw["metadata"]["namespace"], raw["metadata"]["name"]), None)
        self.revision += 1
        self._note_version(raw)
        if self.listener:
            self.listener.removed(raw["metadata"]["uid"])

    def prune(self, namespace: str | None, listed: set[str], version: int) -> None:
        for key, task in list(self.entries.items()):
            if namespace in (None, task.namespace) and task.uid not in listed:
                self._replace(key, None)
                if self.listener:
                    self.listener.removed(task.uid)
        self.revision += 1
        went_back, self._highest[namespace] = version < self._highest[namespace], version
        if self.listener:
            if went_back:
                self.listener.went_back()
            self.listener.listed(namespace, listed, version)

    def _replace(self, key: tuple[str, str], task: CurrentTask | None) -> None:
        if old := self.entries.get(key):
            for index, name in self._index_entries(old):
                if index.get((old.namespace, name)) is old:
                    del index[old.namespace, name]
        if not task:
            self.entries.pop(key, None)
            return
        self.entries[key] = task
        for index, name in self._index_entries(task):
            index[task.namespace, name] = task

    def _index_entries(
        self, task: CurrentTask
    ) -> Iterator[tuple[dict[tuple[str, str], CurrentTask], str]]:
        yield from ((self._by_job, job) for job in task.open_jobs)
        if task.cron_job:
            yield self._by_cron_job, task.cron_job

    def _note_version(self, raw: Json) -> None:
        scope = None if None in self._highest else raw["metadata"]["namespace"]
        self._highest[scope] = max(self._highest[scope], int(raw["metadata"]["resourceVersion"]))
