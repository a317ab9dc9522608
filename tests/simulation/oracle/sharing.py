"""Each slot of a CronJob is run once, by it or by its task, or else the task counts it."""

import math
from collections import defaultdict

from pydantic import ValidationError

from ontick.api.status import TaskStatus
from tests.simulation.cluster.cron_job_controller import SLOT, slots_of
from tests.simulation.cluster.objects import (
    CRON_JOBS,
    JOB_UID,
    JOBS,
    TASKS,
    conditions,
    controller,
    is_direct,
    label,
    name,
    uid,
)
from tests.simulation.oracle.violation import require
from tests.simulation.timeline import instant, seconds_of

MARK = "ontick.dev/last-slot"


class SharingOracle:
    """For a world with one CronJob and one task at a time."""

    def __init__(self, world):
        self._world = world
        self._jobs = {}
        self._specs = []
        """Each spec that the CronJob has had, with when it got it."""
        self.runners = defaultdict(set)
        """By slot: the Jobs of the CronJob, or the runs of the task, that started a pod for it."""
        self.accounted = set()
        """The slots that a status has listed as a run, or has counted."""
        self._runs_of_job = defaultdict(set)
        self._excused = []
        """The times for which no task answers: it had gone, or had yet to see a new schedule."""
        self._unseen_since = math.inf
        world.storage.listeners.append(self._notice)
        world.nodes.on_start.append(self._check_start)

    def run(self, until):
        timeline = self._world.timeline
        timeline.run(until, 200_000)
        require(timeline.steps < 200_000, "the operator is in a hot loop")

    def check_slots(self, until):
        """Call it once the faults have stopped, and the slots up to `until` have had their time."""
        offset = self._world.cron_job_controller.zone_offset
        ends = [since for since, _ in self._specs[1:]] + [until]
        for (since, spec), end in zip(self._specs, ends, strict=True):
            for slot in slots_of(spec, since, min(end, until) - 1, zone_offset=offset):
                excused = any(start <= slot <= end for start, end in self._excused)
                known = slot in self.accounted or (excused or slot in self.runners)
                require(known, f"{instant(slot)} was neither run nor counted")
        task = self._world.task
        for job in self._world.storage.all(JOBS):
            if seconds_of(job["metadata"]["creationTimestamp"]) in range(
                int(until) - 60, int(until)
            ):
                require(self._runs_of_job[uid(task), uid(job)], f"Job {name(job)} is no run")

    def check_going_back(self):
        """Delete the task while it has reserved a slot. The CronJob must then run that slot."""
        world = self._world
        for _ in range(150):
            world.run(1)
            if seconds_of(world.cron_job["status"]["lastScheduleTime"]) > world.timeline.now + 10:
                break
        else:
            require(False, "the task reserves no slot")
        slot = seconds_of(world.cron_job["status"]["lastScheduleTime"])
        world.user.delete_task(world.task)
        world.run(50)
        require(self.runners[slot], f"{instant(slot)} was not given back")
        require(MARK not in world.cron_job["metadata"]["annotations"], "the mark was left behind")
        require(not world.cron_job["status"].get("active"), "the CronJob stays blocked")

    def _check_start(self, work):
        metadata = self._jobs[label(work.pod, JOB_UID)]["metadata"]
        owner, cron_job = metadata["ownerReferences"][0], self._world.cron_job
        # The controller's cache may still show a CronJob that has been deleted.
        left_over = owner["kind"] == "CronJob" and not (cron_job and owner["uid"] == uid(cron_job))
        if SLOT not in metadata["annotations"] or left_over or owner["name"] != "billing":
            return
        slot, run = (
            seconds_of(metadata["annotations"][SLOT]),
            metadata["labels"].get("ontick.dev/run"),
        )
        # With a history limit of 0, a Job that the controller failed to record leaves no trace.
        existing = set(map(uid, self._world.storage.all(JOBS)))
        traceless = self._world.cron_job_controller.unrecorded - existing
        self.runners[slot] -= {f"the CronJob's Job {each}" for each in traceless}
        self.runners[slot].add(f"run {run}" if run else f"the CronJob's Job {metadata['uid']}")
        both = " and ".join(sorted(self.runners[slot]))
        require(len(self.runners[slot]) == 1, f"{instant(slot)} is run by both {both}")
        self._world.seen["slot run by the task" if run else "slot run by the CronJob"] += 1

    def _notice(self, kind, old, new):
        request, now = self._world.api.serving, self._world.timeline.now
        if kind == TASKS and "cronJobRef" not in (new or old)["spec"]:
            return
        if kind == JOBS:
            self._jobs[uid(new or old)] = new or old
            if request:
                self._check_job_write(old, new)
        elif kind == CRON_JOBS and request:
            self._check_update(old, new)
        elif kind == CRON_JOBS and new and (not old or old["spec"] != new["spec"]):
            if self._specs and self._specs[-1][1]["schedule"] != new["spec"]["schedule"]:
                self._unseen_since = min(now, self._unseen_since)
            self._specs.append((now, new["spec"]))
        elif kind == TASKS and not new:
            # Its open slots go with it, and so does a run that has no pod yet.
            last = old["status"].get("lastScheduleTime")
            since = seconds_of(last) - 60 if last else 0
            self._unseen_since = min(since, self._unseen_since)
        elif kind == TASKS and request:
            self._note_write(old["status"], new)

    def _check_job_write(self, old, new):
        job = new or old
        shared = controller(job).get("kind") == "CronJob"
        if shared and "ontick.dev/run" not in job["metadata"]["labels"]:
            require(new, f"the operator deleted the CronJob's Job {name(job)}")
            stops = new["spec"].get("activeDeadlineSeconds") == 0
            require(stops, f"the operator changed the CronJob's Job {name(job)}")
        elif shared and not old:
            gates = job["spec"]["template"]["spec"].get("schedulingGates")
            require(not (gates or is_direct(job)), f"Job {name(job)} needs an operator to run")
        elif shared and not new:
            require("Complete" not in conditions(job), f"the operator deleted Job {name(job)}")

    def _check_update(self, old, new):
        require(old["spec"] == new["spec"], "the operator wrote a CronJob's spec")
        before, after = (each["status"].get("lastScheduleTime", "") for each in (old, new))
        mark = old["metadata"].get("annotations", {}).get(MARK, "").split()
        if after < before:
            require(len(mark) > 2 and mark[0] == before, "gave back a slot that was not reserved")
            self._world.seen["slot given back"] += 1
        elif after > before:
            ahead = seconds_of(after) - self._world.timeline.now
            require(ahead <= 30, "reserved a slot too early")
            self._world.seen["slot reserved"] += ahead > 0

    def _note_write(self, before, task):
        after, cron_job, now = task["status"], self._world.cron_job, self._world.timeline.now
        try:
            runs = list(TaskStatus.model_validate(after).runs())
        except ValidationError as error:
            require(False, f"the status is invalid: {error}")
        for run in runs:
            for attempt in filter(lambda each: each.job_uid, run.attempts):
                ids = self._runs_of_job[uid(task), attempt.job_uid]
                ids.add(run.id)
                require(len(ids) == 1, f"Job {attempt.job} is recorded as the runs {ids}")
            if run.end_time and run.reason != "HandedBack" and not run.request:
                self.accounted.add(run.scheduled_time.timestamp())
        self._note_counts(before, after)
        self._world.seen.update(f"run from {run.origin}" for run in runs[:1])
        self._world.seen.update(f"run {run.reason}" for run in runs if run.reason)
        self._world.seen.update(f"problem {each['type']}" for each in after.get("problems", ()))
        following = after.get("following", {})
        seen = following.get("uid"), following.get("generation")
        up_to_date = cron_job and seen == (uid(cron_job), cron_job["metadata"]["generation"])
        if self._unseen_since < math.inf and up_to_date and "seenBefore" in following:
            self._excused.append((self._unseen_since, now))
            self._unseen_since = math.inf

    def _note_counts(self, before, after):
        """A count of n is for the n newest slots that the write passes, and that did not run."""
        grown = sum(
            after["counts"][what] - before.get("counts", {}).get(what, 0)
            for what in ("skipped", "missed")
        )
        if not grown:
            return
        self._world.seen[f"slots {after['lastSkipped']['reason']}"] += 1
        last = seconds_of(after["lastSkipped"]["scheduledTime"])
        if grown > after["lastSkipped"]["count"] and not after["active"]:  # For several reasons.
            last = max(last, seconds_of(after.get("lastScheduleTime", instant(0))))
        since = seconds_of(before.get("lastScheduleTime", instant(0))) - 1  # It may be handed back.
        ends = [start for start, _ in self._specs[1:]] + [last]
        passed = {
            slot
            for (start, spec), end in zip(self._specs, ends, strict=True)
            for slot in slots_of(spec, max(start, since), min(end, last))
        }
        claims = (run for run in after["active"] if "startTime" in run and "request" not in run)
        begun = {seconds_of(run["scheduledTime"]) for run in claims}
        unrun = sorted(passed - self.runners.keys() - self.accounted - begun)
        self.accounted.update(unrun[-grown:])
        if after["lastSkipped"]["reason"] == "NotStarted":
            require(
                not self.runners.get(last), f"{instant(last)} has run, and is called NotStarted"
            )
