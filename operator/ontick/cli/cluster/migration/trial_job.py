"""Checking that a task's Jobs will be accepted, before its CronJob is suspended."""

from dataclasses import replace
from http import HTTPStatus

from ontick.api.model import Json
from ontick.cli.cluster.session import Session, read_task
from ontick.cli.errors import CommandError
from ontick.core.cronjob.facts import CronJobFacts
from ontick.core.cronjob.following import followed_spec
from ontick.core.cronjob.spec import CronJobSpec
from ontick.core.decision import TryJob
from ontick.core.draft import Draft, NeedsAnswersError
from ontick.core.jobs.trial_job import try_job
from ontick.core.snapshot import Leader, Reply, Snapshot
from ontick.core.text import head
from ontick.kube.errors import ApiError
from ontick.kube.resources import JOBS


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
            assert isinstance(question, TryJob)
            answer = await _dry_run(session, question.manifest)
            if (ttl := question.interim_ttl) is None:
                snapshot = replace(snapshot, dry_run=answer)
            else:
                snapshot = replace(snapshot, ttl_dry_runs={**snapshot.ttl_dry_runs, ttl: answer})
    if reply.code != HTTPStatus.CREATED:
        raise CommandError(f"it is left as it is, since the task's Job is refused: {reply.text}")


async def _dry_run(session: Session, job: Json) -> Reply:
    query = {"dryRun": "All", "fieldValidation": "Strict"}
    try:
        await session.client.create(JOBS.path(job["metadata"]["namespace"]), job, query)
    except ApiError as error:
        return Reply(session.clock.now(), head(str(error)), error.code)
    return Reply(session.clock.now(), code=HTTPStatus.CREATED)
