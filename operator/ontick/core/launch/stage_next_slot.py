"""Create the next slot's pod ahead of time, behind a scheduling gate.

A staged run claims nothing, so it can be discarded at any time without losing its slot.
"""

from datetime import timedelta

from ontick.api.reasons import RunOrigin, RunState
from ontick.core.decision import Demand, Need
from ontick.core.draft import Draft
from ontick.core.launch.staging import staging_fingerprint
from ontick.core.runs.runs import add_attempt, add_run
from ontick.core.workload.template import can_stage


def stage_next_slot(draft: Draft) -> None:
    slot, spec, status = draft.next_slot, draft.spec, draft.status
    ahead = (
        draft.snapshot.leader.prepare_ahead if spec.prepare_ahead is None else spec.prepare_ahead
    )
    if not slot or status.skip or draft.hold:
        return
    if ahead == timedelta(0) or not can_stage(spec):
        return
    # An active run may change ONTICK_LAST_SUCCESSFUL_SLOT. And staging is tried only once for
    # each fingerprint, in case something in the cluster keeps removing gated pods.
    if status.active or draft.demand or status.staged_for == staging_fingerprint(draft, slot):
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
    status.staged_for = staging_fingerprint(draft, slot)
