"""Claim the next attempt, if one is due and there is room.

One claim is made at a time, since each takes room that other tasks compete for.
"""

from dataclasses import dataclass
from datetime import datetime

from ontick.api.names import Launcher
from ontick.api.reasons import EventReason, RunOrigin, RunState, WaitingReason
from ontick.api.scalars import format_instant
from ontick.api.spec import CatchUp, ConcurrencyPolicy
from ontick.api.status import Backfill, Run
from ontick.core.cursor import pass_slot
from ontick.core.decision import Demand, Need
from ontick.core.draft import SECOND, TICK, Draft, Wait
from ontick.core.following.handover import begin_claim
from ontick.core.jobs.pending import JOB_CONTROLLER_CURE
from ontick.core.launch.mutex import mutex_request, mutex_wait
from ontick.core.reports import Notice, SlotClaimed
from ontick.core.runs.concurrency import concurrency_wait
from ontick.core.runs.requesters import copy_requester
from ontick.core.runs.runs import add_attempt, add_run
from ontick.core.workload.template import images_of, main_image, template_of


@dataclass(frozen=True)
class _Candidate:
    due: datetime
    work: Run | Backfill | datetime
    """A run that is listed already, a backfill's next slot, or a slot of the schedule."""
    staged: bool = False
    retry: bool = False


def release_delayed_runs(draft: Draft) -> None:
    """A delayed run whose time has come joins the end of the queue of requested runs."""
    for run in sorted(draft.runs_in(RunState.DELAYED), key=lambda run: run.scheduled_time):
        if run.scheduled_time > draft.now:
            draft.wake_to_launch_at(run.scheduled_time)
            return
        draft.status.active.remove(run)
        draft.status.active.append(run)
        run.state = RunState.DUE


def launch_next(draft: Draft) -> None:
    draft.status.mutex_waiting_since = None
    if draft.stall:
        return
    _advance_backfills(draft)
    candidate = _next_candidate(draft)
    wait = _wait_for(draft, candidate)
    if candidate and not wait:
        _claim(draft, candidate)
        _advance_backfills(draft)
        candidate = _next_candidate(draft)
        wait = _wait_for_own_runs(draft, candidate)
    draft.launch_wait = wait
    if candidate and not (wait and wait.reason == WaitingReason.RUN_ACTIVE):
        need = Need(runs=True, creates=not candidate.staged, pool=draft.spec.pool)
        mutex = mutex_request(draft)
        draft.demand = Demand(need, draft.spec.priority, candidate.due, mutex)
        draft.status.mutex_waiting_since = mutex.since if mutex else None
    _wake_for_coming_launches(draft)
    _wake_for_waiting_slot(draft)


def _advance_backfills(draft: Draft) -> None:
    """Move the first backfill's `next` to a slot. Remove each backfill that has none left."""
    backfills = draft.status.backfills
    while backfills:
        backfill = backfills[0]
        trigger = backfill.trigger or draft.status.observed_trigger
        # `to` is its last slot, so there is no need to search past that.
        schedule = draft.saved_schedule(trigger) if backfill.next <= backfill.to else None
        slot = schedule.next_after(backfill.next - SECOND) if schedule else None
        if slot and slot <= backfill.to:
            backfill.next = slot
            return
        del backfills[0]


def _next_candidate(draft: Draft) -> _Candidate | None:
    """Retries go first, since they hold their place already; then slots; then requests."""
    retries = [
        _Candidate(run.next_attempt_time, run, retry=True)
        for run in draft.runs_in(RunState.RETRYING)
        if run.next_attempt_time and run.next_attempt_time <= draft.now
    ]
    if retries:
        return min(retries, key=lambda candidate: candidate.due)
    if slot := draft.startable_slot:
        return _Candidate(draft.due_time(slot), slot, staged=draft.staged_run is not None)
    for run in draft.runs_in(RunState.DUE):
        return _Candidate(run.scheduled_time, run)
    for backfill in draft.status.backfills:
        return _Candidate(draft.now, backfill)  # Its slots are old, but must not pass other tasks.
    return None


def _wait_for(draft: Draft, candidate: _Candidate | None) -> Wait | None:
    room = draft.snapshot.room
    if (wait := _wait_for_own_runs(draft, candidate)) or not candidate:
        return wait
    if wait := mutex_wait(draft):
        return wait
    if room.limit_reached:
        return Wait(WaitingReason.LIMIT_REACHED, f"room: {room.limit_reached}")
    if room.window_full and not candidate.staged:
        direct = draft.snapshot.leader.launcher == Launcher.DIRECT
        pace = "the scheduler" if direct else f"the Job controller; {JOB_CONTROLLER_CURE}"
        text = f"its turn in the launch window, which is limited by {pace}"
        return Wait(WaitingReason.LAUNCH_WINDOW, text)
    return None


def _wait_for_own_runs(draft: Draft, candidate: _Candidate | None) -> Wait | None:
    return concurrency_wait(draft) if candidate and not candidate.retry else None


def _claim(draft: Draft, candidate: _Candidate) -> None:
    match candidate.work:
        case Run() as run:
            pass
        case Backfill() as backfill:
            run = add_run(draft, backfill.next, RunOrigin.BACKFILL)
            run.parameters = backfill.parameters
            copy_requester(backfill, run)
            backfill.next += SECOND
        case slot:
            run = draft.staged_run or add_run(draft, slot, RunOrigin.SCHEDULE)
            begin_claim(draft, run)
            pass_slot(draft, slot)
            draft.reports.append(SlotClaimed(candidate.due))

    attempt = draft.claimed = run.open_attempt or add_attempt(draft, run)
    attempt.start_time, attempt.pool = draft.now, draft.spec.pool
    attempt.mutex = draft.spec.mutex
    images = images_of(template_of(draft.spec)["spec"])
    attempt.image = main_image(images, draft.spec.main_container)
    if job := draft.job_of(attempt):
        attempt.job_uid = job.uid
    run.state, run.next_attempt_time = RunState.RUNNING, None
    run.start_time = run.start_time or draft.now
    purpose = f"request {run.request}" if run.request else format_instant(run.scheduled_time)
    message = (
        f"Started attempt {attempt.number} of run {run.id}, for {purpose}, as Job {attempt.job}"
    )
    draft.reports.append(Notice(EventReason.STARTED, message, run.id, attempt.number))


def _wake_for_coming_launches(draft: Draft) -> None:
    for run in draft.runs_in(RunState.RETRYING):
        draft.wake_to_launch_at(run.next_attempt_time or draft.now)
    if slot := draft.next_slot:
        draft.wake_to_launch_at(draft.due_time(slot))


def _wake_for_waiting_slot(draft: Draft) -> None:
    """Look again when a slot that waits would be too late, or a later one would overtake it."""
    slot, spec = draft.due_slot, draft.spec
    if not (slot and draft.schedule):
        return
    if spec.max_lateness:
        draft.wake_at(draft.due_time(slot) + spec.max_lateness + TICK)
    overtakes = (
        spec.catch_up == CatchUp.LATEST or spec.concurrency_policy == ConcurrencyPolicy.REPLACE
    )
    if overtakes and (later := draft.schedule.next_after(draft.slots_due_by(draft.now))):
        draft.wake_at(draft.due_time(later))
