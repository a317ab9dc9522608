"""Which of a pod's containers has the output that somebody is looking for."""

from ontick.api.model import Json
from ontick.core.workload.container import is_sidecar

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"


def container_to_show(pod: Json, main: str | None, *, can_wait: bool) -> str:
    """With `can_wait`, an init container that is merely still running is passed over."""
    spec, states = pod["spec"], _states(pod)
    inits = [c["name"] for c in spec.get("initContainers", ()) if not is_sidecar(c)]
    ordinary = [container["name"] for container in spec["containers"]]
    failed = [name for name in states if states[name].get("terminated", {}).get("exitCode")]
    running = [] if can_wait else [name for name in states if "running" in states[name]]
    choices = [
        *(name for name in inits if name in failed or name in running),
        main,
        *(name for name in ordinary if name in failed),
        pod["metadata"].get("annotations", {}).get(_DEFAULT_CONTAINER),
        *ordinary,
    ]
    return str(next(filter(None, choices)))


def started_container(pod: Json, main: str | None) -> str | None:
    """The container to show right now, unless it has not started."""
    container = container_to_show(pod, main, can_wait=False)
    return None if awaits_start(pod, container) else container


def awaits_start(pod: Json, container: str) -> bool:
    """False also for a name that the pod does not have, which the API server then refuses."""
    spec = pod["spec"]
    listed = [each["name"] for each in (*spec["containers"], *spec.get("initContainers", ()))]
    return container in listed and "waiting" in _states(pod).get(container, {"waiting": {}})


def is_node_error(pod: Json, log: bytes | bytearray) -> bool:
    """The kubelet answers 200 before it opens a log. If that fails, the error is the body."""
    if not log.startswith((b"unable to ", b"failed to ")) or b"\n" in log:
        return False
    names_file = f"_{pod['metadata']['uid']}/".encode() in log
    return names_file or log.startswith(b"unable to retrieve container logs for ")


def _states(pod: Json) -> dict[str, Json]:
    groups = ("initContainerStatuses", "containerStatuses")
    statuses = (each for group in groups for each in pod["status"].get(group, ()))
    return {each["name"]: each["state"] for each in statuses}
