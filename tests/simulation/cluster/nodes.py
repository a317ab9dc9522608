"""The scheduler and the kubelets: what really runs, and what pod status says of it."""

import math
from dataclasses import dataclass, field

from tests.simulation.cluster.objects import (
    PODS,
    conditions,
    is_deleting,
    is_gated,
    is_live,
    name,
    uid,
    with_conditions,
)
from tests.simulation.timeline import instant

NODES = ("node-a", "node-b", "node-c")
_NOTICE_SILENCE_SECONDS = 50
_EVICT_AFTER_SECONDS = 120
_OVER_STORAGE = "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi."


@dataclass(frozen=True, kw_only=True)
class Behaviour:
    """What a pod's work does. Any container after the first runs until it is stopped."""

    pull_seconds: float = 0.5
    run_seconds: float = 3
    exit_code: int = 0
    stop_seconds: float = 1
    exit_code_when_stopped: int = 143
    fate: str | None = None
    """`rejected` by its kubelet, evicted as `over its storage`, or `restarted` once in place."""


@dataclass
class Workload:
    """The truth about one pod."""

    pod: dict
    node: str
    behaviour: Behaviour
    accepted: float | None = None
    started: float | None = None
    exits: dict = field(default_factory=dict)
    """By container: the exit code and its time."""
    stopping: bool = False
    past_deadline: bool = False
    reason: str | None = None
    """Why the kubelet ended it."""
    restarted: float | None = None

    @property
    def containers(self):
        return [container["name"] for container in self.pod["spec"]["containers"]]

    @property
    def ended(self):
        return len(self.exits) == len(self.containers)

    @property
    def running(self):
        return self.started is not None and not self.ended

    @property
    def exit_code(self):
        return self.exits.get(self.containers[0], (None,))[0]


class Nodes:
    def __init__(self, timeline, storage, rng):
        self._timeline, self._storage, self._rng = timeline, storage, rng
        self.workloads = {}
        self.silences = {node: [] for node in NODES}
        """By node: from when until when it was cut off."""
        self.behaviour = Behaviour
        """Called once for each pod."""
        self.on_start = []
        storage.listeners.append(self._notice)

    def silence(self, node, seconds):
        """Cut a node off. Its containers carry on."""
        if not self._is_silent(node):
            now = self._timeline.now
            self._timeline.log(node, f"goes silent for {seconds:.0f}s")
            self.silences[node].append((now, now + seconds))
            self._for_each_pod(node, now + seconds, self._sync)
            if seconds > _NOTICE_SILENCE_SECONDS:
                self._for_each_pod(node, now + _NOTICE_SILENCE_SECONDS, self._mark_not_ready)
            if seconds > _EVICT_AFTER_SECONDS:
                self._for_each_pod(node, now + _EVICT_AFTER_SECONDS, self.evict)

    def destroy(self, node):
        """The node and its containers are gone at once, and its pods are removed unreported."""
        self._timeline.log(node, "is replaced")
        for pod in self._pods_on(node):
            self._exit(self.workloads[uid(pod)], 137, report=False)
            self._storage.remove(PODS, pod)

    def evict(self, pod):
        target = {"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}
        self._storage.patch(PODS, pod, {"status": with_conditions(pod, target)})
        self._storage.delete(PODS, pod)

    def _is_silent(self, node):
        return any(self._timeline.now < end for _, end in self.silences[node])

    def _is_known_silent(self, node):
        now = self._timeline.now
        return any(
            since + _NOTICE_SILENCE_SECONDS <= now < end for since, end in self.silences[node]
        )

    def _pods_on(self, node):
        pods = self._storage.all(PODS)
        return [pod for pod in pods if pod["spec"].get("nodeName") == node and is_live(pod)]

    def _for_each_pod(self, node, time, action):
        self._timeline.at(time, lambda: [action(pod) for pod in self._pods_on(node)])

    def _mark_not_ready(self, pod):
        if conditions(pod).get("Ready", {}).get("status") == "True":
            ready = self._condition(pod, "Ready", False)
            self._storage.patch(PODS, pod, {"status": with_conditions(pod, ready)})

    def _notice(self, kind, old, new):
        if kind == PODS and new and not is_gated(new):
            news = not old or new["spec"] != old["spec"] or is_deleting(new) != is_deleting(old)
            if news:
                self._timeline.after(self._rng.uniform(0.01, 0.5), self._sync, new)

    def _sync(self, pod):
        pod = self._storage.current(PODS, pod)
        if pod is None or not is_live(pod):
            return
        work = self.workloads.get(uid(pod))
        if work is None:
            ready = [node for node in NODES if not self._is_known_silent(node)]
            work = Workload(pod, self._rng.choice(ready or NODES), self.behaviour())
            self.workloads[uid(pod)] = work
            self._storage.patch(PODS, pod, {"spec": {"nodeName": work.node}})
        elif not self._is_silent(work.node):
            self._advance(work, pod)
            self._storage.patch(PODS, pod, {"status": self._status(work, pod)})
            if work.ended and is_deleting(pod):
                self._timeline.after(self._rng.uniform(0, 1), self._storage.remove, PODS, pod)

    def _advance(self, work, pod):
        timeline, behaviour = self._timeline, work.behaviour
        if work.accepted is None:
            work.accepted = timeline.now
            timeline.after(behaviour.pull_seconds, self._start, work)
            if behaviour.fate == "rejected":
                self._kill(work, "OutOfcpu")
        deadline = "activeDeadlineSeconds" in pod["spec"]
        if (deadline or is_deleting(pod)) and not (work.stopping or work.ended):
            work.stopping, work.past_deadline = True, deadline
            grace = pod["spec"]["terminationGracePeriodSeconds"]
            if work.started is None:
                self._exit(work, 137, report=False)
            elif behaviour.stop_seconds > grace:
                timeline.after(grace, self._exit, work, 137)
            else:
                code = behaviour.exit_code_when_stopped
                timeline.after(behaviour.stop_seconds, self._exit, work, code)

    def _start(self, work):
        if work.ended:
            return
        work.started, behaviour = self._timeline.now, work.behaviour
        self._timeline.log(work.node, f"starts {name(work.pod)}")
        for listener in self.on_start:
            listener(work)
        if behaviour.fate == "over its storage":
            self._timeline.after(behaviour.run_seconds / 2, self._kill, work, "Evicted")
        if behaviour.fate == "restarted":
            self._timeline.after(behaviour.run_seconds / 2, self._restart, work)
        if behaviour.run_seconds < math.inf:
            main = work.containers[:1]
            self._timeline.after(behaviour.run_seconds, self._exit, work, behaviour.exit_code, main)
        self._sync(work.pod)

    def _kill(self, work, reason):
        if not (work.exits or work.stopping):
            work.reason = reason
            self._exit(work, 137)

    def _restart(self, work):
        if not (work.exits or work.stopping):
            work.restarted = self._timeline.now
            self._sync(work.pod)

    def _exit(self, work, code, containers=None, report=True):
        for container in containers or work.containers:
            if container not in work.exits:
                work.exits[container] = code, self._timeline.now
                self._timeline.log(work.node, f"{name(work.pod)}/{container} exits {code}")
        if report:
            self._timeline.after(self._rng.uniform(0.01, 1), self._sync, work.pod)

    def _status(self, work, pod):
        failed = work.past_deadline or any(code for code, _ in work.exits.values())
        phase = "Pending" if work.started is None else "Running"
        if work.ended:
            phase = "Failed" if failed else "Succeeded"
        ready = work.running and not work.exits
        readiness = [self._condition(pod, kind, ready) for kind in ("Ready", "ContainersReady")]
        return with_conditions(pod, *readiness) | {
            "phase": phase,
            "startTime": instant(work.accepted),
            "reason": "DeadlineExceeded" if work.ended and work.past_deadline else work.reason,
            "message": _OVER_STORAGE if work.reason == "Evicted" else None,
            "containerStatuses": [
                {"name": container, "state": _state(work, container), **_restarts(work)}
                for container in work.containers
            ],
        }

    def _condition(self, pod, kind, holds):
        before = conditions(pod).get(kind, {})
        if before.get("status") == str(holds):
            return before
        now = instant(self._timeline.now)
        return {"type": kind, "status": str(holds), "lastTransitionTime": now}


def _restarts(work):
    if not work.restarted:
        return {}
    times = {"startedAt": instant(work.started), "finishedAt": instant(work.restarted)}
    return {"restartCount": 1, "lastState": {"terminated": {"exitCode": 42, **times}}}


def _state(work, container):
    if container not in work.exits:
        if work.started is not None:
            return {"running": {"startedAt": instant(work.restarted or work.started)}}
        slow = work.behaviour.pull_seconds > 30
        return {"waiting": {"reason": "ImagePullBackOff" if slow else "ContainerCreating"}}
    code, time = work.exits[container]
    if work.started is None:
        return {"terminated": {"exitCode": code, "reason": "ContainerStatusUnknown"}}
    reason = "OOMKilled" if code == 137 and not work.stopping else "Error" if code else "Completed"
    return {
        "terminated": {
            "exitCode": code,
            "reason": reason,
            "message": "Traceback <module>\n" * 70 if code == 2 else "",
            "startedAt": instant(work.started),
            "finishedAt": instant(time),
        }
    }
