"""Following one run to its end."""

from collections.abc import Iterator
from contextlib import aclosing

from ontick.api.model import Json
from ontick.api.reasons import RunOrigin, RunState, WaitingReason
from ontick.api.status import Attempt, Run, TaskStatus
from ontick.cli.cluster.log_tails import read_tails
from ontick.cli.cluster.session import Session, read_task
from ontick.cli.cluster.watching import versions
from ontick.cli.errors import CommandError
from ontick.cli.terminal.output import remark
from ontick.views.run_words import outcome

_ENDINGS = (RunState.SUCCEEDED, RunState.FAILED, RunState.CANCELLED)


async def follow_run(session: Session, asked: Json, run_id: int) -> Run:
    """Tell of the run's progress from the version `asked` on, and return it as it ended."""
    before, told = read_task(asked).status, set()
    # A replayed run is still a dead letter in the first version, with its earlier attempts.
    known = _find(before, run_id)
    earlier = max((attempt.number for attempt in known.attempts), default=0) if known else 0
    async with aclosing(versions(session, asked)) as stream:
        async for version in stream:
            task = read_task(version)
            status = task.status
            run = _find(status, run_id)
            if run and run in before.dead_letters:
                continue
            if run is None and run_id <= (status.last_run_id or 0):
                return _dropped(run_id, before, status, session)
            for news, ended in _progress(run, status, earlier) if run else ():
                if news not in told:
                    told.add(news)
                    if ended:
                        said = (await read_tails(session, [(task, ended)])).cause(task, ended)
                        news += said and f": {said}"
                    remark((f"{session.clock.now():%H:%M:%S}Z  ", "dim"), news)
            if run and run.state in _ENDINGS:
                return run
            before = status
    raise AssertionError("a watch has no end")


def _find(status: TaskStatus, run_id: int) -> Run | None:
    return next((run for run in status.runs() if run.id == run_id), None)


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


def _dropped(run_id: int, before: TaskStatus, after: TaskStatus, session: Session) -> Run:
    """A run that a limit of 0 dropped as it ended has left its result in the counts."""
    settled = [*before.history, *before.dead_letters]
    listed = [run.state for run in (*after.history, *after.dead_letters) if run not in settled]
    results = [
        state
        for state in _ENDINGS
        if getattr(after.counts, state.lower()) - getattr(before.counts, state.lower())
        > listed.count(state)
    ]
    if len(results) != 1:
        raise CommandError(
            f"run {run_id} ended, but its result was not kept; "
            "raise historyLimit and deadLetterLimit"
        )
    if last_seen := _find(before, run_id):
        return last_seen.model_copy(update={"state": results[0]})
    now = session.clock.now()
    return Run(id=run_id, scheduled_time=now, state=results[0], origin=RunOrigin.REQUEST)
