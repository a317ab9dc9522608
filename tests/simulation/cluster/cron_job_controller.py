"""Kubernetes' CronJob controller, for `@every` schedules. It acts on a cache that lags."""

from tests.simulation.cluster.objects import CRON_JOBS, JOBS, is_finished, key, merged, name, uid
from tests.simulation.timeline import instant, seconds_of

SLOT = "batch.kubernetes.io/cronjob-scheduled-timestamp"
_KEPT_JOBS = 3


def period_of(cron_job):
    return int(cron_job["spec"]["schedule"].removeprefix("@every ").removesuffix("s"))


class CronJobController:
    def __init__(self, timeline, storage, rng):
        self._timeline, self._storage = timeline, storage
        self._cache, self._last_due, self._alarms = {}, 0, set()
        self.lag = lambda: rng.choice([0.01, 0.1, 1, 4])
        self.superseded = set()
        """The slots that it left out, because it runs only the newest of those that are due."""
        self.unrecorded = 0
        """How many Jobs it created and could not record."""
        storage.listeners.append(self._notice)

    def _notice(self, kind, old, new):
        if kind == CRON_JOBS:
            self._last_due = max(self._last_due, self._timeline.now + self.lag())
            self._timeline.at(self._last_due, self._hear, key(new or old), new)

    def _hear(self, which, cron_job):
        self._cache[which] = cron_job
        self._sync(which)

    def _sync(self, which):
        if not (cron_job := self._cache[which]):
            return
        self._remove_old_jobs(cron_job)
        if cron_job["spec"].get("suspend"):
            return
        status, period = cron_job["status"], period_of(cron_job)
        last = seconds_of(status.get("lastScheduleTime", cron_job["metadata"]["creationTimestamp"]))
        due = range(int(last) + period, int(self._timeline.now) + 1, period)
        if due:
            self.superseded.update(due[:-1])
            self._run(cron_job, due[-1])
        if (alarm := (last + period * (len(due) + 1), which)) not in self._alarms:
            self._alarms.add(alarm)
            self._timeline.at(alarm[0] + 0.1, self._sync, which)

    def _run(self, cron_job, slot):
        owner = {"kind": "CronJob", "name": name(cron_job), "uid": uid(cron_job)}
        metadata = {
            "name": f"{name(cron_job)}-{slot}",
            "namespace": cron_job["metadata"]["namespace"],
            "labels": {},
            "annotations": {SLOT: instant(slot)},
            "ownerReferences": [owner | {"controller": True}],
        }
        job = merged(cron_job["spec"]["jobTemplate"], {"metadata": metadata})
        if created := not self._storage.get(JOBS, *key(job)):
            self._storage.create(JOBS, job)
        if self._storage.current(CRON_JOBS, cron_job) == cron_job:
            recorded = {"status": {"lastScheduleTime": instant(slot)}}
            self._storage.patch(CRON_JOBS, cron_job, recorded)
        else:  # A conflict.
            self.unrecorded += created

    def _remove_old_jobs(self, cron_job):
        """It takes a Job for its own by the name of the Job's controller alone."""
        finished = [
            job
            for job in self._storage.all(JOBS)
            for owner in job["metadata"].get("ownerReferences", ())
            if owner.get("controller") and owner["name"] == name(cron_job) and is_finished(job)
        ]
        for job in finished[:-_KEPT_JOBS]:
            self._storage.delete(JOBS, job)
