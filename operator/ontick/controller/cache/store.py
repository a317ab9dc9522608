"""Everything that the operator knows of the cluster, and the snapshot of it for one task."""

from datetime import datetime

from ontick.api.model import Json
from ontick.api.names import TASK_LABEL, task_label
from ontick.controller.cache.cron_jobs import CronJobCache
from ontick.controller.cache.grouped import Group, GroupedCache, T
from ontick.controller.cache.listener import Listener
from ontick.controller.cache.policies import PolicyCache
from ontick.controller.cache.tasks import TaskCache
from ontick.controller.keys import TaskKey
from ontick.core.launch.places import Holdings, holdings
from ontick.core.snapshot import JobMemory, Leader, Snapshot
from ontick.core.workload.fields import controller_of, cron_job_of
from ontick.core.workload.job import Job, read_job
from ontick.core.workload.pod import Pod, read_pod

_MOST_DELETED = 128


def _task_label_of(metadata: Json) -> str | None:
    return str(metadata.get("labels", {}).get(TASK_LABEL, "")) or None


def _job_name(item: Job | Pod) -> str:
    return item.name if isinstance(item, Job) else item.job


class Store:
    def __init__(self, listener: Listener) -> None:
        self._listener, self._changed = listener, listener.changed
        self.tasks = TaskCache(self._task_changed, listener.went_back, self._status_changed)
        self.policies = PolicyCache(self.tasks, listener.rules_changed)
        self.cron_jobs = CronJobCache(self.tasks, listener.changed, self._unfollowed)
        labelled = _task_label_of, self._labelled_changed, self._relisted
        self.jobs = GroupedCache(read_job, *labelled)
        self.pods = GroupedCache(read_pod, *labelled)
        # Those of followed CronJobs that have no task label.
        followed = self._followed_changed, self._relisted
        self.followed_jobs = GroupedCache(read_job, self._cron_job_of_job, *followed)
        self.followed_pods = GroupedCache(read_pod, self._cron_job_of_pod, *followed)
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
        jobs, pods = self.jobs.in_group(group), self.pods.in_group(group)
        self._forget_ended(key)
        facts = self.cron_jobs.facts_for(key)
        if followed := self.cron_jobs.followed_by(key):
            jobs = [*self.followed_jobs.in_group(followed), *jobs]
            names = {
                *(job.name for job in jobs),
                *cached.open_jobs,
                *self._deleted_jobs.get(key, ()),
            }
            pods += [pod for pod in self.followed_pods.in_group(followed) if pod.job in names]
        return Snapshot(
            task=task,
            spec_fault=spec_fault,
            leader=leader,
            jobs={job.name: job for job in jobs},
            pods=[*self._deleted_pods.get(key, {}).values(), *pods],
            deleted_jobs=dict(self._deleted_jobs.get(key, {})),
            upstream=self.tasks.upstream_of(task),
            advances_seen=self.tasks.advances_seen(key),
            had_status=cached.had_status,
            cron_job=facts,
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

    def _key_for(self, group: Group) -> TaskKey:
        """The pods of a task that is gone go by their label, which shortens a long name."""
        return self.tasks.key_for_label(*group) or TaskKey(*group)

    def _labelled_changed(self, group: Group, old: Job | Pod | None, new: Job | Pod | None) -> None:
        key, item = self._key_for(group), new or old
        assert item
        if new:
            self._listener.stored(key, old, new)
        else:
            self._keep_deleted(key, item)
        task = self.tasks.entries.get(key)
        is_open = task and _job_name(item) in task.open_jobs
        if is_open and not (new and new.is_under_way):
            self._changed(key)
        else:
            self._listener.progressed(key)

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

    def _status_changed(self, key: TaskKey) -> None:
        """Mostly it is this operator's own write, if the watch is faster than the reply."""
        self.cron_jobs.track(key)
        self._forget_ended(key)
        self._listener.progressed(key)

    def _cron_job_of_job(self, metadata: Json) -> str | None:
        return self._if_followed(metadata["namespace"], cron_job_of(metadata).get("name"))

    def _cron_job_of_pod(self, metadata: Json) -> str | None:
        """A pod can arrive before its Job, or outlive it. Then only the Job's name tells."""
        job = controller_of(metadata)
        known = self.followed_jobs.group_of(job.get("uid", ""))
        if group := known or self.followed_pods.group_of(metadata["uid"]):
            return group[1]
        name, _, minute = job.get("name", "").rpartition("-")
        return self._if_followed(metadata["namespace"], name) if minute.isdecimal() else None

    def _if_followed(self, namespace: str, name: str | None) -> str | None:
        return name if name and self.cron_jobs.followers_of((namespace, name)) else None

    def _followed_changed(
        self, cron_job: Group, old: Job | Pod | None, new: Job | Pod | None
    ) -> None:
        for key in self.cron_jobs.followers_of(cron_job):
            if old and not new:
                self._keep_deleted(key, old)
            self._changed(key)

    def _unfollowed(self, cron_job: Group) -> None:
        self.followed_jobs.drop_group(cron_job)
        self.followed_pods.drop_group(cron_job)

    def _keep_deleted(self, key: TaskKey, item: Job | Pod) -> None:
        if not self._is_evidence(key, item):
            return
        if isinstance(item, Job):
            self._deleted_jobs.setdefault(key, {})[item.name] = item
        else:
            self._deleted_pods.setdefault(key, {})[item.job] = item.vanished()
        self._forget_ended(key)

    def _is_evidence(self, key: TaskKey, item: Job | Pod) -> bool:
        """For an open attempt, or for a run of a CronJob that the task has yet to record."""
        if not (task := self.tasks.entries.get(key)):
            return False
        if _job_name(item) in task.open_jobs:
            return True
        if not task.follows or item.labelled:
            return False
        return task.follows.last_job is None or item.created >= task.follows.last_job

    def _forget_ended(self, key: TaskKey) -> None:
        self._keep_only_evidence(key, self._deleted_jobs)
        self._keep_only_evidence(key, self._deleted_pods)

    def _keep_only_evidence(self, key: TaskKey, deleted: dict[TaskKey, dict[str, T]]) -> None:
        items = deleted.pop(key, {}).items()
        if kept := [(name, item) for name, item in items if self._is_evidence(key, item)]:
            deleted[key] = dict(kept[-_MOST_DELETED:])
