"""The dry run of a task's Job, which finds a form of it that the cluster's policies accept."""

import re

from ontick.api.model import Json
from ontick.api.names import Launcher, job_name
from ontick.api.reasons import RunState
from ontick.api.status import Attempt, Run
from ontick.core.decision import DryRun
from ontick.core.draft import Draft, NeedsAnswersError
from ontick.core.jobs.job_manifest import JobForm, job_manifest
from ontick.core.snapshot import Reply
from ontick.core.workload.direct import pod_manifest
from ontick.core.workload.template import can_launch_directly, template_of

# The API server gives a denial the status of an invalid field or a full quota, so only its words
# tell.
DENIAL = re.compile("(admission webhook|ValidatingAdmissionPolicy) .* denied (the )?request.*")
_INTERIM_TTLS = (86400, 3600)


def is_refusal(reply: Reply) -> bool:
    """Whether the object itself was turned down. A full quota says nothing against it."""
    return reply.code in (400, 422) or (reply.code == 403 and bool(DENIAL.search(reply.text)))


def template_ttl(draft: Draft) -> int | None:
    ttl = template_of(draft.spec)["spec"].get("ttlSecondsAfterFinished")
    return ttl if isinstance(ttl, int) else None


def try_job(draft: Draft) -> tuple[Reply, JobForm]:
    """The API server's verdict, and the form that it is for. Raises NeedsAnswersError."""
    if draft.spec.shares_slots:  # Its Job has only one form.
        return _dry_run(draft, "shared", trial_manifest(draft, JobForm())), JobForm()
    wants_direct = draft.snapshot.leader.launcher == Launcher.DIRECT
    if wants_direct and can_launch_directly(trial_manifest(draft, JobForm())):
        reply, form = _first_accepted(draft, Launcher.DIRECT)
        if not is_refusal(reply) and _can_have_our_pod(draft, reply.admitted):
            return reply, form
    return _first_accepted(draft, Launcher.JOB_CONTROLLER)


def _first_accepted(draft: Draft, launcher: Launcher) -> tuple[Reply, JobForm]:
    """A Job is best without a TTL until its outcome is recorded, but a policy may require one."""
    own = template_ttl(draft)
    ttls = [] if own is None else [*(ttl for ttl in _INTERIM_TTLS if ttl > own), own]
    for ttl in (None, *ttls):
        form = JobForm(launcher, ttl)
        if not is_refusal(reply := _dry_run(draft, str(form), trial_manifest(draft, form))):
            break
    return reply, form


def _can_have_our_pod(draft: Draft, admitted: Json | None) -> bool:
    """A webhook may have queued the Job, and a policy may admit only the Job controller's pods."""
    if admitted is None:
        return True
    return can_launch_directly(admitted) and not is_refusal(
        _dry_run(draft, "pod", pod_manifest(admitted))
    )


def trial_manifest(draft: Draft, form: JobForm) -> Json:
    """The Job as a launch would send it now, but for the numbers of its run and attempt."""
    slot = draft.now.replace(microsecond=0)
    run = Run(id=0, scheduled_time=slot, state=RunState.RUNNING)
    attempt = Attempt(number=1, job=job_name(draft.metadata.name, draft.metadata.uid, 0, 1))
    return job_manifest(draft, run, attempt, form)


def _dry_run(draft: Draft, name: str, manifest: Json) -> Reply:
    if name not in draft.snapshot.dry_runs:
        raise NeedsAnswersError(DryRun(name, manifest))
    return draft.snapshot.dry_runs[name]
