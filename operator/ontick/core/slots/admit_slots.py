"""Of the slots that have come due, give up those that must not run, and make way for the rest."""

from ontick.api.reasons import RunReason, RunState, SkipReason
from ontick.api.spec import CatchUp, ConcurrencyPolicy
from ontick.api.status import Run
from ontick.core.actions import DeleteJob
from ontick.core.cursor import pass_slot
from ontick.core.draft import SECOND, TICK, Draft
from ontick.core.runs.concurrency import occupants
from ontick.core.runs.runs import cancel_run, end_run
from ontick.core.schedule import Schedule, Span
from ontick.core.slots.skipped_slots import skip_slots_until
from ontick.core.workload.job import Job


def admit_slots(draft: Draft) -> None:
    _end_cancelled_staging(draft)
    slot, schedule, spec = draft.due_slot, draft.schedule, draft.spec
    if not (slot and schedule and spec.trigger):
        return
    horizon = draft.slots_due_by(draft.now)

    # A request to skip is for the first slot that comes due after it. If slots were due already,
    # it is for the one of them that would have run.
    if draft.status.skip and draft.status.skip.since < draft.due_time(slot):
        _skip_on_request(draft, schedule)
    if spec.max_lateness and draft.thawed_at + spec.max_lateness < draft.now:
        too_late = draft.slots_due_by(draft.now - spec.max_lateness - TICK)
        skip_slots_until(draft, schedule, too_late, SkipReason.TOO_LATE)
    _skip(draft, schedule)
    # If only one slot is known at a time, none supersedes another.
    latest_only = spec.catch_up == CatchUp.LATEST and not draft.source.follows_own_runs
    if latest_only and (due := schedule.span(draft.cursor, horizon)):
        skip_slots_until(draft, schedule, due.last - SECOND, SkipReason.SUPERSEDED)
        _skip(draft, schedule)  # The slot that is left no longer stands behind a backlog.
    _skip_on_request(draft, schedule)
    _replace(draft, schedule)
    _end_cancelled_staging(draft)


def _skip_on_request(draft: Draft, schedule: Schedule) -> None:
    if draft.status.skip and (slot := draft.due_slot):
        skip_slots_until(draft, schedule, slot, SkipReason.REQUESTED)


def _skip(draft: Draft, schedule: Schedule) -> None:
    """Skip a slot that came due while other work was under way.

    An older one, from a backlog, waits its turn, and those that arrive behind it join the backlog.
    """
    due = _due_under(ConcurrencyPolicy.SKIP, draft, schedule)
    if due and any(occupant.since < draft.due_time(due.first) for occupant in occupants(draft)):
        skip_slots_until(draft, schedule, due.last, SkipReason.RUN_ACTIVE)


def _replace(draft: Draft, schedule: Schedule) -> None:
    """Stop the work that began before a due slot. So a run never falls to the slots behind it."""
    if not (due := _due_under(ConcurrencyPolicy.REPLACE, draft, schedule)):
        return
    for occupant in occupants(draft):
        if occupant.since >= draft.due_time(due.last):
            continue
        if isinstance(occupant.work, Run):
            cancel_run(draft, occupant.work, RunReason.REPLACED)
        elif isinstance(occupant.work, Job) and not occupant.work.deleting:
            draft.actions.append(DeleteJob(occupant.work, after_pods=True))


def _due_under(policy: ConcurrencyPolicy, draft: Draft, schedule: Schedule) -> Span | None:
    applies = draft.spec.concurrency_policy == policy and not draft.hold
    return schedule.span(draft.cursor, draft.slots_due_by(draft.now)) if applies else None


def _end_cancelled_staging(draft: Draft) -> None:
    """A staged run that was cancelled uses up its slot when that comes, even in a suspension."""
    run, schedule = draft.staged_run, draft.schedule
    if not (run and run.reason and schedule):
        return
    is_next = run.scheduled_time == schedule.next_after(draft.cursor)
    if is_next and draft.reached_or_wake_at(draft.due_time(run.scheduled_time)):
        pass_slot(draft, run.scheduled_time)
        draft.status.skip = None
        end_run(draft, run, RunState.CANCELLED)
