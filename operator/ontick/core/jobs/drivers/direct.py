"""The driver of a Job that names the operator in `managedBy`. It does the Job controller's part."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from ontick.api.names import Launcher
from ontick.api.reasons import AttemptReason, WaitingReason
from ontick.api.status import Attempt, Run
from ontick.core.actions import DeleteJob, DeletePod, FinishJob, StartPod, StopPod
from ontick.core.decision import ReadJob
from ontick.core.draft import SECOND, Draft, NeedsAnswersError, Wait, next_try
from ontick.core.jobs.drivers.driver import Driver
from ontick.core.jobs.pending import WATCH_TIMEOUT
from ontick.core.jobs.trial_job import is_refusal
from ontick.core.snapshot import PodCreation, PodTry
from ontick.core.workload.direct import ending_of
from ontick.core.workload.job import Ending, Job
from ontick.core.workload.outcome import PAST_JOB_DEADLINE, Verdict
from ontick.core.workload.pod import Pod

_LONGEST_WRITE = timedelta(seconds=35)
_CHANGED = (
    "the direct launcher runs only a Job of one pod that is tried once, which this Job is not; "
    "set managedBy: kubernetes.io/job-controller in jobTemplate.spec"
)


class DirectDriver(Driver):
    def observe(self, draft: Draft, run: Run, attempt: Attempt, pods: Sequence[Pod]) -> Job:
        """Once its pod is over, the Job has the ending that `finish` is going to write."""
        job = self.job
        self._doubt_launcher(draft)
        if job.ending or job.deleting or any(pod.live for pod in pods):
            return job
        if not pods or any(pod.deleted_at and not pod.completed for pod in pods):
            if not (pods or attempt.stop_time or self._may_have_pod(draft)):
                return job
            draft.require_live_read(attempt)  # A pod that only loses its label looks deleted too.
        if not pods and self._may_have_pod(draft) and self._pod_may_yet_arrive(draft):
            text = "waits to see whether its pod was created: that request got no known answer"
            draft.attempt_waits[run.id] = Wait(WaitingReason.NO_POD, text)
            return job
        succeeded = any(pod.completed for pod in pods)
        ending = ending_of(succeeded=succeeded, past_deadline=False, time=draft.now)
        return replace(job, ending=ending)

    def _doubt_launcher(self, draft: Draft) -> None:
        """If a webhook or a policy has come since the dry run, ask for another."""
        last = self._last_try(draft)
        unfit = self.job.queued or not self.job.simple or (last and is_refusal(last.reply))
        if unfit and draft.status.launcher == Launcher.DIRECT:
            draft.status.checked_generation = None

    def verdict_without_pods(self, ending: Ending) -> Verdict | None:
        gone = Verdict(AttemptReason.DISRUPTED, "its pod was deleted, or never created")
        return None if ending.succeeded else gone

    def reason_to_stop(self, draft: Draft, pods: Sequence[Pod]) -> Verdict | None:
        job = self.job
        if job.suspended:
            suspended = Verdict(AttemptReason.DISRUPTED, f"Job {job.name} was suspended")
            return suspended if pods else None
        if not (job.simple or pods):
            return Verdict(AttemptReason.NEVER_STARTED, _CHANGED)
        # The start is rounded down to the second, and a timeout must not come early.
        passed = job.halted or (job.deadline and draft.reached_or_wake_at(job.deadline + SECOND))
        return PAST_JOB_DEADLINE if passed else None

    def is_pending(self, draft: Draft) -> bool:
        """Unless its pod was refused, it is about to get that pod, or to end without it."""
        last = self._last_try(draft)
        return last is not None and last.result == PodCreation.REFUSED

    def why_no_pod(self, draft: Draft, since: datetime) -> Wait | None:
        if last := self._last_try(draft):
            text = f"its pod cannot be created: {last.reply.text}"
            return Wait(WaitingReason.NO_POD, text, refused=True)
        return None

    def is_in_window(self, pods: Sequence[Pod]) -> bool:
        return not self.job.gated and any(pod.awaits_scheduler for pod in pods)

    def can_stay_staged(self, draft: Draft, attempt: Attempt) -> bool:
        if draft.pods_of(attempt) or not self._may_have_pod(draft):
            return True
        draft.require_live_read(attempt)
        return False  # Its one pod has gone.

    def start(self, draft: Draft, attempt: Attempt) -> None:
        """Create a pod that the launch itself did not: it was refused, or the leader changed."""
        if draft.pods_of(attempt) or self._may_have_pod(draft) or not self.job.wants_pod:
            return
        last = self._last_try(draft)
        if last is None or draft.reached_or_wake_at(next_try(last.reply, self.job.created)):
            draft.actions.append(StartPod(self.job, draft.now))

    def stop(self, draft: Draft, attempt: Attempt) -> None:
        """A pod that has logs is kept."""
        for pod in draft.pods_of(attempt):
            if pod.live and not pod.must_end_by:
                draft.actions.append(StopPod(pod, draft.now) if pod.has_logs else DeletePod(pod))

    def finish(self, draft: Draft, attempt: Attempt) -> None:
        job, pods = self.job, draft.pods_of(attempt)
        if any(pod.live for pod in pods):  # It was lost, or came from a frozen leader.
            self.stop(draft, attempt)
            self.find_pods(draft, attempt)
        elif not job.ending:
            if not pods:
                draft.require_live_read(attempt)
            stopped = attempt.stop_time
            succeeded = attempt.reason == AttemptReason.COMPLETED and not stopped
            late = bool(stopped and (not pods or (job.deadline and job.deadline <= stopped)))
            self._write_ending(draft, pods, succeeded=succeeded, late=late)

    def finish_orphan(self, draft: Draft) -> None:
        pods = self._pods(draft)
        if self.job.ending or any(pod.live for pod in pods):
            return
        if self.job.name not in draft.snapshot.read_live:
            raise NeedsAnswersError(ReadJob(self.job.name))
        self._write_ending(draft, pods, succeeded=False, late=False)

    def delete(self, draft: Draft) -> None:
        """It deletes the pod too, since the garbage collector cannot keep up with this launcher."""
        draft.actions += [DeletePod(pod) for pod in self._pods(draft) if not pod.deleted_at]
        draft.actions.append(DeleteJob(self.job))

    def _write_ending(
        self, draft: Draft, pods: Sequence[Pod], *, succeeded: bool, late: bool
    ) -> None:
        succeeded = succeeded or any(pod.completed for pod in pods)
        ending = ending_of(succeeded=succeeded, past_deadline=late, time=draft.now)
        draft.actions.append(FinishJob(self.job, ending, had_pod=bool(pods or self.job.active)))

    def _pods(self, draft: Draft) -> list[Pod]:
        return [pod for pod in draft.snapshot.pods if pod.job_uid == self.job.uid]

    def _last_try(self, draft: Draft) -> PodTry | None:
        return draft.snapshot.memory.pod_tries.get(self.job.name)

    def _may_have_pod(self, draft: Draft) -> bool:
        last = self._last_try(draft)
        return last.result != PodCreation.REFUSED if last else bool(self.job.active)

    def _pod_may_yet_arrive(self, draft: Draft) -> bool:
        if last := self._last_try(draft):
            return not draft.reached_or_wake_at(last.reply.time + WATCH_TIMEOUT)
        # A webhook may still hold the pod of an earlier leader.
        answered = (self.job.started_at or self.job.created) + _LONGEST_WRITE
        watched = draft.snapshot.leader.since + WATCH_TIMEOUT
        return not draft.reached_or_wake_at(max(answered, watched))
