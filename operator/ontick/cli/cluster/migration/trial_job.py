"""Checking that a task's Jobs and pods will be accepted, before its CronJob is suspended."""

from ontick.api.model import Json
from ontick.cli.cluster.session import Session
from ontick.cli.errors import CommandError
from ontick.client.connection import read_task
from ontick.core.cronjob.facts import CronJobFacts
from ontick.core.cronjob.following import followed_spec
from ontick.core.cronjob.spec import CronJobSpec
from ontick.core.decision import DryRun
from ontick.core.draft import Draft, NeedsAnswersError
from ontick.core.jobs.trial_job import try_job
from ontick.core.snapshot import Leader, Snapshot
from ontick.core.workload.direct import pod_manifest
from ontick.kube.gateway import dry_run


async def check_job(session: Session, raw_task: Json, cron_job: CronJobSpec) -> None:
    """Make the operator's own dry run. The operator would wait for a full quota; this does not.

    The task may itself come from a dry run. Raises CommandError.
    """
    task = read_task(raw_task | {"metadata": {"resourceVersion": ""} | raw_task["metadata"]})
    if task.spec.cron_job_ref:
        task.spec = followed_spec(task.spec, cron_job)
    now = session.clock.now()
    leader = Leader(identity="ontick-migrate", since=now)
    snapshot = Snapshot(task=task, leader=leader, cron_job=CronJobFacts(namesake=True))
    while True:
        try:
            reply, _ = try_job(Draft(snapshot, now))
            break
        except NeedsAnswersError as needed:
            (question,) = needed.questions
            assert isinstance(question, DryRun)
            answer = await dry_run(session.client, question.manifest, session.clock.now)
            snapshot = snapshot.with_dry_run(question.name, answer)
    if reply.admitted is None:
        raise CommandError(f"it is left as it is, since the task's Job is refused: {reply.text}")
    await _check_pod(session, reply.admitted, cron_job)


async def _check_pod(session: Session, job: Json, cron_job: CronJobSpec) -> None:
    """A refusal counts only if the CronJob's pod is admitted. Otherwise it may be of this user."""
    client, now = session.client, session.clock.now
    ours = await dry_run(client, pod_manifest(job), now)
    if ours.admitted:
        return
    identity = {field: job["metadata"][field] for field in ("name", "namespace")}
    metadata = (cron_job.job_template.get("metadata") or {}) | identity
    plain = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata}
    theirs = await dry_run(client, cron_job.job_template | plain, now)
    if theirs.admitted and (await dry_run(client, pod_manifest(theirs.admitted), now)).admitted:
        raise CommandError(f"it is left as it is, since the task's pod is refused: {ours.text}")
