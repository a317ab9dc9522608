"""The cache of CronJobs, and which tasks follow which."""

import sys
from collections.abc import Callable

from ontick.api.model import Json
from ontick.controller.cache.tasks import TaskCache
from ontick.controller.keys import TaskKey
from ontick.core.cronjob.facts import CronJob, CronJobFacts, read_cron_job

_Key = tuple[str, str]
"""A CronJob's namespace and name."""


def _key_of(raw: Json) -> _Key:
    return sys.intern(raw["metadata"]["namespace"]), raw["metadata"]["name"]


class CronJobCache:
    """Only its watch adds and removes. A reply can only bring an entry up to date."""

    def __init__(self, tasks: TaskCache, changed: Callable[[TaskKey], None]) -> None:
        self._tasks, self._changed = tasks, changed
        self._entries: dict[_Key, CronJob] = {}
        self._followers: dict[_Key, set[TaskKey]] = {}
        self._followed: dict[TaskKey, _Key] = {}
        self._forbidden: set[str | None] = set()

    @property
    def has_followers(self) -> bool:
        return bool(self._followed)

    def facts_for(self, task: TaskKey) -> CronJobFacts:
        self.track(task)
        if not self._forbidden.isdisjoint((None, task.namespace)):
            return CronJobFacts(visible=False)
        key = self._followed.get(task, task)
        oldest = min(self._followers[key], key=self._seniority) if task in self._followed else task
        return CronJobFacts(
            source=self._entries.get(key),
            namesake=task in self._entries,
            older_follower=None if oldest == task else oldest.name,
        )

    def track(self, task: TaskKey) -> None:
        """Note which CronJob the task follows now, and tell that CronJob's other followers."""
        cached, old = self._tasks.entries.get(task), self._followed.get(task)
        new = (task.namespace, cached.follows.name) if cached and cached.follows else None
        if new == old:
            return
        if old:
            del self._followed[task]
            self._followers[old].remove(task)
        if new:
            self._followed[task] = new
            self._followers.setdefault(new, set()).add(task)
        for key in filter(None, (old, new)):
            for other in sorted(self._followers[key] - {task}):
                self._changed(other)
            if not self._followers[key]:
                del self._followers[key]

    def put(self, raw: Json) -> None:
        self.put_listed(raw, 0)

    def put_listed(self, raw: Json, version: int) -> None:
        key = _key_of(raw)
        cached, own = self._entries.get(key), int(raw["metadata"]["resourceVersion"])
        if cached is None or cached.version < own or own < cached.version <= version:
            self._entries[key] = read_cron_job(raw, with_spec=key in self._followers)
            self._tell(key)

    def refresh(self, raw: Json, *, in_place_of: int | None = None) -> None:
        """It replaces the version `in_place_of` even if that is higher, as after a restore."""
        key, version = _key_of(raw), int(raw["metadata"]["resourceVersion"])
        cached = self._entries.get(key)
        if cached and (cached.version <= version or cached.version == in_place_of):
            self._entries[key] = read_cron_job(raw, with_spec=key in self._followers)

    def remove(self, raw: Json) -> None:
        self._forget(_key_of(raw), int(raw["metadata"]["resourceVersion"]))

    def prune(self, namespace: str | None, listed: set[str], version: int) -> None:
        for key, entry in list(self._entries.items()):
            if namespace in (None, key[0]) and entry.uid not in listed:
                self._forget(key, version)
        if namespace in self._forbidden:
            self._forbidden.remove(namespace)
            self._tell_all(namespace)

    def forbid(self, namespace: str | None) -> None:
        """The operator lacks the rights here, until a list shows otherwise."""
        if namespace not in self._forbidden:
            self._forbidden.add(namespace)
            self._tell_all(namespace)

    def _seniority(self, task: TaskKey) -> tuple[str, bool, str]:
        """Times are in whole seconds. Within one, the task that is following already goes first."""
        cached = self._tasks.entries.get(task)
        follows = cached.follows if cached else None
        return (follows.since, not follows.begun, task.name) if follows else ("never", True, "")

    def _forget(self, key: _Key, version: int) -> None:
        if key in self._entries and self._entries[key].version <= version:
            del self._entries[key]
            self._tell(key)

    def _tell(self, key: _Key) -> None:
        for task in sorted({TaskKey(*key), *self._followers.get(key, ())}):
            if task in self._tasks.entries:
                self._changed(task)

    def _tell_all(self, namespace: str | None) -> None:
        for key in {*self._entries, *self._followers}:
            if namespace in (None, key[0]):
                self._tell(key)
