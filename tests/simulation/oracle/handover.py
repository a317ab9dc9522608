"""Each slot of a followed CronJob is run by it or by its task, and never by both or neither."""

from collections import defaultdict

from tests.simulation.cluster.cron_job_controller import SLOT, slots_of
from tests.simulation.cluster.objects import (
    CRON_JOBS,
    JOB_UID,
    JOBS,
    TASKS,
    is_deleting,
    label,
    name,
    uid,
)
from tests.simulation.oracle.violation import require
from tests.simulation.oracle.write import attempts_of
from tests.simulation.timeline import instant, seconds_of


class HandoverOracle:
    """For a world of one CronJob and one task. It judges by the pods that really start."""

    def __init__(self, world):
        self._world = world
        self._jobs = {}
        self.runners = defaultdict(set)
        """By slot: the CronJob, or the runs of the task, that started a pod for it."""
        world.storage.listeners.append(self._notice)
        world.nodes.on_start.append(self._check_start)

    def run(self, until):
        timeline = self._world.timeline
        timeline.run(until, 100_000)
        require(timeline.steps < 100_000, "the operator is in a hot loop")

    def check_slots(self, until):
        """Call it once the faults have stopped, and the slots up to `until` have had their time."""
        storage = self._world.storage
        (cron_job,), (task,) = storage.all(CRON_JOBS), storage.all(TASKS)
        created = seconds_of(cron_job["metadata"]["creationTimestamp"])
        slots = set(slots_of(cron_job["spec"], created, until - 1))
        strays = {slot for slot in self.runners if slot < until} - slots
        require(not strays, f"ran {[*map(instant, strays)]}, which are no slots")
        unrun = slots - self.runners.keys() - self._world.cron_job_controller.superseded
        counts = task["status"]["counts"]
        counted = counts["skipped"] + counts["missed"]
        require(len(unrun) <= counted, f"neither ran {[*map(instant, sorted(unrun))]}")
        dropped = len(self._world.cron_job_controller.superseded)
        require(counted <= dropped or task["spec"].get("catchUp") != "All", "gave up a slot")

    def _check_start(self, work):
        job = self._jobs[label(work.pod, JOB_UID)]
        metadata = job["metadata"]
        slot = seconds_of(metadata["annotations"][SLOT])
        run = metadata["labels"].get("ontick.dev/run")
        self.runners[slot].add(f"run {run}" if run else "the CronJob")
        both = " and ".join(sorted(self.runners[slot]))
        require(len(self.runners[slot]) == 1, f"{instant(slot)} is run by both {both}")
        self._world.seen["slot run by the task" if run else "slot run by the CronJob"] += 1

    def _notice(self, kind, old, new):
        request = self._world.api.serving
        if kind == JOBS and new and not is_deleting(new):
            self._jobs[uid(new)] = new
        elif kind == JOBS and not request and "ontick.dev/run" in old["metadata"]["labels"]:
            for task in self._world.storage.all(TASKS):
                listed = name(old) in attempts_of(task["status"])
                require(not listed, f"the CronJob deleted Job {name(old)} of the task")
        elif kind == CRON_JOBS and request:
            self._check_update(old, new)
        elif kind == TASKS and request:
            newest = new["status"]["history"][:1]
            self._world.seen.update(run["reason"] for run in newest if "reason" in run)

    def _check_update(self, old, new):
        require(old["spec"] == new["spec"], "the operator wrote a CronJob's spec")
        for field in ("lastScheduleTime", "lastSuccessfulTime"):
            before, after = (each["status"].get(field, "") for each in (old, new))
            require(before <= after, f"the CronJob's {field} moved back")
            moved = field == "lastScheduleTime" and before != after
            require(not moved or old["spec"]["suspend"], "took a slot from an active CronJob")
