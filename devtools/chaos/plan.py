"""The size of a chaos run."""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class Plan:
    tasks: int
    period: int
    """The seconds between two slots of a task that is meant to keep up."""
    neighbours: int
    """How many tasks a hostile namespace has at most."""
    webhook_seconds: int
    """How long the slow webhook takes, and how long the one that fails open is waited for."""
    quiet_tasks: int
    crowd: int
    """How many runs start together while the leader is frozen, and again while it stops."""
    slots: int
    faults: int
    calm_seconds: int
    """The pause after each round of faults, in which only the neighbours misbehave."""
    lease_seconds: int
    watch_seconds: int
    launchers: tuple[str, ...] = ("direct", "job-controller")
    """The replicas take these in turn. With both, the launcher changes with the leader."""
    timed: bool
    """Whether a missed target of time fails the run. That makes sense only on an idle machine."""


FULL = Plan(
    tasks=60,
    period=10,
    neighbours=10,
    webhook_seconds=10,
    quiet_tasks=3,
    crowd=40,
    slots=10_000,
    faults=50,
    calm_seconds=45,
    lease_seconds=4,
    watch_seconds=3,
    timed=True,
)
SHORT = Plan(
    tasks=12,
    period=5,
    neighbours=2,
    webhook_seconds=2,
    quiet_tasks=1,
    crowd=20,
    slots=250,
    faults=10,
    calm_seconds=20,
    lease_seconds=3,
    watch_seconds=2,
    timed=False,
)
# The full run can use up a small machine, and then the API server is slow for everyone.
NEIGHBOURS = replace(FULL, tasks=6, slots=1000, faults=1, calm_seconds=150)
