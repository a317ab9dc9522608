"""Container and pod status, in the kubelet's words."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from devtools.cluster.client import Object
from devtools.cluster.conditions import condition
from devtools.cluster.stand_in.timestamps import timestamp
from ontick.api.names import digest

TERMINAL_PHASES = ("Succeeded", "Failed")


@dataclass
class ContainerStatus:
    spec: Object
    is_init: bool
    state: Object
    last_state: Object = field(default_factory=dict)
    id: str | None = None
    starts: int = 0

    @property
    def name(self) -> str:
        return str(self.spec["name"])

    @property
    def is_sidecar(self) -> bool:
        return self.is_init and self.spec.get("restartPolicy") == "Always"

    @property
    def waiting(self) -> bool:
        return "waiting" in self.state

    @property
    def running(self) -> bool:
        return "running" in self.state

    @property
    def exit_code(self) -> int | None:
        code: int | None = self.state.get("terminated", {}).get("exitCode")
        return code

    @property
    def has_initialized(self) -> bool:
        """Whether this init container lets the containers after it start."""
        return self.starts > 0 if self.is_sidecar else self.exit_code == 0

    def wait(self, reason: str, message: str) -> None:
        self.state = {"waiting": {"reason": reason, "message": message}}

    def begin(self, container_id: str, started_at: str) -> None:
        self.id = container_id
        self.starts += 1
        self.state = {"running": {"startedAt": started_at}}

    def end(self, exit_code: int, *, message: str = "") -> None:
        terminated = {
            "exitCode": exit_code,
            "reason": "Error" if exit_code else "Completed",
            "containerID": self.id,
            "startedAt": self.state["running"]["startedAt"],
            "finishedAt": timestamp(),
        }
        self.state = {"terminated": terminated | ({"message": message} if message else {})}

    def fail_to_start(self, message: str) -> None:
        self.end(128, message=message)
        self.state["terminated"] |= {"reason": "StartError", "startedAt": "1970-01-01T00:00:00Z"}

    def abandon(self) -> None:
        """Record that the pod ended while this container was waiting."""
        self.state = {
            "terminated": {
                "exitCode": 137,
                "reason": "ContainerStatusUnknown",
                "message": "The container could not be located when the pod was terminated",
                "startedAt": None,
                "finishedAt": None,
            }
        }

    def render(self) -> Object:
        runs_to_completion = self.is_init and not self.is_sidecar
        return {
            "name": self.name,
            "image": self.spec["image"],
            "imageID": _image_id(self.spec["image"]) if self.starts else "",
            "state": self.state,
            "lastState": self.last_state,
            "ready": self.exit_code == 0 if runs_to_completion else self.running,
            "started": self.running,
            "restartCount": max(self.starts - 1, 0),
            **({"containerID": self.id} if self.id else {}),
        }


def initial_statuses(pod: Object) -> list[ContainerStatus]:
    """Return a status for each container, in the order in which they start."""
    init = pod["spec"].get("initContainers", [])
    state = {"waiting": {"reason": "PodInitializing" if init else "ContainerCreating"}}
    return [
        *(ContainerStatus(spec, is_init=True, state=state) for spec in init),
        *(ContainerStatus(spec, is_init=False, state=state) for spec in pod["spec"]["containers"]),
    ]


def pod_status(
    pod: Object, containers: Sequence[ContainerStatus], phase: str, outcome: str | None
) -> Object:
    """Return the kubelet's share of a pod's status, as a strategic merge patch.

    The conditions show the `outcome` at once; the phase does only when every container has ended.
    """
    incomplete = [each.name for each in containers if each.is_init and not each.has_initialized]
    lasting = [each for each in containers if each.is_sidecar or not each.is_init]
    unready = [each.name for each in lasting if not each.running]

    reason = "PodCompleted" if outcome == "Succeeded" else ""
    initialized = _condition(pod, "Initialized", True, reason)
    if incomplete:
        message = f"containers with incomplete status: [{' '.join(incomplete)}]"
        initialized = _condition(pod, "Initialized", False, "ContainersNotInitialized", message)

    reason = message = ""
    if outcome:
        reason = "PodCompleted" if outcome == "Succeeded" else "PodFailed"
    elif unready:
        reason = "ContainersNotReady"
        message = f"containers with unready status: [{' '.join(unready)}]"

    return {
        "phase": phase,
        "hostIP": "127.0.0.1",
        "startTime": pod["status"].get("startTime") or timestamp(),
        "conditions": [
            _condition(pod, "PodReadyToStartContainers", phase not in TERMINAL_PHASES),
            initialized,
            _condition(pod, "Ready", not reason, reason, message),
            _condition(pod, "ContainersReady", not reason, reason, message),
            _condition(pod, "PodScheduled", True),
        ],
        "initContainerStatuses": [each.render() for each in containers if each.is_init] or None,
        "containerStatuses": [each.render() for each in containers if not each.is_init],
    }


def is_reported(pod: Object, status: Object) -> bool:
    """Whether the pod already shows everything in `status`."""
    return all(
        pod["status"].get(key) == value for key, value in status.items() if key != "conditions"
    ) and all(
        condition(pod, each["type"]).get(key) == value
        for each in status["conditions"]
        for key, value in each.items()
    )


def _condition(pod: Object, kind: str, holds: bool, reason: str = "", message: str = "") -> Object:
    before = condition(pod, kind)
    since = before.get("lastTransitionTime") if before.get("status") == str(holds) else None
    return {
        "type": kind,
        "status": str(holds),
        "reason": reason or None,
        "message": message or None,
        "lastTransitionTime": since or timestamp(),
    }


def _image_id(image: str) -> str:
    """No image is pulled, so its name stands for its content."""
    return f"{image.partition(':')[0]}@sha256:{digest(image, 64)}"
