"""The few facts about a pod that decisions rest on."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from ontick.api.model import Json
from ontick.api.names import JOB_NAME_LABEL, STOPPED_AT_ANNOTATION, TASK_LABEL
from ontick.core.text import head
from ontick.core.workload.container import Container, is_sidecar, read_container
from ontick.core.workload.fields import Place, controller_of, is_gated, place_of, time_of

_LONGEST_GRACE = 100 * 365 * 86400  # Kubernetes allows more seconds than a date can hold.
# A kubelet needs a moment after the grace period to kill a pod and to say so.
_REPORTING_TIME = timedelta(seconds=10)
_KINDS = ("initContainers", "containers")
_JOB_UID_LABEL = "batch.kubernetes.io/controller-uid"


@dataclass(frozen=True, slots=True, kw_only=True)
class Pod:
    name: str
    uid: str
    job: str
    job_uid: str
    created: datetime
    orphaned: bool = False
    labelled: bool = True
    """Whether it has the task's label. Without that, no watch shows it."""
    gated: bool = False
    place: Place | None = None
    node: str | None = None
    accepted: bool = False
    """Whether a kubelet has taken it on."""
    live: bool = True
    completed: bool = False
    """Whether its phase is Succeeded."""
    reason: str = ""
    message: str = ""
    unschedulable: str | None = None
    disruption: str | None = None
    """What the cluster said when it set out to end the pod."""
    deleted_at: datetime | None = None
    ended_first: bool = False
    """Whether it ended before anybody deleted it."""
    must_end_by: datetime | None = None
    """The end of its grace period, once it has been deleted or stopped."""
    silent_since: datetime | None = None
    init_containers: tuple[Container, ...] = ()
    """Those that run to completion; native sidecars are left out."""
    containers: tuple[Container, ...] = ()

    @property
    def awaits_scheduler(self) -> bool:
        return self.live and not (self.node or self.unschedulable or self.gated)

    @property
    def is_under_way(self) -> bool:
        """Whether there is nothing to do about it but wait."""
        exited = any(container.exit_code is not None for container in self.containers)
        return self.live and not (self.gated or self.deleted_at or exited)

    @property
    def overdue_at(self) -> datetime | None:
        """If it is still live then, its node counts as silent."""
        return self.must_end_by + _REPORTING_TIME if self.must_end_by else None

    @property
    def has_logs(self) -> bool:
        return any(not c.waiting for c in (*self.init_containers, *self.containers))

    @property
    def exited(self) -> bool:
        """Whether its work is over. It stays live while its native sidecars wind down."""
        return bool(self.containers) and all(c.exit_code is not None for c in self.containers)

    @property
    def succeeded(self) -> bool:
        return self.exited and not any(container.exit_code for container in self.containers)

    def after(self, earlier: "Pod") -> "Pod":
        """Times are in whole seconds, so only an earlier version can tell the order within one."""
        if earlier.ended_first:
            return replace(self, ended_first=True)
        first = earlier.deleted_at if earlier.must_end_by else None
        if not (first and self.deleted_at and first < self.deleted_at):
            return self
        # The kubelet's final deletion moves deletionTimestamp to a time after the pod's end.
        ends = (c.finished_at for c in (*self.init_containers, *self.containers) if c.finished_at)
        ended_first = not self.live and max(ends, default=first) < first
        return replace(self, deleted_at=first, ended_first=ended_first)

    def vanished(self) -> "Pod":
        """What remains known of it once it is gone from the API server."""
        deleted_at = self.deleted_at or (self.created if self.live else None)
        return replace(self, live=False, orphaned=False, deleted_at=deleted_at)


def read_pod(raw: Json) -> Pod:
    metadata, spec, status = raw["metadata"], raw["spec"], raw.get("status") or {}
    labels, owner = metadata.get("labels") or {}, controller_of(metadata)
    conditions = {condition["type"]: condition for condition in status.get("conditions") or ()}
    scheduled, target = conditions.get("PodScheduled", {}), conditions.get("DisruptionTarget", {})
    created = datetime.fromisoformat(metadata["creationTimestamp"])
    live = status.get("phase") not in ("Succeeded", "Failed")
    initialized = time_of(conditions.get("Initialized", {}), "lastTransitionTime")
    began = time_of(status, "startTime") or created
    specs = {c["name"]: c for kind in _KINDS for c in spec.get(kind) or ()}
    if spec.get("restartPolicy") == "OnFailure":
        specs = {name: {"restartPolicy": "OnFailure"} | each for name, each in specs.items()}
    all_restart = conditions.get("AllContainersRestarting", {}).get("status") == "True"
    read = partial(read_container, live=live, all_restart=all_restart)
    init_containers = tuple(
        read(each, specs.get(each["name"], {}), began)
        for each in status.get("initContainerStatuses") or ()
        if not is_sidecar(specs.get(each["name"], {}))
    )
    containers = tuple(
        read(each, specs.get(each["name"], {}), initialized or began)
        for each in status.get("containerStatuses") or ()
    )
    ends = (c.finished_at for c in (*init_containers, *containers) if c.finished_at)
    finished_at = max(ends, default=None)

    deleted_at, must_end_by = _termination(metadata, spec, created)
    # The condition outlives our gate, until the scheduler has looked at the pod.
    foreign_gates = len(spec.get("schedulingGates") or ()) > is_gated(spec)
    unscheduled = scheduled.get("status") == "False" and (
        scheduled.get("reason") != "SchedulingGated" or foreign_gates
    )

    return Pod(
        name=metadata["name"],
        uid=metadata["uid"],
        job=owner.get("name") or labels.get(JOB_NAME_LABEL, ""),
        job_uid=owner.get("uid") or labels.get(_JOB_UID_LABEL, ""),
        created=created,
        orphaned=not owner,
        labelled=TASK_LABEL in labels,
        gated=is_gated(spec),
        place=place_of(raw),
        node=spec.get("nodeName"),
        accepted="startTime" in status,
        live=live,
        completed=status.get("phase") == "Succeeded",
        reason=status.get("reason", ""),
        message=head(status.get("message", "")),
        unschedulable=_explain(scheduled) if unscheduled else None,
        disruption=_explain(target) if target.get("status") == "True" else None,
        deleted_at=deleted_at,
        ended_first=not live and (not deleted_at or (finished_at or deleted_at) < deleted_at),
        must_end_by=must_end_by,
        silent_since=_silent_since(status, conditions, created),
        init_containers=init_containers,
        containers=containers,
    )


def _termination(
    metadata: Json, spec: Json, created: datetime
) -> tuple[datetime | None, datetime | None]:
    """When the pod was deleted, and when its grace period ends."""

    def grace(section: Json, field: str) -> timedelta:
        return timedelta(seconds=min(section.get(field, 0), _LONGEST_GRACE))

    if "deletionTimestamp" in metadata:
        never = created + timedelta(seconds=_LONGEST_GRACE)
        period = grace(metadata, "deletionGracePeriodSeconds")
        end = min(time_of(metadata, "deletionTimestamp") or never, never)
        return end - period, end
    stopped_at = time_of(metadata.get("annotations") or {}, STOPPED_AT_ANNOTATION)
    return None, stopped_at + grace(spec, "terminationGracePeriodSeconds") if stopped_at else None


def _explain(condition: Json) -> str:
    return head(": ".join(filter(None, (condition.get("reason"), condition.get("message")))))


def _silent_since(status: Json, conditions: Json, created: datetime) -> datetime | None:
    """When the control plane gave up on hearing from the pod's node.

    It then marks the pod not ready and leaves its containers ready. A kubelet itself reports
    that pair only with a reason, for a readiness gate.
    """
    ready = conditions.get("Ready", {})
    containers_ready = conditions.get("ContainersReady", {}).get("status") == "True"
    gated = ready.get("reason") == "ReadinessGatesNotReady"
    marked = ready.get("status") in ("False", "Unknown") and containers_ready and not gated
    if marked or status.get("phase") == "Unknown":
        return time_of(ready, "lastTransitionTime") or created
    return None
