"""Decide again at once if there is room for a request that this decision left waiting."""

from ontick.api import limits
from ontick.core.draft import TICK, Draft
from ontick.core.requests.request_room import verbs_that_wait
from ontick.core.requests.request_syntax import verb_of


def wake_for_waiting_requests(draft: Draft) -> None:
    status, asked = draft.status, draft.metadata.requests
    if len(status.requests) < limits.MAX_REQUESTS:
        waiting = asked.keys() - {answer.token for answer in status.requests}
        if {verb_of(asked[token]) for token in waiting} - verbs_that_wait(draft):
            draft.wake_in(TICK)
