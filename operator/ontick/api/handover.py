"""What a task's status records about the CronJob that it follows."""

from enum import StrEnum

from pydantic import Field

from ontick.api.limits import MAX_SEEN_JOBS
from ontick.api.model import OpenModel
from ontick.api.scalars import Instant
from ontick.api.spec import FollowMode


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


class ZoneCheck(StrEnum):
    UNKNOWN = "Unknown"
    FITS = "Fits"
    MISMATCH = "Mismatch"


class SeenJob(OpenModel):
    name: str = Field(max_length=63, description="The Job's name.")
    created: Instant = Field(description="When it was created.")


class Following(OpenModel):
    name: str = Field(max_length=63, description="The CronJob's name.")
    uid: str = Field(max_length=63, description="The CronJob's UID.")
    generation: int = Field(description="The CronJob's generation that the operator last saw.")
    changed_at: Instant = Field(description="When it first saw that generation, in this mode.")
    mode: FollowMode = Field(description="The mode that the operator last saw.")
    since: Instant = Field(description="When the operator first saw the present schedule.")
    counts_from: Instant = Field(
        description="The CronJob's last slot of its own, or else its creation."
    )
    suspended: bool | None = Field(
        default=None, description="True while the CronJob's suspend pauses the work."
    )
    left_exclusive: bool | None = Field(
        default=None, description="True while the CronJob is still suspended from mode Exclusive."
    )
    zone: ZoneCheck | None = Field(
        default=None,
        description="For a CronJob with no timeZone: whether the last slot that it ran is one of "
        "the task's. Unknown until it has run one.",
    )
    overdue_slot: Instant | None = Field(
        default=None, description="The slot that the CronJob should have started, and has not."
    )
    slot_before_claim: Instant | None = Field(
        default=None,
        description="In mode Share: lastScheduleTime before the newest run of a slot, in case "
        "that is handed back.",
    )
    seen_before: Instant | None = Field(
        default=None,
        description="The CronJob's Jobs from before this time have been dealt with. Unset until "
        "its Jobs have been listed.",
    )
    seen_jobs: list[SeenJob] = Field(
        default_factory=list,
        max_length=MAX_SEEN_JOBS,
        description="The later Jobs that have been dealt with, oldest first.",
    )
