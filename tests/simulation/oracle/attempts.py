"""An attempt has one Job, which runs only once it is claimed, and ends as its pods really did."""

from collections import defaultdict
from dataclasses import dataclass, field

from tests.simulation.cluster.objects import (
    JOB_NAME,
    JOB_UID,
    JOBS,
    PODS,
    TASKS,
    conditions,
    is_deleting,
    is_direct,
    is_finished,
    is_gated,
    is_remote,
    label,
    name,
    owner,
    uid,
)
from tests.simulation.oracle.values import check_job_values, part_of
from tests.simulation.oracle.violation import Window, require
from tests.simulation.oracle.write import attempts_of
from tests.simulation.timeline import seconds_of


@dataclass
class Attempt:
    task: dict
    run: int
    slot: float
    part: str
    claimed: float | None = None
    open: bool = True
    recorded_uid: str | None = None
    jobs: list = field(default_factory=list)
    lost: bool = False
    """Whether it was rightly given up while a pod of it might still run."""


class Attempts:
    def __init__(self, world):
        self._world = world
        self.by_job_name = {}
        self.workloads = defaultdict(list)
        """The pods that have started, by the UID of their Job."""
        self._late_jobs = set()
        self._late_pods = set()
        self._given_a_pod = set()

    def of_pod(self, pod):
        return self.by_job_name[label(pod, JOB_NAME)]

    def is_stray(self, pod):
        """Whether it comes from a deposed leader, and the status never took it up."""
        if uid(pod) in self._late_pods:
            return True
        job_uid = label(pod, JOB_UID)
        return job_uid in self._late_jobs and self.of_pod(pod).recorded_uid != job_uid

    def check_write(self, write):
        listed = attempts_of(write.after)
        for job, (run, entry) in listed.items():
            slot = seconds_of(run["scheduledTime"])
            attempt = self.by_job_name.setdefault(
                job, Attempt(write.task, run["id"], slot, part_of(run))
            )
            write.require(attempt.open or "endTime" in entry, f"reopened the attempt of {job}")
            write.require(attempt.recorded_uid in (None, entry.get("jobUID")), f"{job} changed UID")
            attempt.recorded_uid = entry.get("jobUID")
        for _, entry in write.claims:
            attempt = self.by_job_name[entry["job"]]
            write.require(attempt.slot <= write.now, f"claimed {entry['job']} before its slot")
            attempt.claimed = write.now
        for job, (_, was) in attempts_of(write.before).items():
            entry = listed[job][1] if job in listed else None
            if "endTime" not in was and (entry is None or "endTime" in entry):
                self._check_end(write, job, entry or {})

    def check_new_job(self, job, request):
        attempt = self.by_job_name.get(name(job))
        require(attempt, f"Job {name(job)} was created before its attempt was recorded")
        check_job_values(job, attempt.part)
        if request.outlived_term:
            self._late_jobs.add(uid(job))
            self._world.seen[Window.LATE_JOB] += bool(attempt.jobs or not attempt.open)
        else:
            require(attempt.open, f"Job {name(job)} was created after its attempt had ended")
            if attempt.jobs:
                self._check_second_job(attempt, job, request)
        attempt.jobs.append(job)

    def check_new_pod(self, pod, request):
        """The operator gives only its own Jobs a pod, and each of them only one, ever."""
        attempt, job_uid = self.of_pod(pod), label(pod, JOB_UID)
        (job,) = (each for each in attempt.jobs if uid(each) == job_uid)
        require(is_direct(job), f"pod {name(pod)} is for another controller's Job")
        require(job_uid not in self._given_a_pod, f"Job {name(job)} has a second pod")
        self._given_a_pod.add(job_uid)
        self._world.seen["direct pod"] += 1
        if not attempt.open:
            require(request.outlived_term, f"pod {name(pod)} was created after its attempt ended")
            self._late_pods.add(uid(pod))
            self._world.seen[Window.LATE_POD] += 1

    def check_deleted_job(self, job, request):
        """The operator keeps a Job for as long as the status lists it, and a TTL waits for that."""
        task = self._world.storage.current(TASKS, self.by_job_name[name(job)].task)
        if task and not is_deleting(task) and owner(job):
            run, entry = attempts_of(task["status"]).get(name(job), (None, {}))
            needed = entry.get("jobUID") == uid(job) and (request or "endTime" not in entry)
            if is_remote(job) and "stopTime" in entry:
                return  # Deletion is the only way to stop it.
            by_user = uid(job) in self._world.user.deleted_jobs
            failed = "Failed" in conditions(job) and task["spec"].get("keepFailedJobs") == "Last"
            limit = task["spec"].get("failedJobsHistoryLimit")
            older = limit is not None and run in task["status"]["deadLetters"][limit:]
            gives_way = failed or older or name(task) in self._world.api.refused_for_quota
            spare = gives_way and is_finished(job) and "endTime" in entry
            problem = f"Job {name(job)} was deleted while it was listed"
            require(by_user or spare or not needed, problem)

    def check_start(self, work):
        attempt, pod = self.of_pod(work.pod), name(work.pod)
        require(attempt.claimed, f"pod {pod} runs although its attempt was never claimed")
        require(attempt.slot <= work.started, f"pod {pod} runs before its slot is due")
        over = not attempt.open and not attempt.lost and not self.is_stray(work.pod)
        require(not over, f"pod {pod} starts after its attempt has ended")
        self.workloads[label(work.pod, JOB_UID)].append(work)

    def _check_second_job(self, attempt, job, request):
        earlier = {uid(each) for each in attempt.jobs}
        pods = [pod for pod in self._world.storage.all(PODS) if label(pod, JOB_UID) in earlier]
        # The pods of a deposed leader's Job may have come after this leader looked.
        traces = [pod for pod in pods if not self.is_stray(pod) and not is_gated(pod)]
        task = self._world.storage.current(TASKS, attempt.task)
        deleted = earlier <= self._world.user.deleted_jobs or not task or is_deleting(task)
        require(
            deleted and not attempt.recorded_uid and not traces,
            f"the attempt of {name(job)} has a second Job",
        )
        self._world.seen[Window.UNRECORDED_JOB] += 1

    def _check_end(self, write, job, entry):
        """`entry` is empty if the same write trims the run, or discards a staged one."""
        attempt, reason = self.by_job_name[job], entry.get("reason")
        attempt.open = False
        if not attempt.claimed:
            self._world.seen["staged run discarded"] += 1
            return
        self._world.seen[f"attempt {reason}"] += 1
        own = {uid(each) for each in attempt.jobs}
        pods = [
            work
            for work in self._world.nodes.workloads.values()
            if label(work.pod, JOB_UID) in own and not self.is_stray(work.pod)
        ]
        attempt.lost = any(self._lease_may_have_expired(write, work) for work in pods)
        for work in pods:
            over = work.ended or attempt.lost
            write.require(over, f"ended the attempt of {job} while {name(work.pod)} had not ended")

        codes = [work.exit_code for work in pods if work.started is not None]
        ran_for = max((write.now - work.started for work in pods if work.started), default=0)
        elsewhere = any(map(is_remote, attempt.jobs))
        over_storage = any(work.reason == "Evicted" for work in pods)
        states = {"a remote Job": elsewhere, "a storage eviction": over_storage}
        states["a rejection"] = any(work.reason == "OutOfcpu" for work in pods)
        states["a restart in place"] = any(work.restarted for work in pods)
        states["a direct Job"] = any(map(is_direct, attempt.jobs))
        states["a janitor"] = self._world.user.janitor
        self._world.seen.update(f"{reason} with {state}" for state in states if states[state])
        true = {
            "Completed": 0 in codes or elsewhere,
            "Error": any(codes),
            "OOMKilled": 137 in codes,
            "TimedOut": ran_for > 0 or elsewhere,
            "Lost": any(self._world.nodes.silences[work.node] for work in pods),
            "JobDeleted": bool(own & self._world.user.deleted_jobs) or is_deleting(write.task),
        }
        write.require(true.get(reason, True), f"{job} did not end with {reason}: exits {codes}")
        live = self._world.storage.get(JOBS, write.task["metadata"]["namespace"], job)
        succeeded = live and "Complete" in str(live["status"]) and uid(live) == attempt.recorded_uid
        if succeeded and entry and "stopTime" not in entry and not attempt.lost:
            write.require(reason == "Completed", f"{job} completed, but ended with {reason}")

    def _lease_may_have_expired(self, write, work):
        """Whether its node had been cut off for half a lease, as the deciding pass saw it."""
        lease = write.spec.get("lease", {})
        half = int(lease.get("duration", "300s")[:-1]) / 2
        return lease.get("onExpiry") != "Wait" and any(
            start + half <= write.now and write.request.pass_began <= end + 31
            for start, end in self._world.nodes.silences[work.node]
        )
