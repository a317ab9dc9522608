"""The cluster's objects, with resourceVersions, generations and the rules of deletion."""

from tests.simulation.cluster.objects import (
    CRON_JOBS,
    JOB_UID,
    JOBS,
    PODS,
    POLICIES,
    TASKS,
    is_deleting,
    is_live,
    key,
    merged,
    uid,
)
from tests.simulation.timeline import instant

_FIRST_STATUS = {
    TASKS: {"observedGeneration": -1},
    JOBS: {},
    PODS: {"phase": "Pending"},
    CRON_JOBS: {},
    POLICIES: {},
}
_FINALIZERS = {"Foreground": "foregroundDeletion", "Orphan": "orphan"}


class Storage:
    def __init__(self, timeline):
        self._timeline = timeline
        self._objects = {kind: {} for kind in _FIRST_STATUS}
        self.version = 0
        self.listeners = []
        """Each is called with the kind, the old object or None, and the new object or None."""

    def all(self, kind):
        return list(self._objects[kind].values())

    def get(self, kind, namespace, name):
        return self._objects[kind].get((namespace, name))

    def current(self, kind, raw):
        """The same object as it is now, or None if it is gone."""
        found = self._objects[kind].get(key(raw))
        return found if found and uid(found) == uid(raw) else None

    def create(self, kind, raw):
        metadata = {
            "uid": f"uid-{self.version + 1}",
            "generation": 1,
            "creationTimestamp": instant(self._timeline.now),
        }
        if kind == JOBS:  # As a real API server does, so that a live read finds the Job's pods.
            raw = merged(raw, {"spec": {"selector": {"matchLabels": {JOB_UID: metadata["uid"]}}}})
        return self._store(kind, merged(raw, {"metadata": metadata, "status": _FIRST_STATUS[kind]}))

    def patch(self, kind, raw, patch):
        old = self.current(kind, raw)
        return old and self.replace(kind, merged(old, patch))

    def replace(self, kind, new):
        old = self.current(kind, new)
        if new == old:
            return old
        if new["spec"] != old["spec"]:
            new = merged(new, {"metadata": {"generation": old["metadata"]["generation"] + 1}})
        return self._store(kind, new)

    def delete(self, kind, raw, propagation="Background"):
        raw = self.current(kind, raw)
        if raw is None or is_deleting(raw):
            return
        if kind == PODS and "nodeName" in raw["spec"] and is_live(raw):
            grace = raw["spec"]["terminationGracePeriodSeconds"]
            deadline = instant(self._timeline.now + grace)
            marks = {"deletionTimestamp": deadline, "deletionGracePeriodSeconds": grace}
            self.patch(kind, raw, {"metadata": marks})
        elif finalizer := _FINALIZERS.get(propagation):
            marks = {"deletionTimestamp": instant(self._timeline.now), "finalizers": [finalizer]}
            self.patch(kind, raw, {"metadata": marks})
        else:
            self.remove(kind, raw)

    def remove(self, kind, raw):
        if old := self.current(kind, raw):
            del self._objects[kind][key(old)]
            self._announce(kind, self._stamped(old), None)

    def _store(self, kind, raw):
        old, new = self._objects[kind].get(key(raw)), self._stamped(raw)
        self._objects[kind][key(raw)] = new
        self._announce(kind, old, new)
        return new

    def _stamped(self, raw):
        self.version += 1
        return merged(raw, {"metadata": {"resourceVersion": str(self.version)}})

    def _announce(self, kind, old, new):
        for listener in self.listeners:
            listener(kind, old, new)
