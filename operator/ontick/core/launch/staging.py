"""Create the next slot's pod ahead of time, behind a scheduling gate.

A staged run claims nothing, so it can be discarded at any time without losing its slot.
"""

from datetime import datetime, timedelta

from ontick.api.names import digest
from ontick.api.reasons import RunOrigin, RunState
from ontick.api.status import Run
from ontick.core.decision import Demand, Need
from ontick.core.draft import Draft
from ontick.core.jobs.drivers import driver_of
from ontick.core.jobs.pending import awaits_watches
from ontick.core.runs.runs import add_attempt, add_run
from ontick.core.workload.template import can_stage


def stage_next_slot(draft: Draft) -> None:
    slot, spec, status = draft.next_slot, draft.spec, draft.status
    ahead = (
        draft.snapshot.leader.prepare_ahead if spec.prepare_ahead is None else spec.prepare_ahead
    )
    if not slot or status.skip or draft.hold:
        return
    if ahead == timedelta(0) or not can_stage(spec) or spec.cron_job_stays_active:
        return
    # An active run may change ONTICK_LAST_SUCCESSFUL_SLOT. And staging is tried only once for
    # each fingerprint, in case something in the cluster keeps removing gated pods.
    busy = any(run.state != RunState.DELAYED for run in status.active)
    if busy or draft.demand or status.staged_for == _fingerprint(draft, slot):
        return
    due = draft.due_time(slot)
    if due <= draft.now or not draft.reached_or_wake_at(due - ahead):
        return
    if draft.snapshot.room.window_full:
        draft.demand = Demand(Need(runs=False, creates=True), spec.priority, due)
        return
    run = add_run(draft, slot, RunOrigin.SCHEDULE)
    run.state = RunState.STAGED
    add_attempt(draft, run)
    status.staged_for = _fingerprint(draft, slot)


def discard_stale_staging(draft: Draft) -> None:
    """Discard a staged run whose Job differs from the one that a launch would create."""
    if (run := draft.staged_run) and not _still_good(draft, run):
        draft.status.active.remove(run)


def _still_good(draft: Draft, run: Run) -> bool:
    attempt = run.open_attempt
    if attempt is None:  # It was cancelled, and stays for as long as its slot might yet run.
        if draft.schedule is None:
            return draft.spec.trigger is not None  # It is invalid, and may be fixed.
        return draft.schedule.next_after(draft.cursor) == run.scheduled_time
    if draft.next_slot != run.scheduled_time or draft.status.skip:
        return False
    if draft.hold or draft.status.staged_for != _fingerprint(draft, run.scheduled_time):
        return False
    if awaits_watches(draft, attempt):
        return True
    if job := draft.job_of(attempt):
        if not driver_of(draft, job).can_stay_staged(draft, attempt):
            return False
        pods_intact = all(pod.live and not pod.deleted_at for pod in draft.pods_of(attempt))
        return pods_intact and not (job.deleting or job.ending or job.concluding or job.suspended)
    memory = draft.snapshot.memory
    gone = attempt.job in memory.seen or attempt.job in memory.refusals
    draft.require_live_read(attempt)
    return not gone


def _fingerprint(draft: Draft, slot: datetime) -> str:
    """What a staged Job is made from."""
    succeeded = draft.status.last_successful_slot
    times = [instant.timestamp() for instant in (slot, succeeded) if instant]
    return digest(f"{draft.metadata.generation} {times}", 16)
