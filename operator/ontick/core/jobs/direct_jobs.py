"""Doing the Job controller's part for a Job that names the operator in `managedBy`.

The Job decides that, and not `--launcher`, so the flag can change while an attempt is open.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from ontick.api.reasons import AttemptReason, WaitingReason
from ontick.api.status import Attempt
from ontick.core.actions import DeletePod, FinishJob, StartPod, StopPod
from ontick.core.decision import ReadJob
from ontick.core.draft import SECOND, Draft, NeedsAnswersError, Wait, next_try
from ontick.core.jobs.unlabelled import poll_if_unlabelled
from ontick.core.snapshot import PodCreation
from ontick.core.workload.direct import ending_of
from ontick.core.workload.job import Job
from ontick.core.workload.outcome import PAST_JOB_DEADLINE, Verdict
from ontick.core.workload.pod import Pod

_WATCH_TIMEOUT = timedelta(seconds=5)
_LONGEST_WRITE = timedelta(seconds=35)
_CHANGED = (
    "the direct launcher runs only a Job of one pod that is tried once, which this Job is not; "
    "set managedBy: kubernetes.io/job-controller in jobTemplate.spec"
)


def awaits_watches(draft: Draft, attempt: Attempt) -> bool:
    """Whether the cache has yet to show a launch. Reading it live would tell nothing new."""
    last = draft.snapshot.memory.pod_tries.get(attempt.job)
    if not (last and last.watched) or (draft.last_known_job(attempt) and draft.pods_of(attempt)):
        return False
    return not draft.reached_or_wake_at(last.reply.time + _WATCH_TIMEOUT)


def may_have_pod(draft: Draft, job: Job) -> bool:
    last = draft.snapshot.memory.pod_tries.get(job.name)
    return last.result != PodCreation.REFUSED if last else bool(job.active)


def with_ending(
    draft: Draft, run: int, attempt: Attempt, job: Job | None, pods: Sequence[Pod]
) -> Job | None:
    """The Job, with the ending that it gets once the outcome is recorded, if its pod is over."""
    if not (job and job.direct) or job.ending or job.deleting or any(pod.live for pod in pods):
        return job
    if not pods or any(pod.deleted_at and not pod.completed for pod in pods):
        if not (pods or attempt.stop_time or may_have_pod(draft, job)):
            return job
        draft.require_live_read(attempt)  # A pod that only loses its label looks deleted too.
    if not pods and may_have_pod(draft, job) and _pod_may_yet_arrive(draft, job):
        text = "waits to see whether its pod was created: that request got no known answer"
        draft.attempt_waits[run] = Wait(WaitingReason.NO_POD, text)
        return job
    succeeded = any(pod.completed for pod in pods)
    return replace(job, ending=ending_of(succeeded=succeeded, past_deadline=False, time=draft.now))


def _pod_may_yet_arrive(draft: Draft, job: Job) -> bool:
    """A webhook may still hold the pod of an earlier leader."""
    if last := draft.snapshot.memory.pod_tries.get(job.name):
        return not draft.reached_or_wake_at(last.reply.time + _WATCH_TIMEOUT)
    answered = (job.started_at or job.created) + _LONGEST_WRITE
    return not draft.reached_or_wake_at(max(answered, draft.snapshot.leader.since + _WATCH_TIMEOUT))


def reason_to_stop(draft: Draft, job: Job, pods: Sequence[Pod]) -> Verdict | None:
    """What the Job's own spec says against going on."""
    if job.suspended:
        return Verdict(AttemptReason.DISRUPTED, f"Job {job.name} was suspended") if pods else None
    if not (job.simple or pods):
        return Verdict(AttemptReason.NEVER_STARTED, _CHANGED)
    # The start is rounded down to the second, and a timeout must not come early.
    passed = job.halted or (job.deadline and draft.reached_or_wake_at(job.deadline + SECOND))
    return PAST_JOB_DEADLINE if passed else None


def start_pod(draft: Draft, attempt: Attempt, job: Job) -> None:
    """Create a pod that the launch itself did not: it was refused, or the leader died first."""
    if draft.pods_of(attempt) or may_have_pod(draft, job) or not job.wants_pod:
        return
    last = draft.snapshot.memory.pod_tries.get(job.name)
    if last is None or draft.reached_or_wake_at(next_try(last.reply, job.created)):
        draft.actions.insert(0, StartPod(job, draft.now))


def stop_pod(draft: Draft, pods: Sequence[Pod]) -> None:
    """A pod that has logs is kept."""
    for pod in pods:
        if pod.live and not pod.must_end_by:
            draft.actions.append(StopPod(pod, draft.now) if pod.has_logs else DeletePod(pod))


def finish_job(draft: Draft, attempt: Attempt, job: Job) -> None:
    """The attempt has ended. Its pod has too, unless it was lost or came from a frozen leader."""
    pods = draft.pods_of(attempt)
    if job.deleting:
        return
    if any(pod.live for pod in pods):
        stop_pod(draft, pods)
        poll_if_unlabelled(draft, attempt, job)
    elif not job.ending:
        if not pods:
            draft.require_live_read(attempt)
        stopped = attempt.stop_time
        succeeded = attempt.reason == AttemptReason.COMPLETED and not stopped
        succeeded = succeeded or any(pod.completed for pod in pods)
        late = bool(stopped and (not pods or (job.deadline and job.deadline <= stopped)))
        ending = ending_of(succeeded=succeeded, past_deadline=late, time=draft.now)
        draft.actions.append(FinishJob(job, ending, had_pod=bool(pods or job.active)))


def finish_orphan(draft: Draft, job: Job) -> None:
    """An earlier task of this name left the Job. Until it finishes, it counts as an active run."""
    pods = [pod for pod in draft.snapshot.pods if pod.job_uid == job.uid]
    if job.ending or job.deleting or any(pod.live for pod in pods):
        return
    if job.name not in draft.snapshot.read_live:
        raise NeedsAnswersError(ReadJob(job.name))
    succeeded = any(pod.completed for pod in pods)
    ending = ending_of(succeeded=succeeded, past_deadline=False, time=draft.now)
    draft.actions.append(FinishJob(job, ending, had_pod=bool(pods or job.active)))
