"""Keep every list in the status within its bound."""

from ontick.api import limits
from ontick.api.reasons import EventReason
from ontick.core.draft import Draft
from ontick.core.reports import Notice


def trim_lists(draft: Draft) -> None:
    status, spec = draft.status, draft.spec
    if status.not_owed and status.not_owed[-1].end <= draft.cursor:
        status.not_owed = None
    if (upstream := status.upstream) and (dealt_with := status.last_schedule_time):
        upstream.waiting = [each for each in upstream.waiting if each.slot > dealt_with]
    del status.history[spec.history_limit :]
    while len(status.dead_letters) > spec.dead_letter_limit:
        run = status.dead_letters.pop()
        status.counts.dropped_dead_letters = (status.counts.dropped_dead_letters or 0) + 1
        message = f"Dropped dead letter {run.id}: deadLetterLimit is {spec.dead_letter_limit}"
        draft.reports.append(Notice(EventReason.DEAD_LETTER_DROPPED, message, run.id))

    # Every run keeps its last attempt. Earlier ones go from the least recent runs first.
    runs = list(status.runs())
    spare = limits.MAX_ATTEMPTS_LISTED - len(runs)
    for run in runs:
        earlier = min(max(len(run.attempts) - 1, 0), limits.MAX_ATTEMPTS_LISTED_PER_RUN - 1, spare)
        del run.attempts[: -1 - earlier]
        spare -= earlier
