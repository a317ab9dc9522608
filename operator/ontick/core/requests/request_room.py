"""Whether the status has room for what a request would add."""

from ontick.api import limits
from ontick.api.reasons import RunState
from ontick.core.draft import Draft


def verbs_that_wait(draft: Draft) -> set[str]:
    """Thousands of requests may wait, so they are told by their first word and not parsed."""
    full = len(draft.runs_in(RunState.DUE)) >= limits.MAX_WAITING_RUNS
    verbs = {"run", "replay"} if full else set()
    return verbs | {"backfill"} if len(draft.status.backfills) >= limits.MAX_BACKFILLS else verbs
