"""What the observer has seen of tasks, Jobs, pods and the Lease, reduced to what it judges.

The local control plane has one etcd, so resourceVersions order the changes of all kinds of object,
and no check needs a clock to say what came first. Times are those of the observer's sightings.
"""

import math
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from devtools.cluster.transport import Object

REQUEST_PREFIX = "request.ontick.dev/"


class Sighting(NamedTuple):
    obj: Object
    time: float
    gone: bool = False
    after_gap: bool = False
    """It comes from a list, so earlier changes may have gone unseen."""

    @property
    def version(self) -> int:
        return int(self.obj["metadata"]["resourceVersion"])


@dataclass
class Span:
    """The versions between which something is known to have gone on."""

    start: float = math.inf
    end: float = math.inf
    _last_seen: float = 0

    @property
    def started(self) -> bool:
        return self.start < math.inf

    @property
    def ended(self) -> bool:
        return self.end < math.inf

    def follow(self, sighting: Sighting, *, started: bool, ended: bool) -> None:
        if started:
            self.start = min(self.start, sighting.version)
        if ended and not self.ended:
            self.end = self._last_seen if sighting.after_gap else sighting.version
        self._last_seen = sighting.version


class AttemptKey(NamedTuple):
    task: str
    run: int
    number: int

    def __str__(self) -> str:
        return f"attempt {self.number} of run {self.run} of {self.task}"


@dataclass
class Attempt:
    """An attempt that a status has listed as claimed."""

    decided: float
    claimed_after: float
    """The claim was written later than this version."""
    despite: str | None
    """The field that forbade the claim, as of the very write that made it."""
    span: Span = field(default_factory=Span)
    reason: str | None = None
    job_uid: str | None = None
    cancelled: float | None = None
    """When `spec.cancel` was set while it ran."""
    stopped: float = math.inf
    ended: float = math.inf

    def follow(self, sighting: Sighting, listed: Object) -> None:
        if sighting.obj["spec"].get("cancel") and not (self.cancelled or self.span.ended):
            self.cancelled = sighting.time
        if "stopTime" in listed:
            self.stopped = min(self.stopped, sighting.time)
        if "endTime" in listed:
            self.ended = min(self.ended, sighting.time)
        self.span.follow(sighting, started=True, ended="endTime" in listed)
        self.reason, self.job_uid = listed.get("reason"), listed.get("jobUID")


@dataclass
class Run:
    slot: int
    request: str | None
    state: str = ""


class Tally(NamedTuple):
    """What one status says of the slots up to and including `cursor`."""

    cursor: int
    skipped: int
    missed: int


@dataclass(kw_only=True)
class Task:
    namespace: str
    created: int
    period: int | None
    """None if it has no slots."""
    exclusive: bool
    pool: str | None
    mutex: str | None
    follows: str | None
    advances: set[int] = field(default_factory=set)
    """Each slot that its `lastSuccessfulSlot` has moved to, even within one write."""
    runs: dict[int, Run] = field(default_factory=dict)
    """Every run but those that were only ever staged."""
    active: list[int] = field(default_factory=list)
    tallies: list[Tally] = field(default_factory=list)
    requests: dict[str, str | None] = field(default_factory=dict)
    """The answer to each token, if it has one."""
    values: dict[str, str] = field(default_factory=dict)
    """What each token asks for."""
    skipped_on_request: set[str] = field(default_factory=set)
    asked: dict[str, float] = field(default_factory=dict)
    """When each token appeared."""
    refused: bool = False
    """Whether its status has ever said that its Job was refused."""
    version: int = 0

    def slots(self, until: float) -> range:
        """`every` counts from the Unix epoch, and from after the task's creation."""
        if not self.period:
            return range(0)
        return range((self.created // self.period + 1) * self.period, int(until) + 1, self.period)

    def see_requests(self, sighting: Sighting) -> None:
        annotations = sighting.obj["metadata"].get("annotations", {})
        for annotation, value in annotations.items():
            if annotation.startswith(REQUEST_PREFIX):
                token = annotation.removeprefix(REQUEST_PREFIX)
                self.requests.setdefault(token)
                self.values.setdefault(token, value)
                self.asked.setdefault(token, sighting.time)
        answers = sighting.obj["status"].get("requests", ())
        self.requests |= {answer["token"]: answer["state"] for answer in answers}
        if sighting.after_gap:  # A user removes only a request that has its answer.
            for token, answer in list(self.requests.items()):
                if answer is None and REQUEST_PREFIX + token not in annotations:
                    del self.requests[token], self.asked[token]

    def has_succeeded(self, slot: int) -> bool:
        return any(run.slot == slot and run.state == "Succeeded" for run in self.runs.values())

    def slots_until(self, instant: float) -> int:
        return len(self.slots(instant))

    @property
    def cursor(self) -> int:
        """The newest slot that it has dealt with."""
        return self.tallies[-1].cursor if self.tallies else self.created

    def backlog(self, until: float) -> int:
        return max(self.slots_until(until) - self.slots_until(self.cursor), 0)


@dataclass
class Job:
    attempt: AttemptKey
    creator: str
    version: int
    has_ttl: bool
    seen: float
    direct: bool = False
    finished: float | None = None
    deleted: float | None = None


@dataclass
class Pod:
    attempt: AttemptKey
    job_uid: str
    key: str
    part: str
    """The value of its one parameter."""
    slot: float
    version: int = 0
    """The first that was seen."""
    span: Span = field(default_factory=Span)
    """From when it was free to be scheduled until it ended."""
    released: float = math.inf
    """When the observer first saw it free to be scheduled."""
    succeeded: bool = False


class Term(NamedTuple):
    holder: str
    version: int
    acquired: float


class History:
    def __init__(self) -> None:
        self.tasks: dict[str, Task] = {}
        self.attempts: dict[AttemptKey, Attempt] = {}
        self.jobs: dict[str, Job] = {}
        self.pods: dict[str, Pod] = {}
        self.terms: list[Term] = []

    def see_task(self, sighting: Sighting) -> None:
        metadata, spec, status = (sighting.obj[part] for part in ("metadata", "spec", "status"))
        name = metadata["name"]
        if name not in self.tasks:
            self.tasks[name] = Task(
                namespace=metadata["namespace"],
                created=int(_seconds(metadata["creationTimestamp"])),
                period=period_of(spec),
                exclusive=spec.get("concurrencyPolicy") != "Allow",
                pool=spec.get("pool"),
                mutex=spec.get("mutex"),
                follows=spec.get("trigger", {}).get("afterTask"),
            )
        task = self.tasks[name]
        for kind in ("active", "history", "deadLetters"):
            for run in status.get(kind, ()):
                if run["state"] != "Staged":
                    self._see_run(sighting, name, run)
        task.active = [run["id"] for run in status.get("active", ())]
        task.refused |= status.get("waitingReason") == "JobRefused"
        task.version = sighting.version
        if newest := status.get("lastSuccessfulSlot"):
            task.advances.add(int(_seconds(newest)))
        # Overlapping runs can end in one write, and then only this list has the earlier slots.
        for advance in status.get("advances", {}).get("recent", ()):
            slot = int(_seconds(advance["slot"]))
            if slot not in task.advances and (sighting.after_gap or task.has_succeeded(slot)):
                task.advances.add(slot)

        if cursor := status.get("lastScheduleTime"):
            counts = status["counts"]
            tally = Tally(int(_seconds(cursor)), counts["skipped"], counts["missed"])
            if [tally] != task.tallies[-1:]:
                task.tallies.append(tally)
        if status.get("lastSkipped", {}).get("reason") == "Requested":
            task.skipped_on_request.add(status["lastSkipped"]["scheduledTime"])
        task.see_requests(sighting)

    def _see_run(self, sighting: Sighting, name: str, listed: Object) -> None:
        task, spec = self.tasks[name], sighting.obj["spec"]
        slot = int(_seconds(listed["scheduledTime"]))
        run = task.runs.setdefault(listed["id"], Run(slot, listed.get("request")))
        run.state = listed["state"]
        for attempt in listed.get("attempts", ()):
            if "startTime" not in attempt:
                continue
            key = AttemptKey(name, listed["id"], attempt["number"])
            if key not in self.attempts:
                claims_slot = key.number == 1 and not run.request
                forbidding = ["cancel", "suspend"] if claims_slot else ["cancel"]
                despite = next((f"spec.{flag}" for flag in forbidding if spec.get(flag)), None)
                if claims_slot and "suspendedUntil" in sighting.obj["status"]:
                    despite = "status.suspendedUntil"
                self.attempts[key] = Attempt(
                    decided=_seconds(attempt["startTime"]),
                    claimed_after=task.version if sighting.after_gap else sighting.version - 1,
                    despite=None if sighting.after_gap else despite,
                )
            self.attempts[key].follow(sighting, attempt)

    def see_job(self, sighting: Sighting) -> None:
        metadata, spec, status = (sighting.obj[part] for part in ("metadata", "spec", "status"))
        if metadata["uid"] not in self.jobs:
            self.jobs[metadata["uid"]] = Job(
                attempt=_attempt_of(metadata),
                creator=metadata["annotations"]["ontick.dev/lease-holder"],
                version=sighting.version,
                has_ttl="ttlSecondsAfterFinished" in spec,
                seen=sighting.time,
                direct=spec.get("managedBy") == "ontick.dev/operator",
            )
        job = self.jobs[metadata["uid"]]
        if any(each["type"] in ("Complete", "Failed") for each in status.get("conditions", ())):
            job.finished = job.finished or sighting.time
        if sighting.gone:
            job.deleted = sighting.time

    def see_pod(self, sighting: Sighting) -> None:
        metadata, spec = sighting.obj["metadata"], sighting.obj["spec"]
        if metadata["uid"] not in self.pods:
            env = {var["name"]: var.get("value", "") for var in spec["containers"][0]["env"]}
            self.pods[metadata["uid"]] = Pod(
                attempt=_attempt_of(metadata),
                job_uid=metadata["labels"]["batch.kubernetes.io/controller-uid"],
                key=env["ONTICK_IDEMPOTENCY_KEY"],
                part=env.get("PART", ""),
                slot=_seconds(env["ONTICK_SCHEDULED_TIME"]),
                version=sighting.version,
            )
        pod, phase = self.pods[metadata["uid"]], sighting.obj["status"]["phase"]
        released = not spec.get("schedulingGates")
        # A pod that is deleted before it is bound to a node can never start.
        abandoned = "deletionTimestamp" in metadata and "nodeName" not in spec
        ended = sighting.gone or abandoned or phase in ("Succeeded", "Failed")
        pod.span.follow(sighting, started=released, ended=ended)
        pod.succeeded |= phase == "Succeeded"
        if released:
            pod.released = min(pod.released, sighting.time)

    def see_lease(self, sighting: Sighting) -> None:
        spec = sighting.obj["spec"]
        holder = spec.get("holderIdentity")
        if holder and not (self.terms and self.terms[-1].holder == holder):
            self.terms.append(Term(holder, sighting.version, _seconds(spec["acquireTime"])))


def period_of(spec: Object) -> int | None:
    """A task with `except` has it cover every slot."""
    trigger = spec.get("trigger", {})
    has_slots = "every" in trigger and "except" not in trigger
    return int(trigger["every"].removesuffix("s")) if has_slots else None


def _attempt_of(metadata: Object) -> AttemptKey:
    task, run, number = (metadata["labels"][f"ontick.dev/{n}"] for n in ("task", "run", "attempt"))
    return AttemptKey(task, int(run), int(number))


def _seconds(instant: str) -> float:
    return datetime.fromisoformat(instant).timestamp()
