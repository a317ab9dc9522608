"""The one function that holds all policy."""

from datetime import datetime

from ontick.core.decision import Decision
from ontick.core.draft import Draft
from ontick.core.snapshot import Snapshot
from ontick.core.steps.admit_slots import admit_slots
from ontick.core.steps.answer_requests import answer_requests, recall_waiting_requests
from ontick.core.steps.check_spec import check_spec, refuse_unreadable
from ontick.core.steps.follow_trigger import follow_trigger
from ontick.core.steps.launch_next import launch_next
from ontick.core.steps.observe_attempts import observe_attempts
from ontick.core.steps.retry_or_end_runs import retry_or_end_runs
from ontick.core.steps.stage_next_slot import review_staged_run, stage_next_slot
from ontick.core.steps.summarise import summarise
from ontick.core.steps.sync_jobs import sync_jobs
from ontick.core.steps.trim_lists import trim_lists

_STEPS = (
    follow_trigger,
    check_spec,
    observe_attempts,
    retry_or_end_runs,
    answer_requests,
    admit_slots,
    review_staged_run,
    launch_next,
    stage_next_slot,
    recall_waiting_requests,
    trim_lists,
    sync_jobs,
    summarise,
)


def decide(snapshot: Snapshot, *, now: datetime) -> Decision:
    """What the task's status should be, what to do once that is recorded, and when to look again.

    Deciding again on the result changes nothing more, except to start a further waiting run.
    """
    if snapshot.task.metadata.deletion_timestamp:
        return Decision(status=snapshot.task.status)
    draft = Draft(snapshot, now)
    for step in (refuse_unreadable, summarise) if snapshot.spec_fault else _STEPS:
        step(draft)
        if draft.questions:
            break
    return draft.decision()
