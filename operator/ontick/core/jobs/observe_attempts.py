"""Bring each open attempt up to date with its Job and pods.

A cache can show that something happened, but not that nothing did. So whatever follows from an
absence (a missing Job, a timeout, an expired lease) waits for a live read.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from ontick.api.reasons import AttemptReason, EventReason, WaitingReason
from ontick.api.scalars import format_instant
from ontick.api.status import Attempt, Run
from ontick.core.decision import Question
from ontick.core.draft import Draft, NeedsAnswersError, Wait
from ontick.core.following.reservations import may_have_come_and_gone
from ontick.core.jobs.drivers import driver_of
from ontick.core.jobs.pending import WATCH_TIMEOUT, awaits_watches
from ontick.core.jobs.timeouts import check_timeouts
from ontick.core.reports import AttemptEnded, Notice
from ontick.core.runs import attempt_lease
from ontick.core.runs.runs import record_verdict, stop_attempt
from ontick.core.text import tail
from ontick.core.workload import outcome
from ontick.core.workload.job import Ending, Job
from ontick.core.workload.outcome import Verdict
from ontick.core.workload.pod import Pod
from ontick.core.workload.template import main_image

_STOP_TIMEOUT = timedelta(seconds=30)
_SILENCE = "its node stopped reporting, or its pod exceeded the grace period"


def observe_attempts(draft: Draft) -> None:
    questions: list[Question] = []
    for run in draft.started_runs:
        try:
            if attempt := run.open_attempt:
                _observe(draft, run, attempt)
        except NeedsAnswersError as needed:  # Ask for all runs at once.
            questions += needed.questions
    if questions:
        raise NeedsAnswersError(*questions)


def _observe(draft: Draft, run: Run, attempt: Attempt) -> None:
    if awaits_watches(draft, attempt):
        attempt.job_uid = attempt.job_uid or _seen_uid(draft, attempt)
        return
    job = draft.job_of(attempt)
    if job:
        driver_of(draft, job).find_pods(draft, attempt)
        # The spec may have been edited between the claim and the Job's creation.
        attempt.image = main_image(job.images, draft.spec.main_container) or attempt.image
    else:
        draft.require_live_read(attempt)
    attempt.job_uid = attempt.job_uid or _seen_uid(draft, attempt)
    job, pods = _without_lost_pods(draft, attempt, job)
    job = job and driver_of(draft, job).observe(draft, run, attempt, pods)
    live = any(pod.live for pod in pods)
    if job and job.ending and (live or not pods):
        draft.require_live_read(attempt)  # The cache of pods may lag that of Jobs.

    if not live and (result := _result_before_deletion(draft, attempt, pods)):
        record_verdict(attempt, result)
        attempt.stop_time = None
        _end(draft, attempt, draft.last_known_job(attempt), pods)
        return
    if not attempt.stop_time and (verdict := _reason_to_stop(draft, run, attempt, job, pods)):
        stop_attempt(draft, run, attempt, verdict)
        # A Job that is stopped before it has a pod may be over at once.
        job = job and driver_of(draft, job).observe(draft, run, attempt, pods)

    if live:
        _follow_lease(draft, run, attempt, job, pods)
    elif attempt.stop_time and _makes_no_more_pods(draft, attempt, job, attempt.stop_time):
        # Until the Job has finished, it may have pods that are not in the cache yet.
        if not (job and job.ending):
            draft.require_live_read(attempt)
        _keep_exit_details(attempt, pods)
        _end(draft, attempt, job, pods)
    elif job and job.ending:
        verdict = _judge(draft, job, job.ending, pods)
        if attempt.reason != AttemptReason.LOST or verdict.reason == AttemptReason.COMPLETED:
            record_verdict(attempt, verdict)
        _end(draft, attempt, job, pods)


def _seen_uid(draft: Draft, attempt: Attempt) -> str | None:
    if job := draft.last_known_job(attempt):
        return job.uid
    left_behind = (pod.job_uid for pod in draft.pods_of(attempt))
    return draft.snapshot.memory.seen.get(attempt.job) or next(left_behind, None)


def _without_lost_pods(
    draft: Draft, attempt: Attempt, job: Job | None
) -> tuple[Job | None, list[Pod]]:
    """The Job and its pods, as if the lost pods that it replaces had ended."""
    pods = draft.pods_of(attempt)
    if not (job and (lost := attempt_lease.pods_to_replace(draft, attempt, job))):
        return job, pods
    draft.require_live_read(attempt)
    pods = [pod.vanished() if pod in lost and pod.deleted_at else pod for pod in pods]
    if not any(pod.live for pod in pods):  # The Job itself would wait for their node.
        job = replace(job, ending=job.ending or job.conclusion)
    return job, pods


def _result_before_deletion(draft: Draft, attempt: Attempt, pods: Sequence[Pod]) -> Verdict | None:
    """A cleanup tool may delete Jobs as they finish. If their result was seen, it counts."""
    job = draft.last_known_job(attempt)
    if job is None or (draft.job_of(attempt) and not job.deleting):
        return None
    if attempt.stop_time and attempt.reason != AttemptReason.JOB_DELETED:
        return None
    if job.ending and job.ended_first:
        return _judge(draft, job, job.ending, pods)
    return outcome.judge_deleted_job(job, pods, draft.spec.main_container)


def _judge(draft: Draft, job: Job, ending: Ending, pods: Sequence[Pod]) -> Verdict:
    if job.restarts_in_place and ending.reason == "BackoffLimitExceeded":
        return outcome.judge_restarts(ending, pods)
    if not pods and (verdict := driver_of(draft, job).verdict_without_pods(ending)):
        return verdict
    fatal = draft.spec.retry.fatal_exit_codes or ()
    return outcome.judge_finished_job(ending, pods, draft.spec.main_container, fatal)


def _reason_to_stop(
    draft: Draft, run: Run, attempt: Attempt, job: Job | None, pods: Sequence[Pod]
) -> Verdict | None:
    if job.deleting if job else attempt.job_uid or run.origin.observed:
        return Verdict(AttemptReason.JOB_DELETED, f"Job {attempt.job} was deleted")
    if not job and may_have_come_and_gone(draft, run, attempt):
        cause = "its CronJob's history limit of 0 has deleted it, or it was never created"
        return Verdict(AttemptReason.ERROR, f"the result of Job {attempt.job} is unknown: {cause}")
    if job and (job.ending or job.concluding):
        return None
    if job and not driver_of(draft, job).manages:
        check_timeouts(draft, run, attempt, job, pods)  # Only to say what holds it up.
        return None
    lingers = any(pod.live and not pod.exited for pod in pods)
    if lingers and (verdict := outcome.judge_main_container(pods, draft.spec.main_container)):
        return verdict
    if job and (verdict := driver_of(draft, job).reason_to_stop(draft, pods)):
        draft.require_live_read(attempt)
        return verdict
    verdict = check_timeouts(draft, run, attempt, job, pods)
    if verdict is None or attempt_lease.awaits_reports(draft, attempt, pods):
        return None
    draft.require_live_read(attempt)
    return verdict


def _makes_no_more_pods(draft: Draft, attempt: Attempt, job: Job | None, stopped: datetime) -> bool:
    if attempt.reason == AttemptReason.JOB_DELETED and not draft.last_known_job(attempt):
        return draft.reached_or_wake_at(stopped + WATCH_TIMEOUT)  # It may yet show a result.
    if job is None or job.deleting or job.ending:
        return True
    return driver_of(draft, job).has_stopped(draft, stopped)


def _follow_lease(
    draft: Draft, run: Run, attempt: Attempt, job: Job | None, pods: Sequence[Pod]
) -> None:
    lost = attempt_lease.pods_to_replace(draft, attempt, job)
    if undeleted := [pod for pod in lost if not pod.deleted_at]:
        text = f"waits for its Job to replace pod {undeleted[0].name}: {_SILENCE}"
        draft.attempt_waits[run.id] = Wait(WaitingReason.NODE_SILENT, text)
        return
    expiry = attempt_lease.running_out_at(draft, job, pods)
    if expiry is None:
        if not attempt.stop_time:  # If it was taken for lost, its node is back.
            attempt.reason = attempt.message = None
        elif any(pod.live and not pod.must_end_by for pod in pods) and draft.reached_or_wake_at(
            attempt.stop_time + _STOP_TIMEOUT
        ):
            text = "its pod could not be stopped; see the operator's log"
            draft.attempt_waits[run.id] = Wait(WaitingReason.POD_STOPPING, text)
        return
    if not draft.reached_or_wake_at(expiry):
        draft.attempt_waits[run.id] = Wait(
            WaitingReason.NODE_SILENT,
            f"may be lost: {_SILENCE}; its lease ends at {format_instant(expiry)}",
        )
        return

    requeue = attempt_lease.requeues(draft, job)
    newly_lost = attempt.reason is None
    if newly_lost or requeue:
        draft.require_live_read(attempt)
    if newly_lost:
        record_verdict(attempt, Verdict(AttemptReason.LOST, f"the lease expired: {_SILENCE}"))
    if newly_lost or requeue:
        message = f"The lease of run {run.id}, attempt {attempt.number} expired: {_SILENCE}"
        draft.reports.append(Notice(EventReason.LEASE_EXPIRED, message, run.id, attempt.number))
    if requeue:
        _end(draft, attempt, None, ())
    else:
        draft.attempt_waits[run.id] = Wait(
            WaitingReason.NODE_SILENT,
            f"lost its lease: {_SILENCE}; as with onExpiry: Wait, it waits until the pod is "
            "known to have ended",
        )


def _keep_exit_details(attempt: Attempt, pods: Sequence[Pod]) -> None:
    """Keep the exit code and the message of a container that was stopped."""
    last = outcome.failed_container(pods[-1]) if pods else None
    if attempt.exit_code is None and last and last.started_at:
        attempt.exit_code = last.exit_code
        if words := last.message.strip():
            why = f"{attempt.message}: " if attempt.message else ""
            attempt.message = tail(why + tail(words, 900))


def _end(draft: Draft, attempt: Attempt, job: Job | None, pods: Sequence[Pod]) -> None:
    reported = outcome.finished_at(pods) or (job.ending.time if job and job.ending else None)
    # A node's clock may be wrong, so keep the time between the attempt's start and now.
    attempt.end_time = max(min(reported or draft.now, draft.now), attempt.start_time or draft.now)
    assert attempt.reason
    draft.reports.append(AttemptEnded(attempt.reason))
