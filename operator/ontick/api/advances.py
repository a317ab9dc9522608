"""The parts of a status through which one task follows another with `trigger.afterTask`."""

from pydantic import Field

from ontick.api import limits
from ontick.api.model import Model
from ontick.api.scalars import Instant


class Advance(Model):
    slot: Instant = Field(description="The new value of lastSuccessfulSlot.")
    time: Instant = Field(description="When the run for that slot succeeded.")


class Advances(Model):
    count: int = Field(default=0, description="How often lastSuccessfulSlot has moved forward.")
    recent: list[Advance] = Field(
        default_factory=list,
        max_length=limits.MAX_WAITING_ADVANCES,
        description="The last few of those moves, and any that a follower has yet to see. "
        "Oldest first.",
    )


class UpstreamStatus(Model):
    name: str = Field(max_length=253, description="The name of the task that this one follows.")
    uid: str = Field(max_length=63, description="Its UID, which tells if it was created again.")
    count: int = Field(description="How many of its advances this task has seen.")
    last_slot: Instant | None = Field(
        default=None, description="The slot of the newest advance that this task has seen."
    )
    waiting: list[Advance] = Field(
        default_factory=list,
        max_length=limits.MAX_WAITING_ADVANCES,
        description="The advances whose slots have yet to be run or skipped, oldest first.",
    )
