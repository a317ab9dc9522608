"""The one function that holds all policy."""

from collections.abc import Callable, Sequence
from datetime import datetime

from ontick.core.decision import Decision
from ontick.core.draft import Draft, NeedsAnswersError
from ontick.core.following.cron_job_slots import count_dropped_slots
from ontick.core.following.follow_cron_job import follow_cron_job
from ontick.core.following.follow_handover import follow_handover
from ontick.core.following.record_runs import record_runs
from ontick.core.following.sync_cron_job import sync_cron_job
from ontick.core.health.check_spec import check_spec, stall_unreadable_spec
from ontick.core.health.expectations import report_expectations, stop_clock_in_pauses
from ontick.core.health.expiry import expire
from ontick.core.health.problems import list_problems
from ontick.core.health.summarise import summarise
from ontick.core.jobs.observe_attempts import observe_attempts
from ontick.core.jobs.remove_kept_jobs import remove_kept_jobs
from ontick.core.jobs.sync_jobs import sync_jobs
from ontick.core.launch.launch_next import launch_next, release_delayed_runs
from ontick.core.launch.staging import discard_stale_staging, stage_next_slot
from ontick.core.launch.wind_down import wind_down
from ontick.core.requests.answer_requests import answer_requests, wake_for_waiting_requests
from ontick.core.requests.report_suspension import report_suspension
from ontick.core.runs.rebuild_lost_status import rebuild_lost_status
from ontick.core.runs.retry_or_end_runs import retry_or_end_runs
from ontick.core.runs.trim_lists import trim_lists
from ontick.core.slots.admit_slots import admit_slots
from ontick.core.slots.follow_trigger import follow_trigger
from ontick.core.slots.freezes import follow_freezes, list_freezes
from ontick.core.snapshot import Snapshot

# Each step reads what the steps before it wrote in the draft, so the order matters.
_STEPS = (
    # First, whether the task can work, and which slots are still open. All later steps ask that.
    rebuild_lost_status,
    follow_cron_job,
    follow_handover,
    record_runs,
    follow_trigger,
    follow_freezes,
    check_spec,
    # Then what has happened. A run that has ended frees its place for a launch in this decision.
    observe_attempts,
    retry_or_end_runs,
    # Then what is wanted. Requests see the newest results, and can cancel a run before it starts.
    answer_requests,
    release_delayed_runs,
    report_suspension,
    # Slots are skipped before one is chosen, and a staged run is useless if its slot was skipped.
    count_dropped_slots,
    admit_slots,
    discard_stale_staging,
    # A launch goes before staging, because staging is for the slot after it.
    launch_next,
    stage_next_slot,
    wake_for_waiting_requests,
    # The lists are final before Jobs are matched to them, so a dropped run loses its Jobs at once.
    trim_lists,
    sync_jobs,
    sync_cron_job,
    remove_kept_jobs,
    # Last, because they describe the result.
    list_freezes,
    stop_clock_in_pauses,
    list_problems,
    report_expectations,
    expire,
    summarise,
)
_WHILE_DELETING = (observe_attempts, retry_or_end_runs, wind_down, trim_lists, sync_jobs)


def decide(snapshot: Snapshot, *, now: datetime) -> Decision:
    """What the task's status should be, what to do once that is recorded, and when to look again.

    If the snapshot lacks a fact, the decision has only questions: answer them and decide again.
    Deciding again on a result changes nothing more, except to start a further waiting run.
    """
    draft = Draft(snapshot, now)
    if not (steps := _steps_for(draft)):
        return Decision(status=snapshot.task.status)
    try:
        for step in steps:
            step(draft)
    except NeedsAnswersError as needed:
        return Decision(status=snapshot.task.status, questions=needed.questions)
    return draft.decision()


def _steps_for(draft: Draft) -> Sequence[Callable[[Draft], None]]:
    unreadable = draft.snapshot.spec_fault
    if draft.metadata.deletion_timestamp:
        return _WHILE_DELETING if draft.started_runs and not unreadable else ()
    return (stall_unreadable_spec, list_problems, summarise) if unreadable else _STEPS
