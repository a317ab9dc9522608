"""Stall a task whose spec this operator does not understand, and change nothing else."""

from ontick.api.reasons import StallReason
from ontick.core.draft import Draft
from ontick.core.task_state import Stall


def stall_unreadable_spec(draft: Draft) -> None:
    cure = "correct it, or upgrade the operator to match the CRD"
    draft.stall = Stall(StallReason.INVALID_SPEC, f"{draft.snapshot.spec_fault}; {cure}")
    if draft.first_sight:
        draft.status.inherited_requests = True
