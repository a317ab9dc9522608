"""Judges the operator by the world's own record. It shares no policy with it, only the schema."""

from collections import defaultdict

from pydantic import ValidationError

from ontick.api.status import TaskStatus
from tests.simulation.cluster.objects import JOBS, PODS, TASKS, is_deleting, key, name, uid
from tests.simulation.oracle.advances import Advances, FollowerLedger
from tests.simulation.oracle.attempts import Attempts
from tests.simulation.oracle.concurrency import Concurrency
from tests.simulation.oracle.mutexes import Mutexes
from tests.simulation.oracle.policies import FreezeLedger
from tests.simulation.oracle.problems import ProblemLedger, check_problems_in_time, problems_of
from tests.simulation.oracle.requests import RequestLedger
from tests.simulation.oracle.rest import check_task_at_rest, check_workloads_at_rest
from tests.simulation.oracle.slots import SlotLedger
from tests.simulation.oracle.violation import require
from tests.simulation.oracle.write import Write, running_attempts
from tests.simulation.timeline import seconds_of

_MOST_STEPS = 300_000
_SECONDS_TO_GO_QUIET, _DAY = 3600, 86400
_WAITS_FOR_ROOM = ("LimitReached", "LaunchWindow", "Queued")


class Oracle:
    def __init__(self, world):
        self._world = world
        self._ledgers = {}
        self._problems = defaultdict(ProblemLedger)
        self._freezes = defaultdict(FreezeLedger)
        self._writes = 0
        self._gone_pods = []
        self.attempts = Attempts(world)
        self._concurrency = Concurrency(world, self.attempts)
        self._advances = Advances(world.storage)
        self._mutexes = Mutexes(world, self.attempts)
        world.storage.listeners.append(self._notice)
        world.api.listeners.append(self._check_request)
        world.nodes.on_start += [self.attempts.check_start, self._concurrency.check_start]
        world.nodes.on_start.append(self._mutexes.check_start)

    def run(self, until):
        timeline = self._world.timeline
        timeline.run(until, _MOST_STEPS)
        require(timeline.steps < _MOST_STEPS, "the operator is in a hot loop")

    def check_no_wake_up_is_missing(self):
        """A leader that has asked for no wake-up by now finds nothing to do if it gets one."""
        world, leader = self._world, self._world.fleet.leader
        for task in world.storage.all(TASKS):
            if leader and leader.at_rest and not _has_put_off_work(task, world.timeline.now):
                version = world.storage.version
                leader.probe(*key(task))
                writes, after = world.storage.version - version, world.storage.current(TASKS, task)
                idle = not writes or (writes == 1 and _names_another_limit(task, after))
                require(idle, f"{name(task)}: a wake-up was missing")
                world.seen["needless wake-up"] += 1
                if after and not is_deleting(after):
                    self._check_problems_in_time(after)

    def check_end(self):
        """Once the faults have stopped and the schedules have run out, everything ends."""
        world = self._world
        world.run(_SECONDS_TO_GO_QUIET)
        tasks = world.storage.all(TASKS)
        for task in tasks:
            if _follows_a_task_with_no_trigger(task, world.storage):
                require(task["status"]["phase"] == "Stalled", f"{name(task)}: waits for no slot")
            else:
                check_task_at_rest(task, *self._ledgers[uid(task)])
            self._check_problems_in_time(task)
        check_workloads_at_rest(world.storage, tasks, self.attempts)
        writes = self._writes
        world.run(_DAY)  # The timeline keeps a wake-up that was called off, as for a day off.
        require(world.timeline.quiet and self._writes == writes, "the operator does not go quiet")

        world.fleet.kill(world.fleet.leader)
        world.run(60)
        require(self._writes == writes, "a new leader wrote although nothing had changed")
        require(world.timeline.quiet, "a new leader does not go quiet")

    def _check_request(self, request, changed):
        self._writes += 1
        require(changed or not request.writes_status, f"{request} changed nothing")

    def _check_problems_in_time(self, task):
        world = self._world
        check_problems_in_time(task, world.storage, self._gone_pods, world.timeline.now)

    def _notice(self, kind, old, new):
        request, now = self._world.api.serving, self._world.timeline.now
        if kind == JOBS and not old:
            self.attempts.check_new_job(new, request)
        elif kind == JOBS and (not new or is_deleting(new)) and not is_deleting(old):
            self.attempts.check_deleted_job(old, request)
        elif kind == PODS and not old and request:
            self.attempts.check_new_pod(new, request)
        elif kind == PODS and not new:
            self._gone_pods.append(old)
        elif kind == TASKS and not old:
            follows = "afterTask" in new["spec"].get("trigger", {})
            slots = FollowerLedger(new, self._advances) if follows else SlotLedger(new)
            self._ledgers[uid(new)] = slots, RequestLedger(new)
        elif kind == TASKS and new and request:
            self._check_write(Write(old, new, request, now))
        elif kind == TASKS and new:
            slots, _ = self._ledgers[uid(new)]
            slots.follow_edit(old["spec"], new["spec"], now)

    def _check_write(self, write):
        _check_bounds(write)
        # A task that is being deleted owes no slot and no answer. It only records how attempts end.
        for ledger in () if is_deleting(write.task) else self._ledgers[uid(write.task)]:
            ledger.check(write)
        if not is_deleting(write.task):
            self._problems[uid(write.task)].check(write)
            self._freezes[uid(write.task)].check(write)
        self.attempts.check_write(write)
        self._concurrency.check_write(write)
        self._mutexes.check_write(write)
        self._advances.check_write(write)
        self._world.seen.update(_states_reached(write))


def _follows_a_task_with_no_trigger(task, storage):
    other = storage.get(TASKS, key(task)[0], task["spec"].get("trigger", {}).get("afterTask"))
    return other is not None and "trigger" not in other["spec"]


def _has_put_off_work(task, now):
    """Whether a wake-up would repeat a failed dry run, or follow up a start or a stop, early."""
    status = task["status"]
    follow_ups = [
        seconds_of(each["stopTime"]) + (2 if "jobUID" in each else 5)  # A watch may yet show it.
        if "stopTime" in each
        else seconds_of(each["startTime"]) + 5
        for each in running_attempts(status)
    ]
    checked = status.get("checkedGeneration") == task["metadata"]["generation"]
    return not checked or any(now <= time for time in follow_ups)


def _names_another_limit(before, after):
    """A task that waits for room is woken when there is some, not when another limit fills up."""
    old, new = before["status"], after["status"]
    if not all(status.get("waitingReason") in _WAITS_FOR_ROOM for status in (old, new)):
        return False
    return old != new and old == new | {name: old[name] for name in ("message", "waitingReason")}


def _check_bounds(write):
    status, spec = write.after, write.spec
    try:
        TaskStatus.model_validate(status)
    except ValidationError as error:
        write.require(False, f"the status is invalid: {error}")
    write.require(len(status["history"]) <= spec.get("historyLimit", 3), "over historyLimit")
    letters = len(status["deadLetters"])
    write.require(letters <= spec.get("deadLetterLimit", 5), "over deadLetterLimit")
    moved_back = status.get("lastScheduleTime", "") < write.before.get("lastScheduleTime", "")
    write.require(not moved_back, "lastScheduleTime moved back")


def _states_reached(write):
    staged = {run["id"] for run in write.before.get("active", ()) if run["state"] == "Staged"}
    yield f"phase {write.after['phase']}"
    yield from (f"problem {kind}" for kind in problems_of(write.after))
    for run, _ in write.claims:
        yield "staged run claimed" if run["id"] in staged else f"claim for a {run['origin']}"
        if "parameters" in run:
            yield "partial run claimed"
    if "upstream" in write.after and write.first_claims("Schedule"):
        yield "claim after another task"
    for answer in write.answers:
        yield f"{answer['value'].split()[0]} {answer['state']}"
    if write.counted("skipped", "missed"):
        yield f"slots {write.after['lastSkipped']['reason']}"
    if reason := write.after.get("waitingReason"):
        yield f"waits for {reason}"
