"""The caches of Jobs and of pods."""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Generic, TypeVar

from ontick.api.model import Json
from ontick.core.workload.job import Ending, Job
from ontick.core.workload.pod import Pod

T = TypeVar("T", Job, Pod)
Group = tuple[str, str]
"""A namespace, and a value of the task label or the name of a CronJob."""


class GroupedCache(Generic[T]):
    """Only its watch adds to it, so it never goes back in time."""

    def __init__(
        self,
        read: Callable[[Json], T],
        name_of: Callable[[Json], str | None],
        changed: Callable[[Group, T | None, T | None], None],
        relisted: Callable[[str | None], None],
    ) -> None:
        """`name_of` gives the group of an object's metadata. One that has none is not kept.

        `changed` gets an object as it was and as it is. Of one that has gone, it gets the last
        state and None.
        """
        self._read: Callable[[Json], T] = read
        self._changed: Callable[[Group, T | None, T | None], None] = changed
        self._name_of, self._relisted = name_of, relisted
        self._groups: dict[Group, dict[str, T]] = {}
        self._group_of: dict[str, Group] = {}

    def __contains__(self, uid: str) -> bool:
        return uid in self._group_of

    def group_of(self, uid: str) -> Group | None:
        return self._group_of.get(uid)

    def drop_group(self, group: Group) -> None:
        for uid in self._groups.pop(group, ()):
            del self._group_of[uid]

    def in_group(self, group: Group) -> list[T]:
        return list(self._groups.get(group, {}).values())

    def put(self, raw: Json) -> None:
        metadata = raw["metadata"]
        if not (name := self._name_of(metadata)):
            self.remove(raw)
            return
        item, group = self._read(raw), (sys.intern(metadata["namespace"]), sys.intern(name))
        if self._group_of.get(item.uid, group) != group:
            self._drop(item.uid)
        items = self._groups.setdefault(group, {})
        item = item.after(old) if (old := items.get(item.uid)) else item
        if old != item:
            items[item.uid], self._group_of[item.uid] = item, group
            self._changed(group, old, item)

    def mark_deleting(self: "GroupedCache[Job]", uid: str) -> None:
        """Spare a pass that comes before the watch's word from deleting the Job again."""
        if group := self._group_of.get(uid):
            self._groups[group][uid] = replace(self._groups[group][uid], deleting=True)

    def mark_finished(self: "GroupedCache[Job]", job: Job, ending: Ending) -> None:
        """The same for finishing it. If the cache has moved on, it knows better."""
        if (group := self._group_of.get(job.uid)) and self._groups[group][job.uid] == job:
            self._groups[group][job.uid] = replace(job, ending=ending, active=0)

    def remove(self, raw: Json) -> None:
        metadata = raw["metadata"]
        if metadata["uid"] in self:
            self._drop(metadata["uid"], last_state=self._read(raw))
        elif name := self._name_of(metadata):  # It has not changed since its group was wanted.
            self._changed((metadata["namespace"], name), self._read(raw), None)

    def prune(self, namespace: str | None, listed: set[str], version: int) -> None:
        for uid, group in list(self._group_of.items()):
            if namespace in (None, group[0]) and uid not in listed:
                self._drop(uid)
        self._relisted(namespace)

    def _drop(self, uid: str, last_state: T | None = None) -> None:
        group = self._group_of.pop(uid)
        item = self._groups[group].pop(uid)
        if not self._groups[group]:
            del self._groups[group]
        self._changed(group, last_state.after(item) if last_state else item, None)
