"""The cache of CronJobs, and which tasks follow which."""

import sys
from collections.abc import Callable

from ontick.api.model import Json
from ontick.controller.cache.tasks import TaskCache
from ontick.controller.keys import TaskKey
from ontick.core.cronjob.facts import CronJob, CronJobFacts, Mark, read_cron_job

_Key = tuple[str, str]
"""A CronJob's namespace and name."""


def _key_of(raw: Json) -> _Key:
    return sys.intern(raw["metadata"]["namespace"]), raw["metadata"]["name"]


class CronJobCache:
    """Only its watch adds and removes. A reply can only bring an entry up to date."""

    def __init__(
        self,
        tasks: TaskCache,
        changed: Callable[[TaskKey], None],
        unfollowed: Callable[[_Key], None] = lambda key: None,
    ) -> None:
        """`unfollowed` hears of each CronJob that has lost its last follower."""
        self._tasks, self._changed, self._unfollowed = tasks, changed, unfollowed
        self._entries: dict[_Key, CronJob] = {}
        self._followers: dict[_Key, set[TaskKey]] = {}
        self._followed: dict[TaskKey, _Key] = {}
        self._forbidden: set[str | None] = set()
        self._reserved: dict[TaskKey, set[_Key]] = {}
        """By the task that a reservation names."""
        self.on_new_follower: list[Callable[[str], None]] = []
        """Each hears the namespace."""

    def has_followers_in(self, namespace: str | None) -> bool:
        return any(namespace in (None, task.namespace) for task in self._followed)

    def followed_by(self, task: TaskKey) -> _Key | None:
        return self._followed.get(task)

    def followers_of(self, key: _Key) -> list[TaskKey]:
        return sorted(self._followers.get(key, ()))

    def concerns_a_task(self, namespace: str, name: str) -> bool:
        return (namespace, name) in self._followers or (namespace, name) in self._tasks.entries

    @property
    def reserving_tasks(self) -> list[TaskKey]:
        return list(self._reserved)

    def abandoned_by(self, task: TaskKey) -> list[tuple[CronJob, Mark]]:
        """The reservations in this task's name that, by the cache, it is not there to use."""
        cached, found = self._tasks.entries.get(task), []
        for key in sorted(self._reserved.get(task, ())):
            cron_job = self._entries[key]
            mark = cron_job.reservation
            follows = cached and cached.follows and cached.follows.name == cron_job.name
            if mark and not (cached and follows and cached.uid == mark.task_uid):
                found.append((cron_job, mark))
        return found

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
            for hear in self.on_new_follower:
                hear(task.namespace)
        for key in filter(None, (old, new)):
            for other in sorted(self._followers[key] - {task}):
                self._changed(other)
            if not self._followers[key]:
                del self._followers[key]
                self._unfollowed(key)

    def put(self, raw: Json) -> None:
        self.put_listed(raw, 0)

    def put_listed(self, raw: Json, version: int) -> None:
        key = _key_of(raw)
        cached, own = self._entries.get(key), int(raw["metadata"]["resourceVersion"])
        if cached is None or cached.version < own or own < cached.version <= version:
            self._replace(key, raw)
            self._tell(key)

    def refresh(self, raw: Json, *, in_place_of: int | None = None) -> None:
        """It replaces the version `in_place_of` even if that is higher, as after a restore."""
        key, version = _key_of(raw), int(raw["metadata"]["resourceVersion"])
        cached = self._entries.get(key)
        if cached and (cached.version <= version or cached.version == in_place_of):
            self._replace(key, raw)

    def catch_up(self, raw: Json) -> None:
        """Like `refresh`, for a change that the operator did not make, and so has yet to act on."""
        if _key_of(raw) in self._entries:
            self.put(raw)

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
            self._replace(key, None)
            self._tell(key)

    def _replace(self, key: _Key, raw: Json | None) -> None:
        if task := self._reserved_by(key):
            self._reserved[task].remove(key)
            if not self._reserved[task]:
                del self._reserved[task]
            if self._followed.get(task) != key:  # Another follower may wait for this.
                self._tell_followers(key)
        if raw:
            self._entries[key] = read_cron_job(raw, with_spec=key in self._followers)
        else:
            del self._entries[key]
        if task := self._reserved_by(key):
            self._reserved.setdefault(task, set()).add(key)

    def _reserved_by(self, key: _Key) -> TaskKey | None:
        mark = self._entries[key].reservation if key in self._entries else None
        return TaskKey(key[0], mark.task) if mark and mark.task else None

    def _tell(self, key: _Key) -> None:
        if task := self._reserved_by(key):
            self._changed(task)
        self._tell_followers(key)

    def _tell_followers(self, key: _Key) -> None:
        for task in sorted({TaskKey(*key), *self._followers.get(key, ())}):
            if task in self._tasks.entries:
                self._changed(task)

    def _tell_all(self, namespace: str | None) -> None:
        for key in {*self._entries, *self._followers}:
            if namespace in (None, key[0]):
                self._tell(key)
