"""What a task's status records about the CronJob with which it shares its slots."""

from pydantic import Field

from ontick.api.model import OpenModel
from ontick.api.scalars import Instant


class Handover(OpenModel):
    uid: str = Field(max_length=63, description="The CronJob's UID.")
    generation: int = Field(description="The CronJob's generation that the operator last saw.")
    waiting_since: Instant | None = Field(
        default=None,
        description="When the operator saw it suspended. Set while the task waits to take over.",
    )
    taken_over_after: Instant | None = Field(
        default=None,
        description="Slots later than this are the task's. Unset while the CronJob is active.",
    )
    claimed_run: int | None = Field(
        default=None,
        description="The run that waits for the CronJob's lastScheduleTime to reach its slot.",
    )
    slot_before_claim: Instant | None = Field(
        default=None,
        description="The task's lastScheduleTime before claimedRun, in case that is handed back.",
    )

    @property
    def in_charge(self) -> bool:
        """Whether the task runs the slots."""
        return self.taken_over_after is not None and self.waiting_since is None
