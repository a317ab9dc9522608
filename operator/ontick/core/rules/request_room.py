"""Whether the status has room for what a request would add."""

from ontick.api import limits
from ontick.api.reasons import RunState
from ontick.core.draft import Draft
from ontick.core.rules.request_syntax import verb_of


def must_wait(draft: Draft, value: str) -> bool:
    """Thousands of requests may wait, so this does not parse them."""
    verb = verb_of(value)
    if verb in ("run", "replay"):
        return len(draft.runs_in(RunState.DUE)) >= limits.MAX_WAITING_RUNS
    return verb == "backfill" and len(draft.status.backfills) >= limits.MAX_BACKFILLS
