"""A task that is not doing its work has a problem in time, and a healthy one has none.

A problem may open or close only in the write that records its cause or its cure. So each opens
once and closes once.
"""

from tests.simulation.cluster.objects import JOBS, PODS, name, owner, uid
from tests.simulation.oracle.violation import require
from tests.simulation.oracle.write import running_attempts, runs_of
from tests.simulation.timeline import seconds_of

_LATE_AFTER = 15 * 60
_SLACK = 3  # Times are rounded, and a decision takes a moment to be written.
_NOT_STARTED = ("NoPod", "PodNotScheduled", "ContainerNotStarted", "JobRefused")


def problems_of(status):
    return {problem["type"]: problem for problem in status.get("problems", ())}


class ProblemLedger:
    def __init__(self):
        self._failures = 0

    def check(self, write):
        before, after = problems_of(write.before), problems_of(write.after)
        write.require(len(after) == len(write.after.get("problems", ())), "two problems of a type")
        for kind in before.keys() & after.keys():
            write.require(before[kind]["since"] == after[kind]["since"], f"{kind} began again")
        expected = {
            "Stalled": _stalled(write, "Stalled" in before),
            "Failing": self._failing(write),
            "MissingSlots": _missing_slots(write, "MissingSlots" in before),
            "CannotStart": _cannot_start(write, before.get("CannotStart"), after),
            "Late": _late(write, "Late" in before, after),
        }
        write.require(after.keys() <= expected.keys(), f"has {[*after]}, but expects nothing")
        for kind, holds in expected.items():
            complaint = f"lacks the problem {kind}" if holds else f"has {kind} without a cause"
            write.require(holds in (None, kind in after), complaint)

    def _failing(self, write):
        """Each function gives None where the write does not show what is right."""
        still = {run["id"] for run in write.after["active"]}
        ended = [run for run in write.before.get("active", ()) if run["id"] not in still]
        partial = {"parameters" in run for run in ended}
        failed, succeeded = write.counted("failed"), write.counted("succeeded")
        if (failed and succeeded) or (len(partial) == 2 and (failed or succeeded)):
            self._failures = write.after.get("consecutiveFailures", 0)  # The order is unknown.
        elif partial != {True}:
            self._failures = 0 if succeeded else self._failures + failed
        runs = runs_of(write.after, ["deadLetters"])
        runs += [run for run in write.after["active"] if run["origin"] == "Replay"]
        if write.accepted("dismiss") and all("parameters" in run for run in runs):
            self._failures = 0
        return self._failures >= write.spec.get("expect", {}).get("failuresInARow", 1)


def _stalled(write, was):
    stall = next((each for each in write.after["conditions"] if each["type"] == "Stalled"), None)
    if stall and stall["reason"] == "CronJobActive" and not was:
        age = write.now - seconds_of(stall["lastTransitionTime"])
        return False if age < 60 - _SLACK else None
    return stall is not None


def _missing_slots(write, was):
    if write.first_claims("Schedule"):
        return False
    if not write.counted("missed"):
        return was
    reason = write.after["lastSkipped"]["reason"]
    return was or (None if reason == "OutOfOrder" or write.counted("skipped") else True)


def _cannot_start(write, before, after):
    if before or not (problem := after.get("CannotStart")):
        active = any(run["state"] != "Staged" for run in write.after["active"])
        return None if active or write.after["phase"] == "Due" or not before else _replaced(write)
    run = next((run for run in write.after["active"] if run["id"] == problem["run"]), None)
    return bool(run) and run["state"] == "Running" and "waitingReason" in write.after


def _replaced(write):
    return None if write.spec.get("concurrencyPolicy") == "Replace" else False


def _late(write, was, after):
    if was or "Late" not in after:
        return None if "waitingReason" in write.after else False
    return write.now - seconds_of(after["Late"]["since"]) >= _LATE_AFTER - _SLACK


def check_problems_in_time(task, storage, gone_pods, now):
    """For a task whose operator is at rest."""
    status, problems = task["status"], problems_of(task["status"])

    def expect(holds, complaint):
        require(holds, f"{name(task)}: {complaint}, with: {status.get('message')}")

    if promised := status.get("nextUpdateTime"):
        expect(seconds_of(promised) > now - _SLACK, "nextUpdateTime has passed")
    if status["phase"] in ("Due", "Retrying"):
        expect(promised, "a dead operator would go unnoticed")
    if now - seconds_of(status.get("nextRunTime", "9000-01-01T00:00:00Z")) > _LATE_AFTER + _SLACK:
        expect(problems.keys() & {"Late", "Failing"}, "a slot is late, and there is no problem")
    if status.get("waitingReason") in _NOT_STARTED and "has not started" in status["message"]:
        half = int(task["spec"].get("pendingTimeout", "600s").removesuffix("s")) / 2
        waited = now - _last_move(task, storage, gone_pods)
        expect(waited < half + _SLACK or "CannotStart" in problems, "CannotStart is overdue")


def _last_move(task, storage, gone_pods):
    """The last time at which an open attempt may have begun to wait for a container."""
    jobs = [job for job in storage.all(JOBS) if owner(job) == uid(task)]
    pods = [pod for pod in (*storage.all(PODS), *gone_pods) if owner(pod) in map(uid, jobs)]
    times = [attempt["startTime"] for attempt in running_attempts(task["status"])]
    times += [each["metadata"]["creationTimestamp"] for each in jobs + pods]
    times += filter(None, (job.get("status", {}).get("startTime") for job in jobs))
    containers = [each for pod in pods for each in pod["status"].get("containerStatuses", ())]
    ends = (each.get("state", {}).get("terminated", {}).get("finishedAt") for each in containers)
    times += filter(None, ends)
    return max(map(seconds_of, times))
