"""What the steps may ask about one Job, and have done to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import ClassVar

from ontick.api.status import Attempt, Run
from ontick.core.draft import SECOND, Draft, Wait
from ontick.core.workload.job import Ending, Job
from ontick.core.workload.outcome import Verdict
from ontick.core.workload.pod import Pod

_LONGEST_PAUSE = timedelta(seconds=10)


@dataclass(frozen=True)
class Driver:
    """This one only observes, and never changes the Job. A subclass adds what its Jobs need."""

    job: Job
    manages: ClassVar[bool] = True
    """Whether the task's timeouts and its lease apply to the Job."""

    # Observing an open attempt.

    def find_pods(self, draft: Draft, attempt: Attempt) -> None:
        """Raises NeedsAnswersError if the Job has pods that the cache lacks."""
        if self.job.active > len(draft.pods_of(attempt)):
            draft.require_live_read(attempt)
        self._poll_if_unlabelled(draft, attempt)

    def _poll_if_unlabelled(self, draft: Draft, attempt: Attempt) -> None:
        """No watch shows a Job or pod from which a webhook has removed the task's label."""
        job = self.job
        if not job.labelled:
            draft.status.checked_generation = None  # The next dry run stalls the task.
        if not (job.labelled and all(pod.labelled for pod in draft.pods_of(attempt))):
            draft.wake_in(min(max((draft.now - job.created) / 4, SECOND), _LONGEST_PAUSE))

    def observe(self, draft: Draft, run: Run, attempt: Attempt, pods: Sequence[Pod]) -> Job:
        """The Job, with its ending if it is over."""
        return self.job

    def verdict_without_pods(self, ending: Ending) -> Verdict | None:
        """What it means that the Job has ended and has no pod. None if it means the usual."""
        return None

    def reason_to_stop(self, draft: Draft, pods: Sequence[Pod]) -> Verdict | None:
        """What the Job's own spec says against going on, if no controller enforces that."""
        return None

    def is_pending(self, draft: Draft) -> bool:
        """Whether pendingTimeout counts while the Job has no pod."""
        return True

    def why_no_pod(self, draft: Draft, since: datetime) -> Wait | None:
        """None while the delay is still a normal one."""
        return None

    def runs_elsewhere(self, pods: Sequence[Pod]) -> bool:
        """Whether the Job is at work in another cluster."""
        return False

    def has_stopped(self, draft: Draft, stop_time: datetime) -> bool:
        """Whether a Job that was stopped will make no more pods, although it has not ended."""
        return False

    def is_in_window(self, pods: Sequence[Pod]) -> bool:
        """Whether the Job still waits for the part of Kubernetes that limits launches."""
        return False

    def can_stay_staged(self, draft: Draft, attempt: Attempt) -> bool:
        """Whether a staged Job has a pod behind the gate, or will get one."""
        return False

    # Acting. Each of these is called in every decision, so it asks only for what is still undone.

    def start(self, draft: Draft, attempt: Attempt) -> None:
        """The attempt is open, so the Job should have its pods."""

    def stop(self, draft: Draft, attempt: Attempt) -> None:
        """The attempt is stopping, so the Job's pods should end."""

    def finish(self, draft: Draft, attempt: Attempt) -> None:
        """The attempt has ended, so the Job should end too."""

    def finish_orphan(self, draft: Draft) -> None:
        """An earlier task of this name left the Job. Until it ends, it counts as an active run."""

    def delete(self, draft: Draft) -> None:
        """The status does not list the Job."""
