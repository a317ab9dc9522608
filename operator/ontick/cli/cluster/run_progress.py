"""Telling of one run's progress, until it ends."""

from collections.abc import Iterator

from ontick.api.model import Json
from ontick.api.reasons import RunState, WaitingReason
from ontick.api.status import Attempt, Run, TaskStatus
from ontick.api.task import ScheduledTask
from ontick.cli.cluster.log_tails import read_tails
from ontick.cli.cluster.session import Session
from ontick.cli.terminal.output import remark
from ontick.client.connection import read_task
from ontick.client.runs import find_run, follow_run
from ontick.views.run_words import outcome


async def show_progress(session: Session, asked: Json, run_id: int) -> Run:
    """Tell of the run's progress from the version `asked` on, and return it as it ended."""
    known, told = find_run(read_task(asked).status, run_id), set()
    earlier = max((attempt.number for attempt in known.attempts), default=0) if known else 0

    async def tell(task: ScheduledTask, run: Run) -> None:
        for news, ended in _progress(run, task.status, earlier):
            if news not in told:
                told.add(news)
                if ended:
                    said = (await read_tails(session, [(task, ended)])).cause(task, ended)
                    news += said and f": {said}"
                remark((f"{session.clock.now():%H:%M:%S}Z  ", "dim"), news)

    return await follow_run(session, asked, run_id, tell, replayed=known is not None)


def _progress(run: Run, status: TaskStatus, earlier: int) -> Iterator[tuple[str, Attempt | None]]:
    """Each line to print, with the attempt whose end it reports."""
    for attempt in (attempt for attempt in run.attempts if attempt.number > earlier):
        yield f"Attempt {attempt.number} was launched as Job {attempt.job}", None
        if attempt.end_time:
            yield f"Attempt {attempt.number} ended: {outcome(attempt)}", attempt
    if run.state == RunState.RETRYING and run.next_attempt_time:
        yield f"The next attempt is due at {run.next_attempt_time:%H:%M:%S}Z", None
    # What holds the run up, such as a full pool or an image that cannot be pulled.
    stuck = status.waiting_run == run.id and status.waiting_reason != WaitingReason.RETRY_DELAY
    if status.message and (stuck or run.state == RunState.DUE):
        yield status.message, None
