"""Everything that the operator knows of the cluster, and the snapshot of it for one task."""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Generic, TypeVar

from ontick.api.model import Json
from ontick.api.names import TASK_LABEL, task_label
from ontick.controller.cache.tasks import TaskCache
from ontick.controller.keys import TaskKey
from ontick.core.snapshot import JobMemory, Leader, Snapshot
from ontick.core.workload.job import Job, read_job
from ontick.core.workload.pod import Pod, read_pod

T = TypeVar("T", Job, Pod)
_Group = tuple[str, str]
"""A namespace, and a value of the task label."""


class LabelledCache(Generic[T]):
    """Jobs or pods, grouped by task. Only its watch adds to it, so it never goes back in time."""

    def __init__(
        self,
        read: Callable[[Json], T],
        changed: Callable[[_Group], None],
        removed: Callable[[T], None],
        relisted: Callable[[str | None], None],
    ) -> None:
        self._read: Callable[[Json], T] = read
        self._changed = changed
        self._removed: Callable[[T], None] = removed
        self._relisted = relisted
        self._groups: dict[_Group, dict[str, T]] = {}
        self._group_of: dict[str, _Group] = {}

    def __contains__(self, uid: str) -> bool:
        return uid in self._group_of

    def in_group(self, group: _Group) -> list[T]:
        return list(self._groups.get(group, {}).values())

    def put(self, raw: Json) -> None:
        metadata, item = raw["metadata"], self._read(raw)
        group = sys.intern(metadata["namespace"]), sys.intern(metadata["labels"][TASK_LABEL])
        if self._group_of.get(item.uid, group) != group:
            self._drop(item.uid)
        items = self._groups.setdefault(group, {})
        if items.get(item.uid) != item:
            items[item.uid], self._group_of[item.uid] = item, group
            self._changed(group)

    def mark_deleting(self: "LabelledCache[Job]", uid: str) -> None:
        """Spare a pass that comes before the watch's word from deleting the Job again."""
        if group := self._group_of.get(uid):
            self._groups[group][uid] = replace(self._groups[group][uid], deleting=True)

    def remove(self, raw: Json) -> None:
        if raw["metadata"]["uid"] in self:
            self._drop(raw["metadata"]["uid"], last_state=self._read(raw))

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
        self._removed(last_state or item)
        self._changed(group)


class Store:
    def __init__(self, changed: Callable[[TaskKey], None]) -> None:
        """`changed` hears of each task that has news: of itself, its Jobs or its pods."""
        self._changed = changed
        self.tasks = TaskCache(changed)
        self.jobs = LabelledCache(read_job, self._group_changed, self._job_removed, self._relisted)
        self.pods = LabelledCache(read_pod, self._group_changed, self._pod_removed, self._relisted)
        self._vanished: dict[str, Pod] = {}

    def snapshot(self, key: TaskKey, leader: Leader, memory: JobMemory) -> Snapshot | None:
        cached = self.tasks.entries.get(key)
        if cached is None:
            return None
        task, spec_fault = cached.parse()
        group = key.namespace, task_label(key.name)
        jobs = self.jobs.in_group(group)
        vanished = [self._vanished[job.uid] for job in jobs if job.uid in self._vanished]
        return Snapshot(
            task=task,
            spec_fault=spec_fault,
            leader=leader,
            jobs={job.name: job for job in jobs},
            pods=vanished + self.pods.in_group(group),
            memory=memory,
        )

    def _group_changed(self, group: _Group) -> None:
        if key := self.tasks.key_for_label(*group):
            self._changed(key)

    def _relisted(self, namespace: str | None) -> None:
        """An object that only a live read showed may have come and gone between two lists."""
        for key, task in self.tasks.entries.items():
            if task.has_runs and namespace in (None, key.namespace):
                self._changed(key)

    def _job_removed(self, job: Job) -> None:
        self._vanished.pop(job.uid, None)

    def _pod_removed(self, pod: Pod) -> None:
        """An evicted pod takes its evidence with it, so remember each Job's last."""
        if pod.job_uid in self.jobs:
            self._vanished[pod.job_uid] = pod.vanished()
