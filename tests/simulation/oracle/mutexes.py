"""Two attempts never hold one mutex at once, and their pods never run side by side."""

from tests.simulation.cluster.objects import JOB_NAME, JOB_UID, TASKS, is_deleting, label, name
from tests.simulation.oracle.violation import Window, require
from tests.simulation.oracle.write import running_attempts


class Mutexes:
    def __init__(self, world, attempts):
        self._world, self._attempts = world, attempts
        self._taken = {}
        """The namespace and mutex of each attempt that took one, by the name of its Job."""
        self._late_claims = set()

    def check_write(self, write):
        namespace, mutex = write.task["metadata"]["namespace"], write.spec.get("mutex")
        for _, attempt in write.claims:
            job = attempt["job"]
            write.require(attempt.get("mutex") == mutex, f"{job} holds another mutex")
            if mutex:
                self._taken[job] = namespace, mutex
                self._check_claim(write, job)

    def check_start(self, work):
        mutex = self._taken.get(label(work.pod, JOB_NAME))
        for other in self._world.nodes.workloads.values():
            same_job = label(other.pod, JOB_UID) == label(work.pod, JOB_UID)
            if mutex and other.running and not same_job:
                shared = self._taken.get(label(other.pod, JOB_NAME)) == mutex
                excused = shared and (self._is_excused(work) or self._is_excused(other))
                complaint = f"pods {name(work.pod)} and {name(other.pod)} share a mutex"
                require(excused or not shared, complaint)

    def _check_claim(self, write, job):
        if write.request.outlived_term:
            self._late_claims.add(job)
        tasks = self._world.storage.all(TASKS)
        running = {each["job"] for task in tasks for each in running_attempts(task["status"])}
        holders = {each for each in running if self._taken.get(each) == self._taken[job]}
        write.require(len(holders - self._late_claims) <= 1, f"{sorted(holders)} share a mutex")
        self._world.seen[Window.LATE_CLAIM if len(holders) > 1 else "mutex taken"] += 1

    def _is_excused(self, work):
        """Whether the pod runs in one of the windows that the docs list."""
        attempt = self._attempts.of_pod(work.pod)
        task = self._world.storage.current(TASKS, attempt.task)
        gone = not task or is_deleting(task)
        if gone and self._world.nodes.silences[work.node]:
            self._world.seen[Window.DELETED_HOLDER] += 1
            return True
        late = label(work.pod, JOB_NAME) in self._late_claims
        return late or attempt.lost or self._attempts.is_stray(work.pod)
