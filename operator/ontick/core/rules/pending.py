"""Why an attempt has not started, and when to ask about it again."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from ontick.api.status import Run
from ontick.core.decision import ReadWarning
from ontick.core.draft import SECOND, Draft
from ontick.core.snapshot import Note
from ontick.core.workload import outcome
from ontick.core.workload.job import Job
from ontick.core.workload.pod import Pod

# How long a Job may have no pod, or a pod no container, before Events are asked for the cause.
_POD_DELAY = timedelta(seconds=1)
CONTAINER_DELAY = timedelta(seconds=5)
_NODE_DELAY = timedelta(seconds=15)  # Longer than a crowd waits for the scheduler.
_LONGEST_PAUSE = timedelta(seconds=30)


def next_try(note: Note | None, since: datetime) -> datetime:
    """When to repeat a request that began at `since`: ever more rarely, but never very."""
    if note is None:
        return since
    return note.time + min(max((note.time - since) / 2, SECOND), _LONGEST_PAUSE)


def pending_cause(draft: Draft, job: Job, live: Sequence[Pod], since: datetime) -> str | None:
    if not live:
        if not draft.reached(since + (_POD_DELAY if job.touched else _LONGEST_PAUSE)):
            return None
        if not job.touched:
            return "the Job controller has not reached its Job"
        return _warning(draft, job, job.uid, since) or "its Job has no pod"
    pod = live[-1]
    if cause := outcome.why_pending(pod):
        return cause
    if pod.accepted and draft.reached(since + CONTAINER_DELAY):
        return _warning(draft, job, pod.uid, since) or "its container is being created"
    patience = min(_NODE_DELAY, draft.spec.pending_timeout)
    if pod.accepted or not draft.reached(since + patience):
        return None
    if pod.gated:
        return "the gate of its pod could not be lifted; the operator's log says why"
    return (
        f"node {pod.node} has not taken up its pod"
        if pod.node
        else "no scheduler has placed its pod"
    )


def _warning(draft: Draft, job: Job, uid: str, since: datetime) -> str | None:
    """The cause of a full quota or a volume that does not mount, which only an Event tells."""
    note = draft.snapshot.notes.warnings.get(job.name)
    if job.name in draft.snapshot.explained:
        draft.reached(max(next_try(note, since), draft.now + SECOND))
    elif draft.reached(next_try(note, since)):
        draft.questions.append(ReadWarning(job.name, uid))
    return note.text if note else None


def explain_running(draft: Draft, run: Run, pod: Pod, stuck: Sequence[Pod]) -> None:
    exited = [c.name for c in pod.containers if c.exit_code is not None]
    remaining = [c.name for c in pod.containers if c.exit_code is None]
    if cause := next(filter(None, map(outcome.why_pending, stuck)), None):
        draft.remarks[run.id] = f"is running, but not all its pods: {cause}"
    elif pod.deleted_at:
        draft.remarks[run.id] = f"was disrupted, and waits for pod {pod.name} to end"
    elif exited and remaining and not draft.spec.main_container:
        draft.remarks[run.id] = (
            f"waits for container {remaining[0]}, although {exited[0]} has exited; "
            "set mainContainer if that is a sidecar"
        )
