"""Who runs a Job's pods decides how the operator treats that Job. Each answer has a driver."""

from ontick.core.draft import Draft
from ontick.core.jobs.drivers.direct import DirectDriver
from ontick.core.jobs.drivers.driver import Driver
from ontick.core.jobs.drivers.job_controller import DelegatedDriver, JobControllerDriver
from ontick.core.jobs.drivers.observing import ObservingDriver
from ontick.core.workload.job import Job


def driver_of(draft: Draft, job: Job) -> Driver:
    """The Job decides, and not `--launcher`, so that flag can change while an attempt is open."""
    if job.direct:
        return DirectDriver(job)
    if draft.only_observes(job):
        return ObservingDriver(job)
    return DelegatedDriver(job) if job.delegated else JobControllerDriver(job)
