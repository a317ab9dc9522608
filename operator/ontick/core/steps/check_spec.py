"""Find what, beyond its trigger, keeps a spec from working."""

import re
from datetime import timedelta

from ontick.api.names import TASK_LABEL
from ontick.api.reasons import ConditionType, EventReason, StallReason
from ontick.core.decision import TryJob
from ontick.core.draft import SECOND, Draft, NeedsAnswersError, Stall
from ontick.core.reports import Notice
from ontick.core.rules.job_manifest import trial_manifest
from ontick.core.text import head
from ontick.core.workload.parameters import clashes, declaration_faults
from ontick.core.workload.template import TemplateError, check_template, overrides

_TRY_AGAIN = timedelta(seconds=30)
_LONGEST_PAUSES: dict[str, timedelta] = {
    StallReason.ADMISSION_DENIED: timedelta(minutes=2),
    StallReason.LABELS_REMOVED: timedelta(minutes=2),
    StallReason.TEMPLATE_REFUSED: timedelta(minutes=30),
}
_LABELS_REMOVED = Stall(
    StallReason.LABELS_REMOVED,
    f"A webhook or policy removes the label {TASK_LABEL} from Jobs, so the operator cannot watch "
    "them; let Jobs keep the labels that start with ontick.dev/",
)
# A full quota (403) or a name that is taken (409) says nothing against the template.
_ACCEPTED = (201, 403, 409)
_REFUSED = (400, 422)
# The API server gives a denial the same status as an invalid field, so only its words tell.
_DENIAL = re.compile("(admission webhook|ValidatingAdmissionPolicy) .* denied (the )?request.*")


def check_spec(draft: Draft) -> None:
    if draft.stall and draft.stall.reason == StallReason.INVALID_TRIGGER:
        return
    offline = _check_template(draft) or _check_parameters(draft)
    draft.stall = offline or _try_job(draft) or _check_pool(draft) or draft.stall


def _check_template(draft: Draft) -> Stall | None:
    try:
        check_template(draft.spec)
    except TemplateError as error:
        return Stall(StallReason.INVALID_TEMPLATE, str(error))
    return None


def _check_parameters(draft: Draft) -> Stall | None:
    fault = next(declaration_faults(draft.spec), None)
    return Stall(StallReason.INVALID_PARAMETER, str(fault)) if fault else None


def _try_job(draft: Draft) -> Stall | None:
    """Have the API server judge the Job until it has accepted this generation's."""
    status, reply = draft.status, draft.snapshot.dry_run
    stalled = status.condition(ConditionType.STALLED)
    refused = stalled is not None and stalled.reason in _LONGEST_PAUSES
    if status.checked_generation == draft.metadata.generation and not refused:
        return None
    if reply is None:
        raise NeedsAnswersError(TryJob(trial_manifest(draft)))
    job = draft.snapshot.dry_run_job
    stripped = job is not None and not job.labelled
    if reply.code in _ACCEPTED and not stripped:
        status.checked_generation = draft.metadata.generation
        warnings = [*overrides(draft.spec), *map(str, clashes(draft.spec))]
        draft.reports += [Notice(EventReason.TEMPLATE_OVERRIDDEN, text) for text in warnings]
        return None
    if reply.code not in _REFUSED and not stripped:  # No verdict, so the last one stands.
        draft.wake_in(_TRY_AGAIN)
        return Stall(StallReason(stalled.reason), stalled.message) if stalled and refused else None
    stall = _LABELS_REMOVED if stripped else _stall_for(draft, reply.text)
    # A policy or the cluster's version can change while the task does not, so ask again.
    age = draft.now - stalled.last_transition_time if stalled else SECOND
    draft.wake_in(min(max(age / 2, SECOND), _LONGEST_PAUSES[stall.reason]))
    return stall


def _stall_for(draft: Draft, refusal: str) -> Stall:
    if denial := _DENIAL.search(refusal):
        message = f"Its Job is denied: {head(denial[0], 800)}; change the task or that policy"
        return Stall(StallReason.ADMISSION_DENIED, message)
    return Stall(StallReason.TEMPLATE_REFUSED, _in_task_terms(draft, refusal))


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
