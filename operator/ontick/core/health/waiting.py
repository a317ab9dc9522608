"""Work that should have started and has not, and when the operator will next say so."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from ontick.api.reasons import AttemptReason, RunReason, RunState, WaitingReason
from ontick.api.scalars import format_instant
from ontick.api.spec import CatchUp, ConcurrencyPolicy
from ontick.api.status import Problem, Run
from ontick.core.draft import Draft, Wait
from ontick.core.health.cause import Cause
from ontick.core.launch.mutex import mutex_wait
from ontick.core.runs.concurrency import concurrency_wait
from ontick.core.runs.runs import failures_allowed, failures_in_a_row
from ontick.core.workload import outcome

QUEUED = Wait(WaitingReason.QUEUED, "its turn")

_LATE_AFTER = timedelta(minutes=15)
_REFUSED_FOR = timedelta(minutes=1)
_SHORT_RUN = timedelta(minutes=5)
_HOUR = timedelta(hours=1)


class _Due(NamedTuple):
    """Work that is due, or will be at `time`, and has not started."""

    time: datetime
    name: str
    run: int | None = None
    wait: Wait | None = None


def cannot_start(draft: Draft, before: Problem | None) -> Cause | None:
    """It stays open from one attempt to the next, until a container starts."""
    for run in draft.runs_in(RunState.RUNNING):
        if cause := _cannot_start(draft, run):
            return cause
    return Cause.of(before) if before and _has_not_started(draft, before) else None


def _cannot_start(draft: Draft, run: Run) -> Cause | None:
    wait = draft.attempt_waits.get(run.id)
    if not (wait and wait.pending_since):
        return None
    if draft.stall and wait.reason == WaitingReason.JOB_REFUSED:
        return None  # The stall is the cause.
    patience = draft.spec.pending_timeout / 2
    if wait.refused:
        patience = timedelta(0) if _follows_unstarted_run(draft) else min(patience, _REFUSED_FOR)
    if not draft.reached_or_wake_at(wait.pending_since + patience):
        return None
    return Cause(wait.reason, f"Run {run.id} {wait.text}", wait.pending_since, run.id)


def _follows_unstarted_run(draft: Draft) -> bool:
    """Under Replace, a frequent task's runs may each be replaced before a minute is over."""
    return any(
        run.reason == RunReason.REPLACED and run.attempts and run.attempts[-1].exit_code is None
        for run in draft.status.history[:1]
    )


def _has_not_started(draft: Draft, problem: Problem) -> bool:
    runs = [run for run in draft.started_runs if run.id == problem.run]
    if not runs and draft.spec.concurrency_policy == ConcurrencyPolicy.REPLACE:
        if any(run.reason != RunReason.REPLACED for run in draft.ended):
            return False
        if not (runs := draft.started_runs):
            return draft.due_slot is not None
    return bool(runs) and not any(_has_started(draft, run, problem.since) for run in runs)


def _has_started(draft: Draft, run: Run, since: datetime) -> bool:
    exits = (AttemptReason.ERROR, AttemptReason.OOM_KILLED)
    if any(a.reason in exits and a.end_time and a.end_time > since for a in run.attempts):
        return True
    if not (attempt := run.open_attempt):
        return False
    if (job := draft.job_of(attempt)) and job.delegated and (job.started_at or job.active):
        return True
    pods = [pod for pod in draft.pods_of(attempt) if pod.live and not pod.deleted_at]
    return any(outcome.started_at(pod, draft.spec.main_container) for pod in pods)


def late(draft: Draft, before: Problem | None) -> Cause | None:
    """It stays open when a newer slot takes the place of the one that waited."""
    due = min(_due_work(draft), key=lambda each: each.time, default=None)
    if not due:
        return None
    if not ((before and not draft.claimed) or draft.reached_or_wake_at(due.time + _LATE_AFTER)):
        return None
    wait = due.wait or obstacle(draft) or QUEUED
    return Cause(wait.reason, f"{due.name} waits for {wait.text}", due.time, due.run)


def obstacle(draft: Draft) -> Wait | None:
    """What a slot waits for, or would if one were due. The text follows "waits for"."""
    waits = draft.cron_job_wait or _hold(draft) or draft.launch_wait
    return waits or concurrency_wait(draft) or mutex_wait(draft)


def _hold(draft: Draft) -> Wait | None:
    if not (draft.hold and draft.hold.reason == WaitingReason.HELD):
        return None
    return Wait(WaitingReason.HELD, "a dead letter to be replayed or dismissed (onFailure is Hold)")


def _due_work(draft: Draft) -> Iterator[_Due]:
    """Without the work whose wait another problem explains."""
    if draft.stall:
        return
    status = draft.status
    failing = failures_in_a_row(status) > failures_allowed(draft)
    if (slot := draft.due_slot or draft.overdue_slot) and not (failing and _hold(draft)):
        yield _Due(draft.due_time(slot), f"The slot of {format_instant(slot)}")
    own_wait = draft.launch_wait or QUEUED
    for run in status.active:
        asked = run.scheduled_time if run.state == RunState.DUE and not run.attempts else None
        if (time := run.next_attempt_time or asked) and time <= draft.now:
            yield _Due(time, f"Run {run.id}", run.id, own_wait)
        wait = draft.attempt_waits.get(run.id)
        if wait and wait.reason == WaitingReason.JOB_SUSPENDED:  # As in a queue of Kueue.
            attempt = run.attempts[-1]
            resumed = Wait(wait.reason, f"Job {attempt.job} to be resumed")
            yield _Due(attempt.start_time or draft.now, f"Run {run.id}", run.id, resumed)
    if status.backfills and status.mutex_waiting_since:
        yield _Due(status.mutex_waiting_since, "A backfill", wait=own_wait)


def next_update_time(draft: Draft) -> datetime | None:
    """When the status will change at the latest. If it does not, no operator is at work.

    Most of these are times at which it changes anyway, so they cost no write. A task that only
    waits for its next slot needs none, because nextRunTime says the same.
    """
    runs = draft.started_runs + draft.runs_in(RunState.DUE)
    if draft.stall or not (runs or draft.demand or draft.launch_wait or draft.cron_job_wait):
        return None
    times = [run.next_attempt_time for run in runs] + [draft.status.suspended_until]
    if (slot := draft.next_slot) and not _hold(draft):
        times.append(draft.due_time(slot))
        if draft.due_slot and draft.schedule and draft.spec.catch_up == CatchUp.LATEST:
            later = draft.schedule.next_after(draft.slots_due_by(draft.now))
            times.append(later and draft.due_time(later))
    if due := min((each.time for each in _due_work(draft)), default=None):
        times.append(_next_beat(due, _LATE_AFTER, draft.now))
    elif draft.status.backfills and not runs:  # Its slots have no due time.
        last_start = draft.status.last_run_time or draft.metadata.creation_timestamp
        times.append(_next_beat(last_start, _LATE_AFTER, draft.now))
    if draft.awaits_run_end:
        times.append(_beat_of_long_run(draft))
    return min((time for time in times if time and time > draft.now), default=None)


def _beat_of_long_run(draft: Draft) -> datetime:
    """With afterEachRun no slot comes due. So a run that takes unusually long costs a write."""
    start = min(run.start_time or draft.now for run in draft.started_runs)
    last, trigger = draft.status.last_run_seconds, draft.spec.trigger
    usual = _HOUR if last is None else max(timedelta(seconds=round(2 * last)), _SHORT_RUN)
    pause = (trigger and trigger.after_each_run) or timedelta(0)
    return _next_beat(start, usual + pause, draft.now)


def _next_beat(start: datetime, step: timedelta, now: datetime) -> datetime:
    """The first of `start` + `step`, + 2 `step` and so on after `now`. Hourly after an hour."""
    age = max(now - start, timedelta(0))
    step = step if age < _HOUR else max(step, _HOUR)
    return start + (age // step + 1) * step
