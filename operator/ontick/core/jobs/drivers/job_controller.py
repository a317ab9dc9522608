"""The drivers of Jobs whose pods a controller creates."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from ontick.api.reasons import AttemptReason, WaitingReason
from ontick.api.status import Attempt
from ontick.core.actions import DeleteJob, HaltJob, StopPod
from ontick.core.draft import LONGEST_PAUSE, SECOND, Draft, Wait
from ontick.core.jobs.drivers.driver import Driver
from ontick.core.jobs.pending import JOB_CONTROLLER_CURE
from ontick.core.workload.job import Ending
from ontick.core.workload.outcome import Verdict
from ontick.core.workload.pod import Pod

_HALT_TIMEOUT = timedelta(seconds=30)


class JobControllerDriver(Driver):
    def why_no_pod(self, draft: Draft, since: datetime) -> Wait | None:
        job = self.job
        if not draft.reached_or_wake_at(since + (SECOND if job.touched else LONGEST_PAUSE)):
            return None
        if not job.touched:
            text = f"the Job controller has not reached its Job; {JOB_CONTROLLER_CURE}"
            return Wait(WaitingReason.JOB_CONTROLLER, text)
        warning = draft.require_warning(job.name, job.uid, since)
        return Wait(WaitingReason.NO_POD, warning or "its Job has no pod", refused=bool(warning))

    def has_stopped(self, draft: Draft, stop_time: datetime) -> bool:
        """If no controller acts on a halted Job, it never fails. But it makes no pod either."""
        job = self.job
        idle = job.halted and not job.active
        return idle and (job.suspended or draft.reached_or_wake_at(stop_time + _HALT_TIMEOUT))

    def is_in_window(self, pods: Sequence[Pod]) -> bool:
        return not (self.job.touched or pods)

    def can_stay_staged(self, draft: Draft, attempt: Attempt) -> bool:
        return True

    def stop(self, draft: Draft, attempt: Attempt) -> None:
        """Stop the pods that have logs first, since halting the Job deletes every live pod."""
        job, live = self.job, [pod for pod in draft.pods_of(attempt) if pod.live]
        worth_keeping = [pod for pod in live if pod.has_logs and not pod.deleted_at]
        draft.actions += [StopPod(pod, draft.now) for pod in worth_keeping if not pod.must_end_by]
        up_to_date = job.active <= len(live)
        if not worth_keeping and up_to_date and not (job.halted or job.concluding or job.ending):
            draft.actions.append(HaltJob(job))

    def finish(self, draft: Draft, attempt: Attempt) -> None:
        if not self.job.ending:  # Its lease expired. If its node comes back, the pod must stop.
            self.stop(draft, attempt)

    def delete(self, draft: Draft) -> None:
        draft.actions.append(DeleteJob(self.job))


class DelegatedDriver(JobControllerDriver):
    """`managedBy` names another controller, such as MultiKueue. It may run the pods elsewhere."""

    def find_pods(self, draft: Draft, attempt: Attempt) -> None:
        self._poll_if_unlabelled(draft, attempt)

    def verdict_without_pods(self, ending: Ending) -> Verdict | None:
        failed = ending.reason == "BackoffLimitExceeded"
        return (
            Verdict(AttemptReason.ERROR, f"{ending.reason}: {ending.message}") if failed else None
        )

    def runs_elsewhere(self, pods: Sequence[Pod]) -> bool:
        return not pods and bool(self.job.started_at or self.job.active)

    def can_stay_staged(self, draft: Draft, attempt: Attempt) -> bool:
        return False  # Nobody would lift a gate in another cluster.

    def stop(self, draft: Draft, attempt: Attempt) -> None:
        if self.job.ending or any(pod.live for pod in draft.pods_of(attempt)):
            super().stop(draft, attempt)
        else:  # Its controller may ignore a deadline.
            self.delete(draft)
