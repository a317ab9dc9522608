"""The few facts about a container that decisions rest on."""

from dataclasses import dataclass
from datetime import datetime

from ontick.api.model import Json
from ontick.core.text import tail
from ontick.core.workload.fields import time_of


@dataclass(frozen=True, slots=True, kw_only=True)
class Container:
    name: str
    reason: str = ""
    """Why it waits, or how it ended."""
    message: str = ""
    started_at: datetime | None = None
    """For a container that was restarted in place: its first start, as well as that is known."""
    finished_at: datetime | None = None
    exit_code: int | None = None
    """None while it runs, and while it waits to be restarted."""
    restarted: bool = False
    last_failure: int | None = None
    """The exit code after which it was last restarted in place."""

    @property
    def waiting(self) -> bool:
        return self.started_at is None and self.exit_code is None


def is_sidecar(init_container: Json) -> bool:
    return init_container.get("restartPolicy") == "Always"


def read_container(
    status: Json, spec: Json, earliest: datetime, *, live: bool, all_restart: bool
) -> Container:
    """`earliest` is the first time at which it could have started. The flags are of its pod."""
    state, restarts = status.get("state") or {}, status.get("restartCount", 0)
    detail = state.get("terminated") or state.get("running") or state.get("waiting") or {}
    started_at, exit_code = time_of(detail, "startedAt"), detail.get("exitCode")

    previous = (status.get("lastState") or {}).get("terminated") or {}
    first_start = time_of(previous, "startedAt")
    # The status keeps only the run before this one, and no times if all containers were restarted.
    if (first_start and restarts > 1) or previous.get("reason") == "RestartingAllContainers":
        first_start = earliest
    if first_start and not live and exit_code is None:  # Its pod ended during a back-off.
        detail, exit_code = previous, previous.get("exitCode")
    if live and exit_code is not None and (all_restart or _restarts_after(exit_code, spec)):
        previous, detail, exit_code, first_start = detail, {}, None, first_start or started_at

    return Container(
        name=status["name"],
        reason=detail.get("reason", ""),
        message=tail(detail.get("message", "")),
        started_at=first_start or started_at,
        finished_at=time_of(detail, "finishedAt"),
        exit_code=exit_code,
        restarted=first_start is not None,
        last_failure=previous.get("exitCode") or None,
    )


def _restarts_after(exit_code: int, spec: Json) -> bool:
    """Whether the container's own policy has the kubelet start it again."""
    for rule in spec.get("restartPolicyRules") or ():
        codes = rule.get("exitCodes") or {}
        if (exit_code in codes.get("values", ())) == (codes.get("operator") == "In"):
            return True
    policy = spec.get("restartPolicy")
    return policy == "Always" or (policy == "OnFailure" and exit_code != 0)
