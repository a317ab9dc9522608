"""Whether the status has room for what a request would add."""

from ontick.api import limits
from ontick.api.reasons import RunState
from ontick.core.draft import Draft
from ontick.core.rules.request_syntax import (
    Replay,
    Request,
    RunNow,
    StartBackfill,
)


def must_wait(draft: Draft, request: Request) -> bool:
    if isinstance(request, RunNow | Replay):
        return len(draft.runs_in(RunState.DUE)) >= limits.MAX_WAITING_RUNS
    backfills = len(draft.status.backfills)
    return isinstance(request, StartBackfill) and backfills >= limits.MAX_BACKFILLS
