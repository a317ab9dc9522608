"""Waiting for `spec.mutex`."""

from ontick.api.reasons import WaitingReason
from ontick.core.decision import MutexRequest
from ontick.core.draft import Draft, Wait


def mutex_wait(draft: Draft) -> Wait | None:
    name, turn = draft.spec.mutex, draft.snapshot.room.mutex
    if not (name and turn):
        return None
    text = f"its turn at mutex {name}"
    if turn.behind:
        text = f"mutex {name}, behind {turn.behind} or more other tasks"
    elif turn.first_in_line:
        text = f"mutex {name}, which task {turn.first_in_line} gets next"
    elif turn.holder and turn.holder != draft.metadata.name:
        text = f"mutex {name}, which task {turn.holder} holds"
    elif any(run.open_attempt and run.open_attempt.mutex == name for run in draft.started_runs):
        text = f"mutex {name}, which this task holds"
    return Wait(WaitingReason.MUTEX_HELD, text)


def mutex_request(draft: Draft) -> MutexRequest | None:
    """The task keeps its place in the line until it starts an attempt.

    The due time would not do for that. It moves on when a later slot replaces the one that waits,
    and lies far back for a task with a backlog.
    """
    if not draft.spec.mutex:
        return None
    since = None if draft.claimed else draft.snapshot.task.status.mutex_waiting_since
    return MutexRequest(draft.spec.mutex, since or draft.now)
