"""The driver of a CronJob's Job that the task did not make."""

from collections.abc import Sequence
from datetime import timedelta

from ontick.api.status import Attempt
from ontick.core.draft import Draft
from ontick.core.jobs.drivers.job_controller import DelegatedDriver, JobControllerDriver
from ontick.core.workload.pod import Pod

_POLL = timedelta(seconds=10)


class ObservingDriver(JobControllerDriver):
    """It changes the Job only to stop it, when its run is cancelled or replaced."""

    manages = False

    def find_pods(self, draft: Draft, attempt: Attempt) -> None:
        if self.job.active > len(draft.pods_of(attempt)) and not self.job.delegated:
            draft.require_live_read(attempt)
        if self.job.labelled and attempt.job in draft.snapshot.read_live:
            draft.wake_in(_POLL)  # With the label of another task, no watch shows it to this one.

    def runs_elsewhere(self, pods: Sequence[Pod]) -> bool:
        return self.job.delegated and DelegatedDriver(self.job).runs_elsewhere(pods)

    def is_in_window(self, pods: Sequence[Pod]) -> bool:
        return False

    def finish(self, draft: Draft, attempt: Attempt) -> None:
        pass
