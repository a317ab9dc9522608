"""Claim the next attempt, if one is due and there is room.

One claim is made at a time, since each takes room that other tasks compete for.
"""

from dataclasses import dataclass
from datetime import datetime

from ontick.api.reasons import EventReason, RunOrigin, RunState
from ontick.api.scalars import format_instant
from ontick.api.spec import CatchUp, ConcurrencyPolicy
from ontick.api.status import Backfill, Run
from ontick.core.decision import Demand, Need
from ontick.core.draft import PACING, SECOND, TICK, Draft
from ontick.core.reports import Notice, SlotClaimed
from ontick.core.rules.concurrency import concurrency_obstacle, holding_run
from ontick.core.rules.runs import add_attempt, add_run
from ontick.core.rules.saved_trigger import recorded_schedule


@dataclass(frozen=True)
class _Candidate:
    due: datetime
    work: Run | Backfill | datetime
    """A run that is listed already, a backfill's next slot, or a slot of the schedule."""
    staged: bool = False


def launch_next(draft: Draft) -> None:
    if draft.stall:
        return
    room, candidate = draft.snapshot.room, _next_candidate(draft)
    if candidate:
        if room.limit_reached:
            draft.obstacle = f"room: {room.limit_reached}"
        elif room.window_full and not candidate.staged:
            draft.obstacle = PACING
        else:
            draft.claims = True
            _claim(draft, candidate)
            candidate = _next_candidate(draft)
    if candidate:
        need = Need(runs=True, creates=not candidate.staged, pool=draft.spec.pool)
        draft.demand = Demand(need, draft.spec.priority, candidate.due)
    _watch_waiting_slot(draft)


def _next_candidate(draft: Draft) -> _Candidate | None:
    """Retries go first, since they hold their place already; then slots; then requests."""
    candidates = [
        _Candidate(run.next_attempt_time, run)
        for run in draft.runs_in(RunState.RETRYING)
        if run.next_attempt_time and draft.reached(run.next_attempt_time, to_launch=True)
    ]
    new = _due_slot(draft) or _requested(draft)
    if candidates:
        return min(candidates, key=lambda candidate: candidate.due)
    draft.obstacle = concurrency_obstacle(draft) if new else None
    return None if draft.obstacle else new


def _due_slot(draft: Draft) -> _Candidate | None:
    slot = draft.next_slot
    if not slot or not draft.reached(slot + draft.jitter, to_launch=True) or holding_run(draft):
        return None
    return _Candidate(slot + draft.jitter, slot, staged=draft.staged_run is not None)


def _requested(draft: Draft) -> _Candidate | None:
    for run in draft.runs_in(RunState.DUE):
        return _Candidate(run.scheduled_time, run)
    backfills = draft.status.backfills
    while backfills:
        backfill = backfills[0]
        schedule = recorded_schedule(draft, backfill.trigger or draft.status.observed_trigger)
        slot = schedule.next_after(backfill.next - SECOND) if schedule else None
        if slot and slot <= backfill.to:
            backfill.next = slot
            # Its slots are old, but must not pass all other tasks on that account.
            return _Candidate(draft.now, backfill)
        del backfills[0]
    return None


def _claim(draft: Draft, candidate: _Candidate) -> None:
    match candidate.work:
        case Run() as run:
            pass
        case Backfill() as backfill:
            run = add_run(draft, backfill.next, RunOrigin.BACKFILL)
            backfill.next += SECOND
        case slot:
            run = draft.staged_run or add_run(draft, slot, RunOrigin.SCHEDULE)
            draft.status.last_schedule_time = slot
            draft.reports.append(SlotClaimed(candidate.due))

    attempt = run.open_attempt or add_attempt(draft, run)
    attempt.start_time, attempt.pool = draft.now, draft.spec.pool
    if job := draft.job_of(attempt):
        attempt.job_uid = job.uid
    run.state, run.next_attempt_time = RunState.RUNNING, None
    run.start_time = run.start_time or draft.now
    purpose = f"request {run.request}" if run.request else format_instant(run.scheduled_time)
    message = (
        f"Started attempt {attempt.number} of run {run.id}, for {purpose}, as Job {attempt.job}"
    )
    draft.reports.append(Notice(EventReason.STARTED, message, run.id, attempt.number))


def _watch_waiting_slot(draft: Draft) -> None:
    """Look again when a slot that waits would be too late, or a later one would overtake it."""
    slot, spec = draft.due_slot, draft.spec
    if not (slot and draft.schedule):
        return
    if spec.max_lateness:
        draft.reached(slot + draft.jitter + spec.max_lateness + TICK)
    overtakes = (
        spec.catch_up == CatchUp.LATEST or spec.concurrency_policy == ConcurrencyPolicy.REPLACE
    )
    if overtakes and (later := draft.schedule.next_after(draft.now - draft.jitter)):
        draft.reached(later + draft.jitter)
