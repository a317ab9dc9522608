"""Carrying out the requests that hold back the schedule: suspend, resume and skip.

Each function returns what follows from its request, or raises RefusedError and changes nothing.
"""

from ontick.api.limits import MAX_PAUSES
from ontick.api.reasons import RefusalReason
from ontick.api.scalars import format_instant
from ontick.api.status import Answer, Pause, PendingSkip, Requested
from ontick.core.draft import Draft
from ontick.core.policy.rules import freeze_in_words
from ontick.core.requests.request_syntax import RefusedError, Resume, Suspend, suspension_end
from ontick.core.runs.requesters import copy_requester
from ontick.core.slots.suspension import follow_resumption, set_pauses, was_suspended_by_spec
from ontick.core.text import head


def suspend(draft: Draft, request: Suspend, answer: Answer) -> str:
    if request.end is None:
        return _sign_spec_suspension(draft, answer)
    until = suspension_end(request.end, draft.zone, draft.now)
    pause = Pause(name=request.name or answer.requested_by, until=until)
    copy_requester(answer, pause)
    pauses = draft.status.all_pauses()
    others = [each for each in pauses if not _replaces(pause, each)]
    if len(others) >= MAX_PAUSES:
        raise RefusedError(
            RefusalReason.TOO_MANY_PAUSES,
            f"the task has {MAX_PAUSES} pauses already; end one, or use the name of one",
        )
    set_pauses(draft, [*others, pause])
    parts = [f"no scheduled run starts until {format_instant(until)}"]
    if replaced := [each for each in pauses if each not in others]:
        parts.append(f"this replaces {_in_words(replaced)}")
    if longer := _still_in_force(draft, [each for each in others if each.until > until]):
        parts.append(f"after that, {longer}")
    return "; ".join(parts)


def _sign_spec_suspension(draft: Draft, answer: Answer) -> str:
    """The spec cannot say who suspended it, so the CLI sends a request along with its edit."""
    if not draft.spec.suspend:
        raise RefusedError(
            RefusalReason.INVALID_REQUEST,
            "say when it ends, as in `suspend 2h`; for a suspension with no end, set spec.suspend",
        )
    draft.status.spec_suspension = Requested(requested_by=answer.requested_by, note=answer.note)
    return "no scheduled run starts while spec.suspend is set"


def _replaces(new: Pause, old: Pause) -> bool:
    """A pause with no name only extends one like it, so a script can repeat its request."""
    if new.name:
        return new.name == old.name
    return not old.name and old.note == new.note and old.until <= new.until


def resume(draft: Draft, request: Resume) -> str:
    pauses = draft.status.all_pauses()
    ended = [each for each in pauses if request.name in (None, each.name)]
    left = [each for each in pauses if each not in ended]
    still = _still_in_force(draft, left)
    # The CLI unsets spec.suspend in the write that asks, so that the Event can say who did.
    just_unset = was_suspended_by_spec(draft) and not draft.status.spec_suspension
    if not (ended or just_unset):
        raise RefusedError(RefusalReason.NOT_SUSPENDED, _nothing_to_end(draft, request, still))
    set_pauses(draft, left)
    follow_resumption(draft)
    result = still or "scheduled runs start again"
    return f"{result}; this ends {_in_words(ended)}" if ended else result


def _nothing_to_end(draft: Draft, request: Resume, still: str) -> str:
    if not still:
        return "the task is not suspended"
    if request.name:
        return f'no pause has the name "{request.name}"; {still}'
    if not draft.status.spec_suspension:
        what = "a freeze" if draft.freeze else "that; set suspend: false in the CronJob"
        return f"{still}, and no request can end {what}"
    return f"{still}, and a request cannot change the spec; unset it"


def _still_in_force(draft: Draft, pauses: list[Pause]) -> str:
    spec = draft.spec
    field = "spec.cancel" if spec.cancel else "spec.suspend" if spec.suspend else None
    freeze = freeze_in_words(draft.freeze) if draft.freeze else None
    cron_job = "the CronJob's suspend" if draft.cron_job_suspended else None
    causes = " and ".join(filter(None, (field, _in_words(pauses), freeze, cron_job)))
    return causes and f"the task stays suspended by {causes}"


def _in_words(pauses: list[Pause]) -> str:
    names = (f'"{head(each.name, 63)}"' if each.name else "with no name" for each in pauses)
    ends = (format_instant(each.until) for each in pauses)
    return ", ".join(f"the pause {name} until {end}" for name, end in zip(names, ends, strict=True))


def skip(draft: Draft, answer: Answer) -> str:
    if draft.trigger_error:
        raise RefusedError(RefusalReason.INVALID_TRIGGER, "the trigger is invalid; fix it first")
    if draft.standing_back:
        cause = f"the slots are not this task's to skip: {draft.standing_back.message}"
        raise RefusedError(RefusalReason.NO_SLOTS, cause)
    schedule = draft.schedule
    to_be_known = draft.awaits_run_end or draft.source.upstream
    if not (schedule and (to_be_known or schedule.next_after(draft.cursor))):
        raise RefusedError(RefusalReason.NO_SLOTS, "the task has no future slot to skip")
    if draft.status.skip:
        return "the next slot is already marked to be skipped; no other slot is skipped"
    draft.status.skip = PendingSkip(since=draft.now)
    copy_requester(answer, draft.status.skip)
    if (slot := draft.next_slot) and not draft.due_slot:
        return f"the slot of {format_instant(slot)} gets no run"
    return "the next slot gets no run"


def cancel_skip(draft: Draft) -> str:
    if not draft.status.skip:
        raise RefusedError(RefusalReason.NO_SLOTS, "there is no skip to cancel")
    draft.status.skip = draft.status.staged_for = None
    return "the next slot runs as usual"
