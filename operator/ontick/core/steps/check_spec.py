"""Find what, beyond its trigger, keeps a spec from working."""

import re
from datetime import timedelta

from ontick.api.reasons import ConditionType, EventReason, StallReason
from ontick.core.decision import TryJob
from ontick.core.draft import SECOND, Draft, Stall
from ontick.core.reports import Notice
from ontick.core.rules.job_manifest import trial_manifest
from ontick.core.snapshot import DryRun
from ontick.core.text import head
from ontick.core.workload.template import TemplateError, check_template, overrides

_TRY_AGAIN = timedelta(seconds=30)
_LONGEST_PAUSE = timedelta(minutes=2)
_DENIAL = re.compile("(admission webhook|ValidatingAdmissionPolicy) .* denied (the )?request.*")


def check_spec(draft: Draft) -> None:
    if draft.stall and draft.stall.reason == StallReason.INVALID_TRIGGER:
        return
    draft.stall = _check_template(draft) or _try_job(draft) or _check_pool(draft) or draft.stall


def refuse_unreadable(draft: Draft) -> None:
    """Touch nothing else of a task whose spec this operator does not understand."""
    cure = "correct it, or upgrade the operator to match the CRD"
    draft.stall = Stall(StallReason.INVALID_SPEC, f"{draft.snapshot.spec_fault}; {cure}")
    if draft.first_sight:
        draft.status.inherited_requests = True


def _check_template(draft: Draft) -> Stall | None:
    try:
        check_template(draft.spec)
    except TemplateError as error:
        return Stall(StallReason.INVALID_TEMPLATE, str(error))
    return None


def _try_job(draft: Draft) -> Stall | None:
    """Have the API server judge the Job once a generation, and remember what it said."""
    status, answer = draft.status, draft.snapshot.dry_run
    stalled = status.condition(ConditionType.STALLED)
    if status.checked_generation == draft.metadata.generation:
        if stalled and stalled.reason == StallReason.TEMPLATE_REFUSED:
            return Stall(StallReason.TEMPLATE_REFUSED, stalled.message)
    elif answer is None:
        draft.questions.append(TryJob(trial_manifest(draft)))
    elif answer is DryRun.INCONCLUSIVE:
        draft.check_again_in(_TRY_AGAIN)
        if stalled and stalled.reason == StallReason.ADMISSION_DENIED:
            return Stall(StallReason.ADMISSION_DENIED, stalled.message)
    elif isinstance(answer, str) and (denial := _DENIAL.search(answer)):
        # A policy can change while the task does not, so this answer is not remembered.
        age = draft.now - stalled.last_transition_time if stalled else SECOND
        draft.check_again_in(min(max(age / 2, SECOND), _LONGEST_PAUSE))
        cure = "change the task or that policy"
        return Stall(
            StallReason.ADMISSION_DENIED, f"Its Job is denied: {head(denial[0], 800)}; {cure}"
        )
    else:
        status.checked_generation = draft.metadata.generation
        if isinstance(answer, str):
            return Stall(StallReason.TEMPLATE_REFUSED, _in_task_terms(draft, answer))
        draft.reports += [Notice(EventReason.TEMPLATE_OVERRIDDEN, m) for m in overrides(draft.spec)]
    return None


def _in_task_terms(draft: Draft, refusal: str) -> str:
    """Turn the Job's field paths into the task's."""
    cause = re.sub(r"^Job.*?( is invalid| cannot be handled as a Job): ", "", refusal)
    if draft.spec.job_template is None:
        field = "spec"
        cause = re.sub(r"spec\.template\.spec\.(containers\[0\]\.)?", "spec.", cause)
    else:
        field = "spec.jobTemplate"
        cause = re.sub(r"(?<![\w.])(?=(spec|metadata)\.)", "spec.jobTemplate.", cause)
    return f"{field}: the API server refuses its Job: {head(cause, 800)}; correct that in the task"


def _check_pool(draft: Draft) -> Stall | None:
    pool, pools = draft.spec.pool, draft.snapshot.leader.pools
    if pool is None or pool in pools:
        return None
    others = f", or use one of {', '.join(sorted(pools))}" if pools else ""
    return Stall(
        StallReason.UNKNOWN_POOL,
        f'spec.pool: unknown pool "{pool}"; start the operator with --pool {pool}=N{others}',
    )
