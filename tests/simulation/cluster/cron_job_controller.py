"""Kubernetes' CronJob controller, for `@every` and `*/n * * * *`. It acts on a cache that lags."""

from tests.simulation.cluster.objects import (
    CRON_JOBS,
    JOBS,
    conditions,
    controller,
    is_finished,
    key,
    merged,
    name,
    uid,
)
from tests.simulation.timeline import instant, seconds_of

SLOT = "batch.kubernetes.io/cronjob-scheduled-timestamp"
_LIMITS = {"Complete": ("successfulJobsHistoryLimit", 3), "Failed": ("failedJobsHistoryLimit", 1)}


def slots_of(spec, after, until, *, zone_offset=0):
    """`zone_offset` is in seconds, and counts only if the CronJob names no zone."""
    schedule, after = spec["schedule"], int(after)
    if schedule.startswith("@every "):
        period = int(schedule.removeprefix("@every ").removesuffix("s"))
        return range(after + period, int(until) + 1, period)
    period = 60 * int(schedule.split()[0].removeprefix("*/"))
    offset = 0 if "timeZone" in spec else zone_offset
    return range(after + period - (after + offset) % period, int(until) + 1, period)


class CronJobController:
    def __init__(self, timeline, storage, rng):
        self._timeline, self._storage = timeline, storage
        self._cache = {CRON_JOBS: {}, JOBS: {}}
        self._last_due, self._alarms = 0, set()
        self.lag = lambda: rng.choice([0.01, 0.1, 1, 4])
        self.zone_offset = 0
        self.superseded = set()
        """The slots that it left out, because it runs only the newest of those that are due."""
        self.unrecorded = set()
        """The UIDs of the Jobs that it created and could not record."""
        storage.listeners.append(self._notice)

    def _notice(self, kind, old, new):
        if kind in self._cache:
            self._last_due = max(self._last_due, self._timeline.now + self.lag())
            self._timeline.at(self._last_due, self._hear, kind, new or old, new is None)

    def _hear(self, kind, raw, gone):
        self._cache[kind].pop(key(raw), None)
        if not gone:
            self._cache[kind][key(raw)] = raw
        self._sync(key(raw) if kind == CRON_JOBS else (key(raw)[0], controller(raw).get("name")))

    def _sync(self, which):
        if not (cron_job := self._cache[CRON_JOBS].get(which)):
            return
        # It takes a Job for its own by the name of the Job's controller alone.
        jobs = [
            job for job in self._cache[JOBS].values() if controller(job).get("name") == which[1]
        ]
        self._remove_old_jobs(cron_job, jobs)
        status = cron_job["status"] | {"active": self._still_active(cron_job, jobs)}
        created = None if cron_job["spec"].get("suspend") else self._schedule(cron_job, status)
        if self._storage.current(CRON_JOBS, cron_job) == cron_job:
            self._storage.patch(
                CRON_JOBS, cron_job, {"status": status | {"active": status["active"] or None}}
            )
        elif created:  # A conflict.
            self.unrecorded.add(uid(created))

    def _still_active(self, cron_job, jobs):
        """A Job that it does not own stays listed for as long as it exists."""
        own, namespace = {uid(job): job for job in jobs}, key(cron_job)[0]
        return [
            each
            for each in cron_job["status"].get("active", ())
            if (
                not is_finished(own[each["uid"]])
                if each["uid"] in own
                else self._storage.get(JOBS, namespace, each["name"])
            )
        ]

    def _schedule(self, cron_job, status):
        """Returns the Job that it created, if any."""
        spec, now = cron_job["spec"], self._timeline.now
        last = seconds_of(status.get("lastScheduleTime", cron_job["metadata"]["creationTimestamp"]))
        slots = slots_of(spec, last, max(now, last) + 3600, zone_offset=self.zone_offset)
        due = [slot for slot in slots if slot <= now]
        if (alarm := (slots[len(due)], key(cron_job))) not in self._alarms:
            self._alarms.add(alarm)
            self._timeline.at(alarm[0] + 0.1, self._sync, alarm[1])
        if not due or now - due[-1] > spec.get("startingDeadlineSeconds", now):
            return None
        job_name, policy = f"{name(cron_job)}-{due[-1] // 60}", spec.get("concurrencyPolicy")
        if any(policy == "Forbid" or each["name"] == job_name for each in status["active"]):
            return None
        if policy == "Replace":
            for each in status["active"]:
                if job := self._storage.get(JOBS, each["namespace"], each["name"]):
                    self._storage.delete(JOBS, job)
            status["active"] = []
        self.superseded.update(due[:-1])
        return self._run(cron_job, status, job_name, due[-1])

    def _run(self, cron_job, status, job_name, slot):
        namespace = cron_job["metadata"]["namespace"]
        existing = self._storage.get(JOBS, namespace, job_name)
        job = existing or self.create_job(cron_job, job_name, {SLOT: instant(slot)})
        if controller(job).get("uid") == uid(cron_job):
            entry = {"name": job_name, "namespace": namespace, "uid": uid(job)}
            status |= {"active": [*status["active"], entry], "lastScheduleTime": instant(slot)}
        return None if existing else job

    def create_job(self, cron_job, job_name, annotations):
        owner = {"kind": "CronJob", "name": name(cron_job), "uid": uid(cron_job)}
        metadata = {
            "name": job_name,
            "namespace": cron_job["metadata"]["namespace"],
            "labels": {},
            "annotations": annotations,
            "ownerReferences": [owner | {"controller": True}],
        }
        job = merged(cron_job["spec"]["jobTemplate"], {"metadata": metadata})
        return self._storage.create(JOBS, job)

    def _remove_old_jobs(self, cron_job, jobs):
        for result, (field, default) in _LIMITS.items():
            finished = [job for job in jobs if result in conditions(job)]
            finished.sort(key=lambda job: job["metadata"]["creationTimestamp"], reverse=True)
            for job in finished[cron_job["spec"].get(field, default) :]:
                self._storage.delete(JOBS, job)
