"""An attempt's two clocks: pendingTimeout and attemptTimeout."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from ontick.api.reasons import AttemptReason, WaitingReason
from ontick.api.scalars import format_duration
from ontick.api.status import Attempt, Run
from ontick.core.draft import SECOND, Draft, Wait
from ontick.core.jobs.drivers import driver_of
from ontick.core.jobs.pending import (
    CONTAINER_DELAY,
    JOB_CONTROLLER_CURE,
    explain_running,
    why_pod_is_pending,
)
from ontick.core.text import head
from ontick.core.workload import outcome
from ontick.core.workload.job import Job
from ontick.core.workload.outcome import Verdict
from ontick.core.workload.pod import Pod

# The Job controller's own wait before it replaces a failed pod, which doubles with each.
_JOB_BACK_OFF, _LONGEST_JOB_BACK_OFF = timedelta(seconds=10), timedelta(minutes=10)
# It is behind if it takes longer than this to see that a pod has ended.
_JOB_CONTROLLER_DELAY = timedelta(seconds=15)


def check_timeouts(
    draft: Draft, run: Run, attempt: Attempt, job: Job | None, pods: Sequence[Pod]
) -> Verdict | None:
    """The timeout that has passed, if one has. Also notes what holds the attempt up."""
    claimed = attempt.start_time or draft.now
    if job is None:
        refusal = draft.snapshot.memory.refusals.get(attempt.job)
        cause = draft.stall.message if draft.stall else refusal.text if refusal else None
        # A Job that nobody has tried to create gets its chance, however old the claim is.
        wait = Wait(WaitingReason.JOB_REFUSED, f"its Job cannot be created: {cause}", refused=True)
        return _pending(draft, run, claimed, wait) if cause else None
    if job.suspended:
        text = f"waits: Job {job.name} is suspended"
        draft.attempt_waits[run.id] = Wait(WaitingReason.JOB_SUSPENDED, text)
        return None

    since = max(claimed, job.created, job.resumed_at or claimed)
    live = [pod for pod in pods if pod.live]
    driver = driver_of(draft, job)
    if not (pods or driver.is_pending(draft)):
        return None
    if job.single_pod and any(pod.succeeded for pod in pods):
        _explain_unnoticed_end(draft, run, pods)
        return None  # The Job controller is about to say so.
    main, limit = draft.spec.main_container, draft.spec.attempt_timeout
    elsewhere = driver.runs_elsewhere(pods)
    first = (job.started_at or since) if elsewhere else _keep_first_start(attempt, job, pods, main)
    # A container's start is rounded down to the second, and a timeout must not come early.
    if limit and first and draft.reached_or_wake_at(max(first + SECOND, since) + limit):
        return Verdict(
            AttemptReason.TIMED_OUT, f"attemptTimeout of {format_duration(limit)} passed"
        )

    if elsewhere:
        return None
    if running := [pod for pod in live if outcome.started_at(pod, main)]:
        stuck = [pod for pod in live if pod not in running]
        if slow := explain_running(draft, running[-1], stuck):
            draft.attempt_waits[run.id] = slow
        return None
    ended = [pod for pod in pods if not pod.live]
    if ended and not live and job.active:
        _explain_unnoticed_end(draft, run, pods)
        return None  # The Job controller has yet to notice.
    since = max(since, outcome.finished_at(ended) or since)
    if not live and (failed := [pod for pod in ended if outcome.failed_container(pod)]):
        back_off = min(_JOB_BACK_OFF * 2 ** min(len(failed) - 1, 6), _LONGEST_JOB_BACK_OFF)
        if draft.reached_or_wake_at(since + CONTAINER_DELAY) and not draft.reached_or_wake_at(
            since + back_off
        ):
            text = f"waits for its Job to replace failed pod {failed[-1].name}"
            draft.attempt_waits[run.id] = Wait(WaitingReason.NO_POD, text)
        since += back_off
    if live:
        why = why_pod_is_pending(draft, job, live[-1], since)
    else:
        why = driver.why_no_pod(draft, since)
    ran = any(container.started_at for pod in ended for container in pod.containers)
    return _pending(draft, run, since, why, some_ran=ran)


def _explain_unnoticed_end(draft: Draft, run: Run, pods: Sequence[Pod]) -> None:
    ended = None if any(pod.live for pod in pods) else outcome.finished_at(pods)
    if ended and draft.reached_or_wake_at(ended + _JOB_CONTROLLER_DELAY):
        text = f"waits for the Job controller to see that its pod has ended; {JOB_CONTROLLER_CURE}"
        draft.attempt_waits[run.id] = Wait(WaitingReason.JOB_CONTROLLER, text)


def _keep_first_start(
    attempt: Attempt, job: Job, pods: Sequence[Pod], main: str | None
) -> datetime | None:
    """When attemptTimeout starts to count. A restart makes a pod forget that, so it is recorded."""
    # All pods share one clock. A lone pod that has exited is judged by that, unless it is replaced.
    if job.single_pod and all(pod.exited for pod in pods if pod.live):
        return None
    # A pod that is killed while it is pending gets an exit code too, but no start.
    ran = [pod for pod in pods if any(container.started_at for container in pod.containers)]
    first = min(filter(None, (outcome.started_at(pod, main) for pod in ran)), default=None)
    if any(container.restarted for pod in ran for container in pod.containers):
        attempt.running_since = attempt.running_since or first
    return attempt.running_since or first


def _pending(
    draft: Draft, run: Run, since: datetime, cause: Wait | None, *, some_ran: bool = False
) -> Verdict | None:
    if cause:
        text = f"has not started{' its next pod' if some_ran else ''}: {cause.text}"
        draft.attempt_waits[run.id] = replace(cause, text=text, pending_since=since)
    limit = draft.spec.pending_timeout
    if not draft.reached_or_wake_at(since + limit):
        return None
    passed = f"pendingTimeout of {format_duration(limit)} passed"
    return Verdict(
        AttemptReason.NEVER_STARTED, head(f"{passed}: {cause.text}") if cause else passed
    )
