"""How one operator is set up."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from ontick.api.names import Launcher, digest

BASE_WINDOWS = {Launcher.JOB_CONTROLLER: 8, Launcher.DIRECT: 40}
"""About a second's work for the Job controller or the scheduler, at their default rate limits."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    pools: Mapping[str, int] = field(default_factory=dict)
    max_running: int | None = None
    launch_window: int = 200
    """The most that it grows to."""
    base_window: int = BASE_WINDOWS[Launcher.JOB_CONTROLLER]
    """A crowd soon gets a window of this size, also if each launch takes long."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    kubeconfig: str | None
    context: str | None
    namespaces: tuple[str, ...]
    selector: str | None
    lease_namespace: str | None
    lease_name: str | None
    lease_duration: timedelta
    limits: Limits
    prepare_ahead: timedelta
    watch_timeout: timedelta
    listen: tuple[str, int]
    task_metrics: bool
    launcher: Launcher = Launcher.JOB_CONTROLLER
    metric_labels: Mapping[str, str] = field(default_factory=dict)
    """For each label of `ontick_task_info`, the task's label that it copies."""

    @property
    def scopes(self) -> list[str | None]:
        """The namespaces to watch, where None stands for all."""
        return [*sorted(set(self.namespaces))] or [None]

    @property
    def scope_name(self) -> str:
        """Replicas that serve the same tasks share this name, and so a Lease."""
        if not self.namespaces and not self.selector:
            return "ontick"
        namespaces = ",".join(sorted(set(self.namespaces)))
        return "ontick-" + digest(f"{namespaces}/{self.selector or ''}")
