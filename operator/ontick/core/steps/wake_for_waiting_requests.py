"""Decide again at once if this decision made room for a request that it left waiting."""

from ontick.api import limits
from ontick.core.draft import TICK, Draft
from ontick.core.rules.request_room import must_wait
from ontick.core.rules.request_syntax import (
    parse_request,
)


def wake_for_waiting_requests(draft: Draft) -> None:
    status, asked = draft.status, draft.metadata.requests
    if len(status.requests) < limits.MAX_REQUESTS:  # So every request left over had to wait.
        waiting = asked.keys() - {answer.token for answer in status.requests}
        if any(not must_wait(draft, parse_request(asked[token])) for token in waiting):
            draft.wake_in(TICK)
