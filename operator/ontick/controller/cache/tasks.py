"""The cache of ScheduledTasks."""

import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from pydantic_core import from_json, to_json

from ontick.api.model import Json
from ontick.api.names import MIGRATED_FROM_ANNOTATION, TOKEN_PREFIXES, task_label
from ontick.api.reasons import Phase
from ontick.api.task import Metadata, ScheduledTask
from ontick.controller.cache.figures import Figures, read_figures
from ontick.controller.cache.followers import Followers
from ontick.controller.keys import TaskKey
from ontick.core.launch.places import Claim, read_claims
from ontick.core.schedule import source_of
from ontick.core.snapshot import Upstream
from ontick.core.stored_task import last_seen_job, open_attempts, read_advances, read_task
from ontick.core.workload.fields import time_of

_METADATA = (
    "name",
    "namespace",
    "uid",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
)


class Following(NamedTuple):
    name: str
    """The CronJob's."""
    since: str
    """When the task was created."""
    begun: bool
    """Whether the task's status has a record of the CronJob."""
    last_job: datetime | None
    """When the newest Job of the CronJob that the task has dealt with was created."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CachedTask:
    """A task as JSON, a fraction of the size of its model, and what is read without a decision."""

    uid: str
    version: int
    metadata: bytes
    """Without the resourceVersion."""
    labels: bytes
    spec: bytes
    packed_status: bytes
    """It is most of a task, and grows with its history and its policies."""
    priority: int
    claims: tuple[Claim, ...]
    open_jobs: tuple[str, ...]
    """The name of each open attempt's Job."""
    follows: Following | None
    has_runs: bool
    phase: str | None
    next_run_time: str | None
    figures: Figures
    advances: int
    """How often `lastSuccessfulSlot` has moved forward."""
    upstream_seen: tuple[str, int] | None
    """With afterTask: the other task's UID, and how many of its advances this one has seen."""
    has_slots: bool
    had_status: bool

    @property
    def status(self) -> bytes:
        return zlib.decompress(self.packed_status)

    @property
    def next_launch(self) -> datetime | None:
        """When its slot is due, if all that it does then is to create a Job."""
        plain = self.phase == Phase.SCHEDULED and not (self.has_runs or self.follows)
        return datetime.fromisoformat(self.next_run_time) if plain and self.next_run_time else None

    def parse_metadata(self) -> Metadata:
        return Metadata.model_validate(
            from_json(self.metadata, cache_strings=False) | {"resourceVersion": str(self.version)}
        )

    def parse(self) -> tuple[ScheduledTask, str | None]:
        """See `read_task`."""
        return read_task(self.parse_metadata(), self.spec, self.status)


def _compact(raw: Json) -> CachedTask:
    source, status = raw["metadata"], raw.get("status") or {}
    metadata = {field: source[field] for field in _METADATA if field in source}
    annotations = source.get("annotations") or {}
    metadata["annotations"] = {k: v for k, v in annotations.items() if k.startswith(TOKEN_PREFIXES)}
    if MIGRATED_FROM_ANNOTATION in annotations:
        metadata["annotations"][MIGRATED_FROM_ANNOTATION] = annotations[MIGRATED_FROM_ANNOTATION]
    return CachedTask(
        uid=source["uid"],
        version=int(source["resourceVersion"]),
        metadata=to_json(metadata),
        labels=to_json(source.get("labels") or {}),
        spec=to_json(raw["spec"]),
        packed_status=zlib.compress(to_json(status), level=1),
        priority=_priority(raw["spec"], status),
        claims=read_claims(status),
        open_jobs=tuple(attempt["job"] for attempt in open_attempts(status)),
        follows=_following(raw["spec"], source, status),
        has_runs=bool(status.get("active")),
        phase=sys.intern(status["phase"]) if "phase" in status else None,
        next_run_time=status["nextRunTime"] if time_of(status, "nextRunTime") else None,
        figures=read_figures(raw),
        advances=status.get("advances", {}).get("count", 0),
        upstream_seen=(seen["uid"], seen["count"]) if (seen := status.get("upstream")) else None,
        has_slots=bool(raw["spec"].get("trigger") or raw["spec"].get("cronJobRef")),
        had_status=_had_status(source),
    )


def _priority(spec: Json, status: Json) -> int:
    """A policy may have capped it."""
    caps = (
        int(each["value"]) for each in status.get("inherited", ()) if each["field"] == "priority"
    )
    return min([spec.get("priority", 0), *caps])


def _had_status(metadata: Json) -> bool:
    """Even a write that deletes the status leaves an entry. An older one came with a restore."""
    return any(
        entry.get("subresource") == "status"
        and entry.get("time", "") >= metadata["creationTimestamp"]
        for entry in metadata.get("managedFields") or ()
    )


def _following(spec: Json, metadata: Json, status: Json) -> Following | None:
    if not spec.get("cronJobRef") or "deletionTimestamp" in metadata:
        return None
    begun, last_job = "cronJob" in status or "following" in status, last_seen_job(status)
    return Following(spec["cronJobRef"]["name"], metadata["creationTimestamp"], begun, last_job)


def _for_followers(task: CachedTask) -> object:
    return task.uid, task.advances, task.has_slots


def _as_declared(task: CachedTask) -> object:
    return task.metadata, task.labels, task.spec


def _key_of(raw: Json) -> TaskKey:
    return TaskKey(sys.intern(raw["metadata"]["namespace"]), raw["metadata"]["name"])


class TaskCache:
    """Filled by the watch and by replies, which may overtake each other: the newer version wins."""

    def __init__(
        self,
        changed: Callable[[TaskKey], None],
        went_back: Callable[[], None] = lambda: None,
        status_changed: Callable[[TaskKey], None] | None = None,
    ) -> None:
        """`went_back` hears when a task gets a lower version, as after a restore of etcd.

        `status_changed` hears in place of `changed` if all else in the task is as it was.
        """
        self._changed, self._went_back = changed, went_back
        self._status_changed = status_changed or changed
        self.entries: dict[TaskKey, CachedTask] = {}
        self._by_label: dict[tuple[str, str], TaskKey] = {}
        self._followers = Followers()

    def key_for_label(self, namespace: str, label: str) -> TaskKey | None:
        return self._by_label.get((namespace, label))

    def upstream_of(self, task: ScheduledTask) -> Upstream | None:
        namespace, name = task.metadata.namespace, source_of(task.spec.trigger).upstream
        if not (name and (cached := self.entries.get(TaskKey(namespace, name)))):
            return None
        return Upstream(
            uid=cached.uid,
            created=cached.parse_metadata().creation_timestamp,
            advances=read_advances(cached.status),
            chain=self._followers.chain(TaskKey(namespace, task.metadata.name)),
            has_slots=cached.has_slots,
        )

    def advances_seen(self, key: TaskKey) -> int | None:
        """See `Snapshot.advances_seen`."""
        uid = self.entries[key].uid
        seen = (self.entries[each].upstream_seen for each in self._followers.of(key))
        return min((each[1] if each and each[0] == uid else 0 for each in seen), default=None)

    def put(self, raw: Json) -> None:
        self.put_listed(raw, 0)

    def put_listed(self, raw: Json, version: int) -> None:
        key = _key_of(raw)
        old = self.entries.get(key)
        if not self._store(key, raw, replaces=version):
            return
        if old and _as_declared(old) == _as_declared(self.entries[key]):
            self._status_changed(key)
        else:
            self._by_label[key.namespace, task_label(key.name)] = key
            self._changed(key)

    def refresh(self, raw: Json, *, in_place_of: int | None = None) -> None:
        """Take in a reply to the operator's own request, unless the task has gone meanwhile.

        It replaces the version `in_place_of` even if that is higher, as after a restore of etcd.
        """
        key = _key_of(raw)
        if cached := self.entries.get(key):
            self._store(key, raw, replaces=cached.version if cached.version == in_place_of else 0)

    def remove(self, raw: Json) -> None:
        self.forget(_key_of(raw), int(raw["metadata"]["resourceVersion"]))

    def prune(self, namespace: str | None, listed: set[str], version: int) -> None:
        for key, entry in list(self.entries.items()):
            if namespace in (None, key.namespace) and entry.uid not in listed:
                self.forget(key, version)

    def forget(self, key: TaskKey, version: int) -> None:
        """Drop the task, unless what is cached is newer than the news that it has gone."""
        if key in self.entries and self.entries[key].version <= version:
            self._replace(key, None)
            self._by_label.pop((key.namespace, task_label(key.name)), None)
            self._changed(key)

    def _store(self, key: TaskKey, raw: Json, *, replaces: int) -> bool:
        """A cached version up to `replaces` gives way even to a lower one."""
        cached, version = self.entries.get(key), int(raw["metadata"]["resourceVersion"])
        if cached and version <= cached.version:
            if version == cached.version or cached.version > replaces:
                return False
            self._went_back()
        self._replace(key, raw)
        return True

    def _replace(self, key: TaskKey, raw: Json | None) -> None:
        """Change or remove an entry, and wake the tasks that follow it if that is news to them."""
        old, new = self.entries.get(key), _compact(raw) if raw else None
        if new:
            self.entries[key] = new
        else:
            del self.entries[key]
        trigger = (raw["spec"].get("trigger") if raw else None) or {}
        affected = self._followers.link(key, trigger.get("afterTask"))
        if not (old and new and _for_followers(old) == _for_followers(new)):
            affected += self._followers.of(key)
        for other in filter(self.entries.__contains__, affected):
            self._changed(other)
