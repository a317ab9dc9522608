"""What an audit can find."""

from enum import StrEnum
from typing import NamedTuple


class Reason(StrEnum):
    """The worst first."""

    FAILING = "Failing"
    NEVER_SUCCEEDED = "NeverSucceeded"
    HUNG = "Hung"
    BLOCKED = "Blocked"
    BEHIND = "Behind"
    LEFT_SUSPENDED = "LeftSuspended"
    INVALID_SCHEDULE = "InvalidSchedule"
    NEVER_FIRES = "NeverFires"
    SCHEDULE_TRAP = "ScheduleTrap"
    CLOCK_CHANGE = "ClockChange"
    NO_TIME_ZONE = "NoTimeZone"
    NOT_FOLLOWED = "NotFollowed"
    POLICY_DIFFERS = "PolicyDiffers"

    @property
    def rank(self) -> int:
        return list(Reason).index(self)


class Finding(NamedTuple):
    reason: Reason
    message: str
