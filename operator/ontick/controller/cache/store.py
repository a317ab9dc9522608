"""Everything that the operator knows of the cluster, and the snapshot of it for one task."""

import sys
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Generic, TypeVar

from ontick.api.model import Json
from ontick.api.names import TASK_LABEL, task_label
from ontick.controller.cache.cron_jobs import CronJobCache
from ontick.controller.cache.policies import PolicyCache
from ontick.controller.cache.tasks import TaskCache
from ontick.controller.keys import TaskKey
from ontick.core.launch.places import Holdings, holdings
from ontick.core.snapshot import JobMemory, Leader, Snapshot
from ontick.core.workload.job import Ending, Job, read_job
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
        removed: Callable[[_Group, T], None],
        relisted: Callable[[str | None], None],
        updated: Callable[[_Group, T | None, T], None] = lambda group, old, new: None,
    ) -> None:
        self._read: Callable[[Json], T] = read
        self._changed = changed
        self._removed: Callable[[_Group, T], None] = removed
        self._relisted = relisted
        self._updated: Callable[[_Group, T | None, T], None] = updated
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
        item = item.after(items.get(item.uid, item))
        if (old := items.get(item.uid)) != item:
            items[item.uid], self._group_of[item.uid] = item, group
            self._updated(group, old, item)
            self._changed(group)

    def mark_deleting(self: "LabelledCache[Job]", uid: str) -> None:
        """Spare a pass that comes before the watch's word from deleting the Job again."""
        if group := self._group_of.get(uid):
            self._groups[group][uid] = replace(self._groups[group][uid], deleting=True)

    def mark_finished(self: "LabelledCache[Job]", job: Job, ending: Ending) -> None:
        """The same for finishing it. If the cache has moved on, it knows better."""
        if (group := self._group_of.get(job.uid)) and self._groups[group][job.uid] == job:
            self._groups[group][job.uid] = replace(job, ending=ending, active=0)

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
        self._removed(group, last_state.after(item) if last_state else item)
        self._changed(group)


class Store:
    def __init__(
        self,
        changed: Callable[[TaskKey], None],
        scheduled: Callable[[TaskKey], None] = lambda key: None,
        went_back: Callable[[], None] = lambda: None,
    ) -> None:
        """`changed` hears of each task that has news: of itself, its Jobs or its pods.

        `scheduled` hears of each task with a pod that has just left the scheduler's queue.
        """
        self._changed, self._scheduled = changed, scheduled
        self.tasks = TaskCache(self._task_changed, went_back)
        self.policies = PolicyCache(self.tasks, changed)
        self.cron_jobs = CronJobCache(self.tasks, changed)
        self.jobs = LabelledCache(read_job, self._group_changed, self._job_removed, self._relisted)
        self.pods = LabelledCache(
            read_pod, self._group_changed, self._pod_removed, self._relisted, self._pod_updated
        )
        # Deleted objects take their evidence with them, so their last state is kept here, by Job
        # name, until the attempt has ended.
        self._deleted_jobs: dict[TaskKey, dict[str, Job]] = {}
        self._deleted_pods: dict[TaskKey, dict[str, Pod]] = {}

    def snapshot(self, key: TaskKey, leader: Leader, memory: JobMemory) -> Snapshot | None:
        cached = self.tasks.entries.get(key)
        if cached is None:
            return None
        task, spec_fault = cached.parse()
        group = key.namespace, task_label(key.name)
        jobs = self.jobs.in_group(group)
        self._forget_ended(key)
        return Snapshot(
            task=task,
            spec_fault=spec_fault,
            leader=leader,
            jobs={job.name: job for job in jobs},
            pods=[*self._deleted_pods.get(key, {}).values(), *self.pods.in_group(group)],
            deleted_jobs=dict(self._deleted_jobs.get(key, {})),
            upstream=self.tasks.upstream_of(task),
            advances_seen=self.tasks.advances_seen(key),
            had_status=cached.had_status,
            cron_job=self.cron_jobs.facts_for(key),
            memory=memory,
        )

    def held_by(self, key: TaskKey, shard: str | None, now: datetime) -> Holdings:
        group, task = (key.namespace, task_label(key.name)), self.tasks.entries.get(key)
        if key != self._key_for(group):
            return Holdings([], None)
        return holdings(
            task.claims if task else (),
            self.jobs.in_group(group),
            self.pods.in_group(group),
            lost_status_of=task.uid if task and task.phase is None else None,
            shard=shard,
            now=now,
        )

    def _key_for(self, group: _Group) -> TaskKey:
        """The pods of a task that is gone go by their label, which shortens a long name."""
        return self.tasks.key_for_label(*group) or TaskKey(*group)

    def _group_changed(self, group: _Group) -> None:
        self._changed(self._key_for(group))

    def _relisted(self, namespace: str | None) -> None:
        """An object that only a live read showed may have come and gone between two lists."""
        for key, task in self.tasks.entries.items():
            if task.has_runs and namespace in (None, key.namespace):
                self._changed(key)

    def _task_changed(self, key: TaskKey) -> None:
        self.cron_jobs.track(key)
        self._forget_ended(key)
        group = key.namespace, task_label(key.name)
        # The key that gains the pods' places goes first, so that they are never free in between.
        for each in dict.fromkeys([self._key_for(group), key, TaskKey(*group)]):
            self._changed(each)

    def _job_removed(self, group: _Group, job: Job) -> None:
        if (key := self.tasks.key_for_label(*group)) and job.name in self._open_jobs(key):
            self._deleted_jobs.setdefault(key, {})[job.name] = job

    def _pod_updated(self, group: _Group, old: Pod | None, new: Pod) -> None:
        left = (old is None or old.awaits_scheduler) and not new.awaits_scheduler
        if left and (key := self.tasks.key_for_label(*group)):
            self._scheduled(key)

    def _pod_removed(self, group: _Group, pod: Pod) -> None:
        if (key := self.tasks.key_for_label(*group)) and pod.job in self._open_jobs(key):
            self._deleted_pods.setdefault(key, {})[pod.job] = pod.vanished()

    def _open_jobs(self, key: TaskKey) -> tuple[str, ...]:
        task = self.tasks.entries.get(key)
        return task.open_jobs if task else ()

    def _forget_ended(self, key: TaskKey) -> None:
        for deleted in (self._deleted_jobs, self._deleted_pods):
            if key in deleted:
                for name in deleted[key].keys() - self._open_jobs(key):
                    del deleted[key][name]
                if not deleted[key]:
                    del deleted[key]
