"""The launch window, which holds a launch until the slowest part of Kubernetes has taken it."""

from datetime import timedelta

from ontick.core.workload.job import Job
from ontick.core.workload.pod import Pod

QUIET_WAIT = timedelta(seconds=10)
"""A task says that it waits for the window only after so long.

In a crowd, telling every task would delay the launches that they wait for.
"""


def leaves_window(old: Job | Pod | None, new: Job | Pod, *, direct: bool) -> bool:
    """Whether `Driver.is_in_window` turns false with this change of a Job or its pod."""
    if isinstance(new, Job):
        return new.touched and not (new.direct or (isinstance(old, Job) and old.touched))
    if not direct:
        return old is None
    return not new.awaits_scheduler and (not isinstance(old, Pod) or old.awaits_scheduler)
