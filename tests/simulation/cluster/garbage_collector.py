"""Passes the deletion of a task or a CronJob on to its Jobs, and that of a Job on to its pods."""

from tests.simulation.cluster.objects import CRON_JOBS, JOBS, PODS, TASKS, is_deleting, owner, uid

_DEPENDENTS = {TASKS: JOBS, CRON_JOBS: JOBS, JOBS: PODS}


class GarbageCollector:
    def __init__(self, timeline, storage, rng):
        self._timeline, self._storage, self._rng = timeline, storage, rng
        self._deleted = {}
        storage.listeners.append(self._notice)

    def _notice(self, kind, old, new):
        raw = new or old
        if kind in _DEPENDENTS and (new is None or is_deleting(new)):
            self._deleted[uid(raw)] = kind, raw
            self._collect_soon(kind, raw)
        if owner(raw) in self._deleted and not (old and new):
            self._collect_soon(*self._deleted[owner(raw)])

    def _collect_soon(self, kind, raw):
        self._timeline.after(self._rng.uniform(0.01, 2), self._collect, kind, raw)

    def _collect(self, kind, raw):
        storage, below = self._storage, _DEPENDENTS[kind]
        finalizers = raw["metadata"].get("finalizers", ())
        dependents = [each for each in storage.all(below) if owner(each) == uid(raw)]
        for each in dependents:
            if "orphan" in finalizers:
                storage.patch(below, each, {"metadata": {"ownerReferences": None}})
            else:
                waits = finalizers and below in _DEPENDENTS
                storage.delete(below, each, "Foreground" if waits else "Background")
        if "orphan" in finalizers or not dependents:
            storage.remove(kind, raw)
