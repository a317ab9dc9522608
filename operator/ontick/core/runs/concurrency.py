"""What keeps a task from starting another run, apart from the fleet's limits."""

from dataclasses import dataclass
from datetime import datetime

from ontick.api.reasons import WaitingReason
from ontick.api.spec import ConcurrencyPolicy
from ontick.api.status import Run
from ontick.core.draft import Draft, Wait
from ontick.core.runs.attempt_lease import is_silent
from ontick.core.workload.job import Job


@dataclass(frozen=True)
class Occupant:
    """Work that counts as an active run."""

    name: str
    since: datetime
    work: Run | Job | None
    """None for pods that outlive their Job, which are on their way out already."""


def occupants(draft: Draft) -> list[Occupant]:
    """The task's started runs, and work under its label that it does not list.

    That may come from an earlier task of the same name, a migrated CronJob or a deposed leader.
    """
    found = [
        Occupant(f"run {run.id}", run.start_time or draft.now, run) for run in draft.started_runs
    ]
    attempts = [attempt for run in draft.status.runs() for attempt in run.attempts]
    counted = {attempt.job_uid for attempt in attempts}
    claimed = {attempt.job for attempt in attempts if not attempt.end_time}
    for job in draft.snapshot.jobs.values():
        foreign = job.owner_uid != draft.metadata.uid and job.uid not in counted
        # A gated Job that lost its task will never start. One whose gate was lifted has a pod.
        if foreign and not job.ending and not job.gated:
            counted.add(job.uid)
            found.append(Occupant(f"Job {job.name}", job.created, job))
    for pod in draft.snapshot.pods:
        unlisted = pod.job_uid not in counted and pod.job not in claimed
        if unlisted and pod.live and not pod.gated and not is_silent(draft, pod):
            counted.add(pod.job_uid)
            found.append(Occupant(f"pod {pod.name}", pod.created, None))
    return found


def concurrency_wait(draft: Draft) -> Wait | None:
    """What a new run would have to wait for under the concurrency policy."""
    active, spec = occupants(draft), draft.spec
    if spec.concurrency_policy == ConcurrencyPolicy.ALLOW:
        text = f"one of {len(active)} active runs to end (maxConcurrent)"
        return Wait(WaitingReason.RUN_ACTIVE, text) if len(active) >= spec.max_concurrent else None
    return Wait(WaitingReason.RUN_ACTIVE, f"{active[0].name} to end") if active else None
