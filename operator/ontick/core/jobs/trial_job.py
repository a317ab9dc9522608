"""The dry run of a task's Job, and the TTL that the cluster's policies let that Job have.

A template's TTL is held back until the outcome is recorded. If a policy requires a TTL, the Job
gets the longest interim TTL that the policy accepts.
"""

import re

from ontick.api.model import Json
from ontick.api.names import job_name
from ontick.api.reasons import RunState
from ontick.api.status import Attempt, Run
from ontick.core.decision import TryJob
from ontick.core.draft import Draft, NeedsAnswersError
from ontick.core.jobs.job_manifest import job_manifest
from ontick.core.snapshot import Reply
from ontick.core.workload.template import INTERIM_TTLS, template_of

# The API server gives a denial the status of an invalid field or a full quota, so only its words
# tell.
DENIAL = re.compile("(admission webhook|ValidatingAdmissionPolicy) .* denied (the )?request.*")


def is_refusal(reply: Reply) -> bool:
    """Whether the Job itself was turned down. A full quota says nothing against it."""
    return reply.code in (400, 422) or (reply.code == 403 and bool(DENIAL.search(reply.text)))


def template_ttl(draft: Draft) -> int | None:
    ttl = template_of(draft.spec)["spec"].get("ttlSecondsAfterFinished")
    return ttl if isinstance(ttl, int) else None


def try_job(draft: Draft) -> tuple[Reply, int | None]:
    """The API server's verdict, and the interim TTL that it is for. Raises NeedsAnswersError."""
    reply, own = _require_reply(draft, None), template_ttl(draft)
    if own is None or not is_refusal(reply):
        return reply, None
    reply = _require_reply(draft, own)
    for longer in (ttl for ttl in INTERIM_TTLS if ttl > own and not is_refusal(reply)):
        if not is_refusal(better := _require_reply(draft, longer)):
            return better, longer
    return reply, own


def trial_manifest(draft: Draft, interim_ttl: int | None) -> Json:
    """The Job as a launch would send it now, but for the numbers of its run and attempt."""
    slot = draft.now.replace(microsecond=0)
    run = Run(id=0, scheduled_time=slot, state=RunState.RUNNING)
    attempt = Attempt(number=1, job=job_name(draft.metadata.name, draft.metadata.uid, 0, 1))
    return job_manifest(draft, run, attempt, interim_ttl=interim_ttl)


def _require_reply(draft: Draft, interim_ttl: int | None) -> Reply:
    snapshot = draft.snapshot
    reply = snapshot.dry_run if interim_ttl is None else snapshot.ttl_dry_runs.get(interim_ttl)
    if reply is None:
        raise NeedsAnswersError(TryJob(trial_manifest(draft, interim_ttl), interim_ttl))
    return reply
