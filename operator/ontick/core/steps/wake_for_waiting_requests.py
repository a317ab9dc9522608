"""Decide again at once if there is room for a request that this decision left waiting."""

from ontick.api import limits
from ontick.core.draft import TICK, Draft
from ontick.core.rules.request_room import must_wait


def wake_for_waiting_requests(draft: Draft) -> None:
    status, asked = draft.status, draft.metadata.requests
    if len(status.requests) < limits.MAX_REQUESTS:
        waiting = asked.keys() - {answer.token for answer in status.requests}
        if any(not must_wait(draft, asked[token]) for token in waiting):
            draft.wake_in(TICK)
