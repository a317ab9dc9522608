"""Find what, beyond its trigger, keeps a spec from working."""

import re
from contextlib import suppress
from datetime import timedelta

from ontick.api.names import TASK_LABEL, Launcher
from ontick.api.reasons import ConditionType, EventReason, StallReason
from ontick.core.draft import SECOND, Draft
from ontick.core.jobs.job_manifest import JobForm
from ontick.core.jobs.trial_job import DENIAL, is_refusal, template_ttl, trial_manifest, try_job
from ontick.core.policy.applying import limit_exceeded
from ontick.core.reports import Notice
from ontick.core.task_state import Stall
from ontick.core.text import head
from ontick.core.workload.job import read_job
from ontick.core.workload.parameters import clashes, declaration_faults
from ontick.core.workload.template import (
    TemplateError,
    check_template,
    overrides,
    template_of,
)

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
_NOTHING_TO_CHECK = (
    StallReason.INVALID_TRIGGER,
    StallReason.CRON_JOB_MISSING,
    StallReason.CRON_JOB_FORBIDDEN,
)
_VARIABLE = r"(containers|initContainers)\[([0-9]+)\]\.env\[([0-9]+)\]"


def check_spec(draft: Draft) -> None:
    if draft.stall and draft.stall.reason in _NOTHING_TO_CHECK:
        return
    offline = _check_limits(draft) or _check_template(draft) or _check_parameters(draft)
    # A task that only watches must work even where a policy admits just the CronJob's Jobs.
    tried = offline or (None if draft.spec.only_watches else _try_job(draft))
    draft.stall = tried or _check_pool(draft) or draft.stall


def stall_unreadable_spec(draft: Draft) -> None:
    """For a spec that this operator does not understand, in place of all other steps."""
    cure = "correct it, or upgrade the operator to match the CRD"
    draft.stall = Stall(StallReason.INVALID_SPEC, f"{draft.snapshot.spec_fault}; {cure}")
    if draft.first_sight:
        draft.status.inherited_requests = True


def _check_limits(draft: Draft) -> Stall | None:
    fault = limit_exceeded(draft.spec, draft.snapshot.rules)
    return Stall(StallReason.NOT_ALLOWED, "spec.{}: {}".format(*fault)) if fault else None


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
    status = draft.status
    stalled = status.condition(ConditionType.STALLED)
    refused = stalled is not None and stalled.reason in _LONGEST_PAUSES
    checked = status.checked_generation == draft.metadata.generation
    chooses_launcher = draft.snapshot.leader.launcher == Launcher.DIRECT
    unchosen = chooses_launcher and status.launcher is None
    if checked and not (refused or unchosen or _may_need_another_form(draft)):
        return None
    reply, form = try_job(draft)
    stripped = reply.admitted is not None and not read_job(reply.admitted).labelled
    if reply.code in _ACCEPTED and not (stripped or is_refusal(reply)):
        status.checked_generation, status.interim_ttl = draft.metadata.generation, form.interim_ttl
        status.launcher = form.launcher if chooses_launcher else None
        overridden = () if draft.snapshot.task.spec.keeps_job_retries else overrides(draft.spec)
        warnings = [*overridden, *map(str, clashes(draft.spec))]
        warnings += _ttl_warnings(form.interim_ttl)
        draft.reports += [Notice(EventReason.TEMPLATE_OVERRIDDEN, text) for text in warnings]
        return None
    if not (stripped or is_refusal(reply)):  # No verdict, so the last one stands.
        draft.wake_in(_TRY_AGAIN)
        return Stall(StallReason(stalled.reason), stalled.message) if stalled and refused else None
    stall = _LABELS_REMOVED if stripped else _stall_for(draft, reply.text)
    # A policy or the cluster's version can change while the task does not, so ask again.
    age = draft.now - stalled.last_transition_time if stalled else SECOND
    draft.wake_in(min(max(age / 2, SECOND), _LONGEST_PAUSES[stall.reason]))
    return stall


def _may_need_another_form(draft: Draft) -> bool:
    """A policy may have come since the last dry run, and now refuse a real Job."""
    memory = draft.snapshot.memory
    refusals = (reply for job, reply in memory.refusals.items() if job not in memory.seen)
    has_choice = template_ttl(draft) is not None or draft.status.launcher == Launcher.DIRECT
    return any(map(is_refusal, refusals)) and has_choice


def _ttl_warnings(interim_ttl: int | None) -> list[str]:
    if interim_ttl is None:
        return []
    return [
        f"A policy requires a ttlSecondsAfterFinished, so Jobs get one of {interim_ttl}. A Job's "
        "result is lost if no operator runs for that many seconds after the Job ends"
    ]


def _stall_for(draft: Draft, refusal: str) -> Stall:
    if denial := DENIAL.search(refusal):
        message = f"Its Job is denied: {head(denial[0], 800)}; change the task or that policy"
        return Stall(StallReason.ADMISSION_DENIED, message)
    return Stall(StallReason.TEMPLATE_REFUSED, _in_task_terms(draft, refusal))


def _in_task_terms(draft: Draft, refusal: str) -> str:
    """Turn the Job's field paths into the task's."""
    cause = re.sub(r"^Job.*?( is invalid| cannot be handled as a Job): ", "", refusal)
    cause = re.sub(_VARIABLE, lambda found: _as_in_template(draft, found), cause)
    if draft.spec.job_template is None:
        field = "spec"
        cause = re.sub(r"spec\.template\.spec\.(containers\[0\]\.)?", "spec.", cause)
    else:
        field = "spec.jobTemplate"
        cause = re.sub(r"(?<![\w.])(?=(spec|metadata)\.)", "spec.jobTemplate.", cause)
    where = f"CronJob {ref.name}" if (ref := draft.spec.cron_job_ref) else "the task"
    return f"{field}: the API server refuses its Job: {head(cause, 800)}; correct that in {where}"


def _as_in_template(draft: Draft, found: re.Match[str]) -> str:
    """The Job's variables start with the operator's, so the template counts them otherwise."""
    kind, container, index = found[1], int(found[2]), int(found[3])
    sent, written = (
        job["spec"]["template"]["spec"].get(kind) or []
        for job in (trial_manifest(draft, JobForm()), template_of(draft.spec))
    )
    with suppress(LookupError, ValueError, AttributeError):  # A webhook may have added it.
        index = written[container]["env"].index(sent[container]["env"][index])
    return f"{kind}[{container}].env[{index}]"


def _check_pool(draft: Draft) -> Stall | None:
    pool, pools = draft.spec.pool, draft.snapshot.leader.pools
    if pool is None or pool in pools:
        return None
    others = f", or use one of {', '.join(sorted(pools))}" if pools else ""
    return Stall(
        StallReason.UNKNOWN_POOL,
        f'spec.pool: unknown pool "{pool}"; start the operator with --pool {pool}=N{others}',
    )
