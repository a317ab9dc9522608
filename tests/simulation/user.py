"""What people do with kubectl."""

import itertools

from tests.simulation.cluster.objects import JOBS, PODS, POLICIES, TASKS, is_finished, name, uid

REQUEST = "request.ontick.dev/"


class User:
    def __init__(self, timeline, storage):
        self._timeline, self._storage = timeline, storage
        self._tokens = itertools.count(1)
        self.deleted_jobs = set()
        self.janitor = None
        """If set, each Job is deleted as soon as it has finished, with this propagation."""
        storage.listeners.append(self._clean_up)

    def _clean_up(self, kind, old, new):
        if self.janitor and kind == JOBS and new and is_finished(new) and not is_finished(old):
            self._timeline.after(0.001, self.delete_job, new, self.janitor)

    def create(self, task_name, spec, *, namespace="default", annotations=None):
        spec = _without_none(spec)
        self._timeline.log("user", f"creates {task_name}: {spec}")
        metadata = {"name": task_name, "namespace": namespace, "annotations": annotations or {}}
        return self._storage.create(TASKS, {"metadata": metadata, "spec": spec})

    def edit(self, task, **fields):
        """Replace fields of the spec. None removes one."""
        if task := self._storage.current(TASKS, task):
            self._timeline.log("user", f"edits {name(task)}: {fields}")
            spec = _without_none(task["spec"] | fields)
            self._storage.replace(TASKS, task | {"spec": spec})

    def set_policy(self, policy_name, spec):
        """None deletes it."""
        self._timeline.log("user", f"sets policy {policy_name}: {spec}")
        old = self._storage.get(POLICIES, None, policy_name)
        if spec is None:
            return old and self._storage.delete(POLICIES, old)
        if old:
            return self._storage.replace(POLICIES, old | {"spec": spec})
        return self._storage.create(POLICIES, {"metadata": {"name": policy_name}, "spec": spec})

    def ask(self, task, value):
        token = f"t{next(self._tokens):02}"
        self._timeline.log("user", f"asks {name(task)} for {token}: {value}")
        self._storage.patch(TASKS, task, {"metadata": {"annotations": {REQUEST + token: value}}})

    def withdraw(self, task, token):
        self._timeline.log("user", f"removes request {token} of {name(task)}")
        self._storage.patch(TASKS, task, {"metadata": {"annotations": {REQUEST + token: None}}})

    def delete_task(self, task, propagation="Background"):
        self._timeline.log("user", f"deletes {name(task)} ({propagation})")
        self._storage.delete(TASKS, task, propagation)

    def delete_job(self, job, propagation="Background"):
        self._timeline.log("user", f"deletes Job {name(job)} ({propagation})")
        self.deleted_jobs.add(uid(job))
        self._storage.delete(JOBS, job, propagation)

    def delete_pod(self, pod):
        self._timeline.log("user", f"deletes pod {name(pod)}")
        self._storage.delete(PODS, pod)


def _without_none(spec):
    return {field: value for field, value in spec.items() if value is not None}
