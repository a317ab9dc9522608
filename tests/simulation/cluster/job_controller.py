"""Makes a Job's pods, counts their outcomes, and deletes the Job when its TTL has passed."""

from collections import Counter, defaultdict

from tests.simulation.cluster.objects import (
    JOB_NAME,
    JOB_UID,
    JOBS,
    PODS,
    conditions,
    is_deleting,
    is_direct,
    is_finished,
    is_live,
    label,
    merged,
    name,
    uid,
    with_conditions,
)
from tests.simulation.timeline import instant, seconds_of

_REMOTE_SECONDS = 40


class JobController:
    def __init__(self, timeline, storage, rng):
        self._timeline, self._storage, self._rng = timeline, storage, rng
        self._jobs = {}
        self._queued = set()
        # A finalizer keeps each pod until it has been counted, so one that is gone still counts.
        self._pods = defaultdict(dict)
        self.busy_until = 0
        self.pod_quota_full_until = 0
        storage.listeners.append(self._notice)

    def _notice(self, kind, old, new):
        if kind == JOBS and new:
            self._jobs[uid(new)] = new
            self._enqueue(uid(new))
        elif kind == PODS:
            pod = new or (merged(old, {"status": {"phase": "Failed"}}) if is_live(old) else old)
            self._pods[label(pod, JOB_UID)][uid(pod)] = pod
            self._enqueue(label(pod, JOB_UID))

    def _enqueue(self, job_uid):
        if job_uid not in self._queued:
            self._queued.add(job_uid)
            soonest = max(self._timeline.now, self.busy_until)
            self._timeline.at(soonest + self._rng.uniform(0.01, 1), self._sync, job_uid)

    def _sync(self, job_uid):
        self._queued.discard(job_uid)
        job = self._storage.current(JOBS, self._jobs[job_uid])
        if job is None or is_deleting(job):
            return
        if is_finished(job):
            self._expire(job)
            return
        if is_direct(job):
            return
        if "managedBy" in job["spec"]:
            self._run_elsewhere(job)
            return
        now, pods = instant(self._timeline.now), self._pods[job_uid]
        phases = Counter(_counted_phase(job, pod) for pod in pods.values())
        live = [pod for pod in pods.values() if is_live(pod)]
        status = {"startTime": job["status"].get("startTime", now)}
        if conclusion := _conclusion(job, phases):
            interim, final, reason = conclusion
            for pod in live:
                self._storage.delete(PODS, pod)
            reached = [
                {"type": kind, "status": "True", "reason": reason, "lastTransitionTime": now}
                for kind in ([interim] if live else [interim, final])
                if kind not in conditions(job)
            ]
            status |= with_conditions(job, *reached)
        else:
            remaining = job["spec"].get("completions", 1) - phases["Succeeded"]
            busy = phases["Pending"] + phases["Running"]
            for _ in range(min(job["spec"].get("parallelism", 1), remaining) - busy):
                self._create_pod(job)
        status["active"] = sum(is_live(pod) and not is_deleting(pod) for pod in pods.values())
        self._storage.patch(JOBS, job, {"status": status})

    def _run_elsewhere(self, job):
        """Like MultiKueue: the Job has no pod, and shows the status of a copy elsewhere."""
        now = self._timeline.now
        if "startTime" not in job["status"]:
            self._storage.patch(JOBS, job, {"status": {"startTime": instant(now), "active": 1}})
            self._timeline.after(_REMOTE_SECONDS, self._enqueue, uid(job))
        elif now >= seconds_of(job["status"]["startTime"]) + _REMOTE_SECONDS:
            done = {"type": "Complete", "status": "True", "lastTransitionTime": instant(now)}
            self._storage.patch(JOBS, job, {"status": with_conditions(job, done) | {"active": 0}})

    def _create_pod(self, job):
        if self._timeline.now < self.pod_quota_full_until:
            self._timeline.at(self.pod_quota_full_until, self._enqueue, uid(job))
            return
        metadata = {
            "name": f"{name(job)}-p{self._storage.version}",
            "namespace": job["metadata"]["namespace"],
            "labels": {JOB_NAME: name(job), JOB_UID: uid(job)},
            "ownerReferences": [{"name": name(job), "uid": uid(job), "controller": True}],
        }
        defaults = {"metadata": metadata, "spec": {"terminationGracePeriodSeconds": 30}}
        self._storage.create(PODS, merged(defaults, job["spec"]["template"]))

    def _expire(self, job):
        if (ttl := job["spec"].get("ttlSecondsAfterFinished")) is not None:
            finished = seconds_of(job["status"]["conditions"][-1]["lastTransitionTime"])
            self._timeline.at(finished + ttl, self._storage.delete, JOBS, job, "Foreground")


def _counted_phase(job, pod):
    eager = job["spec"].get("podReplacementPolicy") == "TerminatingOrFailed"
    return "Failed" if eager and is_live(pod) and is_deleting(pod) else pod["status"]["phase"]


def _conclusion(job, phases):
    """The condition that settles the result, the one that follows the last pod, and the reason."""
    if settled := conditions(job).get("FailureTarget"):
        return "FailureTarget", "Failed", settled["reason"]
    if "SuccessCriteriaMet" not in conditions(job):
        if phases["Failed"] > job["spec"]["backoffLimit"]:
            return "FailureTarget", "Failed", "BackoffLimitExceeded"
        if job["spec"].get("activeDeadlineSeconds") == 0:
            return "FailureTarget", "Failed", "DeadlineExceeded"
    if phases["Succeeded"] >= job["spec"].get("completions", 1):
        return "SuccessCriteriaMet", "Complete", "CompletionsReached"
    return None
