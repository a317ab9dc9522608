"""Keep every list in the status within its bound."""

from ontick.api import limits
from ontick.api.reasons import EventReason
from ontick.core.draft import Draft
from ontick.core.reports import Notice
from ontick.core.runs.lost_runs import forget_backfilled, note_dropped


def trim_lists(draft: Draft) -> None:
    status, spec = draft.status, draft.spec
    if status.not_owed and status.not_owed[-1].end <= draft.cursor:
        status.not_owed = None
    if (upstream := status.upstream) and (dealt_with := status.last_schedule_time):
        upstream.waiting = [each for each in upstream.waiting if each.slot > dealt_with]
    forget_backfilled(draft)
    del status.history[spec.history_limit :]
    limit = max(spec.dead_letter_limit, spec.failed_jobs_history_limit or 0)
    while len(status.dead_letters) > limit:
        run = status.dead_letters.pop()
        note_dropped(draft, run)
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
