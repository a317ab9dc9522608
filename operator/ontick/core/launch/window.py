"""When a launch has passed the part of Kubernetes that limits launches."""

from ontick.core.workload.job import Job
from ontick.core.workload.pod import Pod


def leaves_window(old: Job | Pod | None, new: Job | Pod, *, direct: bool) -> bool:
    """Whether this change of a Job or its pod shows that. It foresees `Driver.is_in_window`."""
    if isinstance(new, Job):
        return new.touched and not (new.direct or (isinstance(old, Job) and old.touched))
    if not direct:
        return old is None
    return not new.awaits_scheduler and (not isinstance(old, Pod) or old.awaits_scheduler)
