"""Puts each change to an object into the trace, in a line."""

from tests.simulation.cluster.objects import (
    CRON_JOBS,
    JOBS,
    PODS,
    POLICIES,
    TASKS,
    is_deleting,
    is_direct,
    is_gated,
    name,
    uid,
)


class Narrator:
    def __init__(self, world):
        self._world = world
        world.storage.listeners.append(self._notice)

    def _notice(self, kind, old, new):
        if kind == POLICIES:  # The user tells of those.
            return
        describe = {TASKS: _task, JOBS: _job, PODS: _pod, CRON_JOBS: _cron_job}[kind]
        before, after = old and describe(old), describe(new) if new else "gone"
        request, raw = self._world.api.serving, new or old
        who, log = request.sender.name if request else "cluster", self._world.timeline.log
        if request and request.writes_status:
            for answer in new["status"]["requests"]:
                if answer not in old["status"].get("requests", ()):
                    log(who, f"answers {answer['token']}: {answer['state']}, {answer['message']}")
        if before != after or request:
            log(who, f"{kind[:-1]} {name(raw)} ({uid(raw)}): {after}")


def _task(task):
    status = task["status"]
    counts = " ".join(f"{what}={n}" for what, n in status.get("counts", {}).items() if n)
    runs = ", ".join(map(_run, status.get("active", ())))
    return _words(status.get("phase", "unseen"), f"[{runs}]", counts, status.get("message"))


def _run(run):
    attempt = run["attempts"][-1] if run["attempts"] else {}
    return _words(
        f"run {run['id']}.{attempt.get('number', 0)} for {run['scheduledTime'][11:19]}",
        run["state"],
        attempt.get("reason"),
        attempt.get("jobUID"),
    )


def _cron_job(cron_job):
    last = cron_job["status"].get("lastScheduleTime")
    mark = cron_job["metadata"].get("annotations", {}).get("ontick.dev/last-slot")
    state = "suspended" if cron_job["spec"]["suspend"] else "active"
    jobs = ",".join(each["name"] for each in cron_job["status"].get("active", ()))
    return _words(state, last and last[11:19], mark and f"mark {mark}", jobs)


def _job(job):
    lease = job["metadata"]["annotations"].get("ontick.dev/lease-expires-at")
    return _words(
        *(each["type"] for each in job["status"].get("conditions") or [{"type": "unfinished"}]),
        is_direct(job) and f"direct with {job['status'].get('active', 0)} active",
        "activeDeadlineSeconds" in job["spec"] and "halted",
        is_deleting(job) and "deleting",
        lease and f"leased until {lease[11:19]}",
    )


def _pod(pod):
    return _words(
        pod["status"]["phase"],
        *(each["type"] for each in pod["status"].get("conditions", ()) if each["status"] == "True"),
        is_gated(pod) and "gated",
        "activeDeadlineSeconds" in pod["spec"] and "stopped",
        is_deleting(pod) and "deleting",
    )


def _words(*words):
    return " ".join(filter(None, words))
