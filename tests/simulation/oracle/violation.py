"""How a broken invariant is reported, and the windows in which one is known to break."""

from enum import StrEnum


class ViolationError(BaseException):
    """No Exception, or the operator would catch one that its own request gave rise to."""


class Window(StrEnum):
    LATE_JOB = "window: a deposed leader's Job arrives"
    LATE_POD = "window: a deposed leader's pod arrives after its attempt has ended"
    LATE_CLAIM = "window: a deposed leader's claim arrives in a full pool or a held mutex"
    DELETED_HOLDER = "window: the pod of a deleted task, on a silent node, outlives its mutex"
    UNRECORDED_JOB = "window: a Job was deleted before its UID was recorded"
    UNSEEN_NAMESAKE = "window: the watch has not shown the pod of an earlier task of the name"


def require(holds, complaint):
    if not holds:
        raise ViolationError(complaint)
